//! nvJitLink and nvFatbin.

use rtc_core::{
    Arch, Artifact, ArtifactKind, CudaProgram, FatbinOptions, FatbinPacker, Features, LinkOptions, Linker,
    Nvrtc, NvrtcOptions, Output, Toolkit,
    compilation_output::{CudaOutput, Inputs, LinkOutput},
    inspect,
    toolkit::Component,
};
use rtc_tests::{Need, SM80, Suite, assert_error, case, toolkit};

use crate::compile;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::MODERN, the_kernels_and_variables_of_ir_survive_a_link);
    suite.on_those_with(Component::NvJitLink, every_pair_of_forms_links);
    suite.on_those_with(Component::NvJitLink, what_the_linker_would_let_pass_is_an_error);
    suite.on_with(
        &["13.0"],
        &[Need::Toolkit(rtc_core::Version::new(13, 5)), Need::Toolkit(rtc_core::Version::new(11, 8))],
        another_releases_code_is_refused_with_both_named,
    );
    suite.on(Suite::MODERN, the_device_runtime_links);
    suite.on(Suite::MODERN, choosing_kernels_keeps_every_variable);
    suite.on(Suite::MODERN, a_fatbin_holds_each_input_under_its_own_target);
}

/// The options for PTX, a relocatable cubin and LTO IR.
fn forms() -> [NvrtcOptions; 3] {
    [
        NvrtcOptions::new(SM80.to_virtual()).relocatable(true),
        NvrtcOptions::new(SM80).relocatable(true),
        NvrtcOptions::new(SM80).lto(true),
    ]
}

fn link(toolkit: &Toolkit, outputs: &[&CudaOutput], options: LinkOptions) -> rtc_core::Result<LinkOutput> {
    Linker::load(toolkit)?
        .link(&outputs.iter().fold(Inputs::new(), |inputs, output| inputs.output(*output)), &options)
}

fn every_pair_of_forms_links(toolkit: &Toolkit) {
    let main = CudaProgram::new(
        "main.cu",
        "extern \"C\" __device__ float shape(float); template <int N> __global__ void apply(float* p) { *p = shape(N); }",
    );
    let mains = forms().map(|options| {
        Nvrtc::load(toolkit).unwrap().compile(&main.clone().name_expression("apply<2>"), &options).unwrap()
    });
    let shapes = forms().map(|options| compile(toolkit, case("lto-mismatch/shape.cu"), options).unwrap());
    for (main, shape) in mains.iter().flat_map(|main| shapes.iter().map(move |shape| (main, shape))) {
        let linked = link(toolkit, &[main, shape], LinkOptions::new(SM80)).unwrap();
        let module = linked.inspect().unwrap();
        assert_eq!(module.kernels[0].symbol, linked.lowered_name("apply<2>").unwrap());
        assert_eq!(module.unresolved, [""; 0]);
    }
    let optimised = link(toolkit, &[&mains[2], &shapes[2]], LinkOptions::new(SM80.to_virtual())).unwrap();
    assert!(!optimised.ptx().unwrap().as_text().unwrap().contains("call"));
    assert_error!(
        link(toolkit, &[&mains[0], &shapes[0]], LinkOptions::new(SM80.to_virtual())),
        "only LTO IR"
    );
}

fn what_the_linker_would_let_pass_is_an_error(toolkit: &Toolkit) {
    let output = Suite::isolated(|| {
        let unit = |source: &str| forms().map(|options| compile(toolkit, source, options).unwrap());
        let mains = unit(&case("lto-mismatch/k.cu"));
        let shapes = unit(&case("lto-mismatch/shape.cu"));
        let wrong_prototypes =
            unit("extern \"C\" __device__ float shape(float x, double y) { return x * y; }");
        let small = unit("extern __device__ int table[4]; __global__ void k(int* p) { *p = table[*p]; }");
        let large = unit("__device__ int table[8];");
        let run = |outputs: &[&CudaOutput]| link(toolkit, outputs, LinkOptions::new(SM80));
        for form in 0..3 {
            assert_error!(run(&[&mains[form]]), "shape");
            for other in 0..3 {
                assert_error!(run(&[&mains[form], &shapes[form], &shapes[other]]), "shape");
            }
        }
        for form in 0..2 {
            assert_error!(run(&[&mains[form], &wrong_prototypes[form]]), "shape");
            assert_error!(run(&[&small[form], &large[form]]), "table");
        }
        let finished = compile(toolkit, case("empty-output/k.cu"), NvrtcOptions::new(SM80)).unwrap();
        assert_error!(run(&[&mains[1], &shapes[1], &finished]), "relocatable");
        assert_error!(run(&[]), "no input");
        assert_error!(
            link(toolkit, &[&shapes[0]], LinkOptions::new(Arch::sm(999))),
            "does not support sm_999"
        );
        assert_error!(
            link(toolkit, &[&shapes[1]], LinkOptions::new(Arch::sm(90))),
            "cubin for sm_80",
            "cannot be linked for sm_90"
        );
        assert_error!(
            link(toolkit, &[&shapes[2]], LinkOptions::new(Arch::sm(75))),
            "LTO IR for compute_80",
            "sm_75"
        );
        run(&[&mains[0], &shapes[0]]).unwrap();
    });
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

fn another_releases_code_is_refused_with_both_named(linker: &Toolkit) {
    let made_by = |version, form: usize| {
        compile(&toolkit(version), case("empty-output/k.cu"), forms()[form].clone()).unwrap()
    };
    let run = |output: CudaOutput| link(linker, &[&output], LinkOptions::new(SM80));
    assert_error!(run(made_by("13.5", 0)), "newer than its reader", "from CUDA 13.5", "nvJitLink 13.0");
    assert_error!(run(made_by("13.5", 1)), "from CUDA 13.5", "newer than nvJitLink 13.0");
    assert_error!(run(made_by("13.5", 2)), "from CUDA 13.5", "newer than nvJitLink 13.0");
    assert_error!(run(made_by("11.8", 2)), "from CUDA 11.8", "only the LTO IR of CUDA 13");
    run(made_by("11.8", 0)).unwrap();
    run(made_by("11.8", 1)).unwrap();
}

fn the_device_runtime_links(toolkit: &Toolkit) {
    let source = "__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }";
    let includes = toolkit.include_dirs().iter().fold(forms()[1].clone(), NvrtcOptions::include_dir);
    let inputs = Inputs::new().output(&compile(toolkit, source, includes).unwrap());
    let linker = Linker::load(toolkit).unwrap();
    let runtime = Artifact::from_file(toolkit.path(Component::Cudadevrt).unwrap()).unwrap();
    assert_error!(linker.link(&inputs, &LinkOptions::new(SM80)), "Undefined reference");
    let linked = linker.link(&inputs.artifact(runtime), &LinkOptions::new(SM80)).unwrap().inspect().unwrap();
    linked.kernel("parent").unwrap();
    assert_eq!(linked.unresolved, [""; 0]);
}

fn choosing_kernels_keeps_every_variable(toolkit: &Toolkit) {
    let unit = compile(toolkit, case("module-state/k.cu"), forms()[2].clone()).unwrap();
    let module =
        link(toolkit, &[&unit], LinkOptions::new(SM80).keep_kernel("add2")).unwrap().inspect().unwrap();
    assert_eq!(module.kernels.len(), 1);
    assert_eq!(
        module.variables.iter().map(|variable| &*variable.symbol).collect::<Vec<_>>(),
        ["counter", "gain"]
    );
}

fn a_fatbin_holds_each_input_under_its_own_target(toolkit: &Toolkit) {
    let archs = [
        SM80,
        Arch::sm(90).with_features(Features::Specific),
        Arch::sm(100).with_features(Features::Family),
        Arch::compute(90),
    ];
    let outputs = archs.map(|arch| {
        compile(toolkit, case("empty-output/k.cu"), NvrtcOptions::new(arch).relocatable(true)).unwrap()
    });
    let inputs = outputs.iter().fold(Inputs::new(), Inputs::output);
    let packed = FatbinPacker::load(toolkit).unwrap().pack(&inputs, &FatbinOptions::new()).unwrap();
    let fatbin = packed.fatbin().unwrap();
    let mut found: Vec<_> =
        inspect::fatbin_entries(fatbin).unwrap().iter().map(|entry| entry.arch.to_string()).collect();
    found.sort();
    assert_eq!(found, ["compute_90", "sm_100f", "sm_80", "sm_90a"]);
    assert_eq!(inspect::fatbin_cubins(fatbin)[0].inspect().unwrap().kernels[0].symbol, "halve");
    let linked = Linker::load(toolkit)
        .unwrap()
        .link(&Inputs::new().artifact(fatbin.clone()), &LinkOptions::new(SM80))
        .unwrap();
    assert_eq!(linked.inspect().unwrap().kernels[0].symbol, "halve");

    // An artifact cannot be made of damaged bytes, so none can reach a library.
    let runtime = Artifact::from_file(toolkit.path(Component::Cudadevrt).unwrap()).unwrap();
    assert_eq!(runtime.kind(), ArtifactKind::Archive);
    assert_error!(
        Artifact::from_bytes("cut", &runtime.as_bytes()[..runtime.as_bytes().len() / 2]),
        "cut short"
    );
    let mut damaged = fatbin.as_bytes().to_vec();
    let section_table = 40;
    let cubin = damaged.windows(4).position(|magic| magic == b"\x7fELF").unwrap();
    damaged[cubin + section_table + 4] = 0x70;
    assert_error!(Artifact::from_bytes("damaged", damaged), "the fatbin is cut short or damaged");
    for whole in [fatbin, outputs[0].cubin().unwrap(), linked.cubin().unwrap()] {
        for size in 0..whole.as_bytes().len() {
            assert!(
                Artifact::from_bytes("cut", &whole.as_bytes()[..size]).is_err(),
                "{size} bytes of {whole:?} passed"
            );
        }
    }
}

fn the_kernels_and_variables_of_ir_survive_a_link(toolkit: &Toolkit) {
    let program = rtc_core::NvvmProgram::new("k.ll", case("ir-link/k.ll"));
    let options = rtc_core::NvvmOptions::new(SM80.to_virtual()).lto(true);
    let lto_ir = rtc_core::Nvvm::load(toolkit).unwrap().compile(&program, &options).unwrap();
    let linked = Linker::load(toolkit).unwrap().link(&Inputs::new().output(&lto_ir), &LinkOptions::new(SM80));
    let module = linked.unwrap().inspect().unwrap();
    let kernels = module.kernels.iter().map(|kernel| &kernel.symbol);
    let symbols: Vec<_> = kernels.chain(module.variables.iter().map(|variable| &variable.symbol)).collect();
    assert_eq!(symbols, ["k", "gain", "status"]);
}
