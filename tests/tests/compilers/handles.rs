//! Each library's handle, given away and taken back as a program that mixes in C would.

use rtc_core::{
    Compiler, CudaProgram, FatbinOptions, FatbinPacker, Handle, LinkOptions, Linker, Nvrtc, NvrtcOptions,
    Nvvm, NvvmOptions, NvvmProgram, Output, Status, Toolkit, Version, compilation_output::Inputs,
    hooks::Hooks,
};
use rtc_tests::{SM80, Suite, case, ir};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, nvrtc);
    suite.on(Suite::ALL, nvvm);
    suite.on(Suite::MODERN, linker_and_packer);
    #[cfg(feature = "nvptx")]
    suite.test(&[], ptx_compiler);
}

fn round_trip<C: Compiler>(handle: rtc_core::Result<Handle<C>>) -> Handle<C> {
    let handle = handle.unwrap();
    // SAFETY: the handle is live, and is given back at once.
    unsafe { Handle::from_raw(handle.compiler(), handle.into_raw()) }
}

fn nvrtc(toolkit: &Toolkit) {
    let nvrtc = Nvrtc::load(toolkit).unwrap();
    let program = CudaProgram::new("k.cu", case("name-expressions/k.cu"));
    let raw = nvrtc.create(&program).unwrap().into_raw();
    // SAFETY: the handle is live, and is given back at once.
    let handle = unsafe {
        nvrtc.api().nvrtcAddNameExpression.unwrap()(raw, c"fill<int, 1>".as_ptr()).check().unwrap();
        Handle::from_raw(nvrtc, raw)
    };
    assert_eq!(handle.as_raw(), raw);
    let output = handle
        .compile(&program.name_expression("fill<int, 1>"), &NvrtcOptions::new(SM80), Hooks::default())
        .unwrap();
    assert_eq!(output.lowered_name("fill<int,1>").unwrap(), "_Z4fillIiLi1EEvPT_");
    assert_eq!(nvrtc.api().nvrtcGetNVVM.is_some(), toolkit.version() < Version::new(13, 0));

    let unknown = nvrtc_sys::nvrtcResult(4711).check().unwrap_err();
    assert_eq!(
        (unknown.raw, unknown.name.as_deref(), &*unknown.to_string()),
        (4711, None, "unknown status (4711)")
    );
}

fn nvvm(toolkit: &Toolkit) {
    let nvvm = Nvvm::load(toolkit).unwrap();
    let options = NvvmOptions::new(SM80.to_virtual());
    let program = NvvmProgram::new("k.ll", ir(toolkit, "%y = call float @__nv_tanhf(float %x)"));
    assert_eq!(
        round_trip(nvvm.create(&program)).compile("k.ll", &options).unwrap(),
        nvvm.compile(&program, &options).unwrap()
    );
}

fn linker_and_packer(toolkit: &Toolkit) {
    let unit = crate::compile(toolkit, case("empty-output/k.cu"), NvrtcOptions::new(SM80).relocatable(true));
    let inputs = Inputs::new().output(&unit.unwrap());
    let linker = Linker::load(toolkit).unwrap();
    let options = LinkOptions::new(SM80);
    assert_eq!(
        round_trip(linker.create(&options)).link(&inputs, &options).unwrap(),
        linker.link(&inputs, &options).unwrap()
    );
    let packer = FatbinPacker::load(toolkit).unwrap();
    let options = FatbinOptions::new();
    assert_eq!(
        round_trip(packer.create(&options)).pack(&inputs).unwrap(),
        packer.pack(&inputs, &options).unwrap()
    );
}

#[cfg(feature = "nvptx")]
fn ptx_compiler() {
    use rtc_core::{PtxCompiler, PtxOptions, PtxProgram};

    let compiler = PtxCompiler::linked().unwrap();
    let options = PtxOptions::new(SM80);
    let program = PtxProgram::new("k.ptx", rtc_tests::ptx("1.5"));
    assert_eq!(
        round_trip(compiler.create(&program)).compile("k.ptx", &options).unwrap(),
        compiler.compile(&program, &options).unwrap()
    );
}
