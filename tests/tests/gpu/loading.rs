//! Images of every form, and those that cannot be loaded.

use std::{sync::Arc, thread};

use cudarc::driver::{CudaStream, PushKernelArg};
use rtc_core::{Artifact, FatbinOptions, Version, options::Compression};
use rtc_driver::{Arch, CudaProgram, Embedded, Grid, InOut, Jit, JitOptions, Module, NvrtcOptions, System};
use rtc_jit::{Compiled, Inputs, Job};
use rtc_tests::{Need, Suite, assert_error, corpus_dir, ptx};
use serial_test::file_serial;

use crate::set_up;

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], fatbins_files_and_ptx_with_options);
    suite.test(&[Need::Gpu], embedded_code_keeps_its_variables_until_it_is_unloaded);
    suite.test(&[Need::Gpu], a_refused_image_says_why);
    suite.test(
        &[Need::Gpu, Need::Other("gpu-pack", corpus_dir().join("from-13.5.fatbin").exists())],
        a_cubin_from_the_newest_toolkit_runs_on_any_driver_of_its_major_release,
    );
    suite.test(&[Need::Gpu], one_program_serves_threads_and_contexts);
    suite.test(
        &[Need::Other("no-gpu", System::query().is_err())],
        without_a_driver_every_entry_point_is_an_error,
    );
}

const SOURCE: &str = "extern \"C\" __global__ void k(float* p) { *p += 1.5f; }";

fn compile(jit: &Jit, arch: Arch) -> Compiled {
    jit.engine().compile(Job::cuda(CudaProgram::new("k.cu", SOURCE), NvrtcOptions::new(arch))).unwrap()
}

#[track_caller]
fn assert_adds(module: rtc_driver::Result<Module>, stream: &Arc<CudaStream>) {
    let mut value = stream.clone_htod(&[1.0]).unwrap();
    // SAFETY: the kernel touches one float.
    unsafe {
        module.unwrap().kernel::<(InOut<f32>,)>("k").unwrap().launch(stream, Grid::new(1, 1), (&mut value,))
    }
    .unwrap();
    assert_eq!(stream.clone_dtoh(&value).unwrap(), [2.5]);
}

#[file_serial]
fn fatbins_files_and_ptx_with_options() {
    let (jit, stream) = set_up();
    let context = jit.context();
    let older = compile(&jit, Arch::sm(75));
    assert_adds(Module::load(context, &older), &stream);
    assert_adds(Module::load_on_device(0, &compile(&jit, jit.arch())), &stream);
    let inputs = Inputs::new().output(&older).output(&compile(&jit, jit.arch()));
    for options in
        [FatbinOptions::new(), FatbinOptions::new().compress_all(true).compression(Compression::Size)]
    {
        let packed = jit.engine().compile(Job::fatbin(inputs.clone(), options)).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, packed.fatbin().unwrap()).unwrap();
        assert_error!(
            Module::load_file(context, &file).unwrap().kernel::<(InOut<f32>, u32)>("k"),
            "it has 1 parameter, not 2"
        );
        assert_error!(
            Module::load_file(context, &file).unwrap().kernel::<()>("absent"),
            "no kernel `absent`"
        );
        assert_adds(Module::load_file(context, &file), &stream);
    }

    let hungry = r#"extern "C" __global__ void k(volatile float* p) {
        float v[60];
        _Pragma("unroll") for (int i = 0; i < 60; ++i) v[i] = p[i];
        _Pragma("unroll") for (int i = 0; i < 60; ++i) p[i] = v[59 - i];
    }"#;
    let hungry = jit
        .engine()
        .compile(Job::cuda(CudaProgram::new("k.cu", hungry), NvrtcOptions::new(Arch::compute(75))))
        .unwrap();
    let registers = |options| {
        let module = Module::load_with(context, &hungry, options).unwrap();
        module.dyn_kernel("k").unwrap().function().num_regs().unwrap()
    };
    let limited = registers(JitOptions::default().max_registers(32));
    let free = registers(JitOptions::default());
    assert!(limited <= 32 && free > 32, "{limited} registers with the limit, {free} without");
    assert_adds(
        Module::load_with(
            context,
            older.ptx().unwrap(),
            JitOptions::default().optimisation_level(1).line_info(true),
        ),
        &stream,
    );
}

#[file_serial]
fn embedded_code_keeps_its_variables_until_it_is_unloaded() {
    let (jit, stream) = set_up();
    let job = Job::cuda(
        CudaProgram::new("k.cu", "__device__ int count; __global__ void k() { ++count; }"),
        jit.options(),
    );
    let embedded =
        Embedded::new("k", jit.engine().compile(job).unwrap().cubin().unwrap().as_bytes().to_vec().leak());
    let context = jit.context();
    let owners = Arc::strong_count(jit.context());
    let count = || embedded.load(context).unwrap().variable::<i32>("count").unwrap().read(&stream).unwrap();
    for _ in 0..3 {
        // SAFETY: the kernel touches only its variable.
        unsafe {
            embedded.load(context).unwrap().kernel::<()>("k").unwrap().launch(&stream, Grid::new(1, 1), ())
        }
        .unwrap();
    }
    assert_eq!(count(), 3);
    embedded.unload(context);
    assert_eq!((Arc::strong_count(context), count()), (owners, 0));
}

#[file_serial]
fn a_refused_image_says_why() {
    let (jit, _) = set_up();
    let load = |text: String| Module::load(jit.context(), &Artifact::from_bytes("k.ptx", text).unwrap());
    assert_error!(load(ptx("1.5").replace("add.f32", "addd.f32")), "cannot load k.ptx", "line 11", "addd");
    assert_error!(load(ptx("1.5").replace("7.8", "99.0")), "newer than the driver");
    assert_error!(load(ptx("1.5") + ".extern .func missing();"), "it uses `missing`");
    let other = if jit.arch().number() < 80 { Arch::sm(90) } else { Arch::sm(75) };
    assert_error!(
        Module::load(jit.context(), compile(&jit, other).cubin().unwrap()),
        format!("compiled for {other}"),
        format!("this {} GPU", jit.arch())
    );
    let lto =
        jit.engine().compile(Job::cuda(CudaProgram::new("k.cu", SOURCE), jit.options().lto(true))).unwrap();
    assert_error!(Module::load(jit.context(), &lto), "link it first");
}

#[file_serial]
fn a_cubin_from_the_newest_toolkit_runs_on_any_driver_of_its_major_release() {
    let (jit, stream) = set_up();
    let fatbin = Artifact::from_file(corpus_dir().join("from-13.5.fatbin")).unwrap();
    let cubin = rtc_core::inspect::fatbin_cubins(&fatbin)
        .into_iter()
        .find(|cubin| cubin.arch().unwrap().runs_on(jit.arch().number()))
        .unwrap();
    assert_eq!(cubin.producer(), Some(Version::new(13, 5)));
    match System::query().unwrap().driver.major {
        13.. => assert_adds(Module::load(jit.context(), &cubin), &stream),
        _ => assert_error!(Module::load(jit.context(), &cubin), "from CUDA 13.5", "update the driver"),
    }
}

#[file_serial]
fn one_program_serves_threads_and_contexts() {
    let (jit, stream) = set_up();
    let program = jit.program(SOURCE).unwrap();
    assert!(Arc::ptr_eq(program.cuda_module(), jit.program(SOURCE).unwrap().cuda_module()));
    let gpus = System::query().unwrap().gpus.len();
    thread::scope(|scope| {
        for ordinal in (0..gpus).cycle().take(8) {
            let program = &program;
            scope.spawn(move || {
                let context = rtc_driver::context(ordinal).unwrap();
                assert!(Arc::ptr_eq(program.on(&context).unwrap().context(), &context));
                assert_adds(
                    program.on(&context).map(|program| (*program).clone()),
                    &context.new_stream().unwrap(),
                );
            });
        }
    });
    // cudarc's own way to launch still works.
    let kernel = program.dyn_kernel("k").unwrap();
    let mut value = stream.alloc_zeros::<f32>(1).unwrap();
    let config =
        cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the kernel touches one float.
    unsafe { stream.launch_builder(kernel.function()).arg(&mut value).launch(config) }.unwrap();
    assert_eq!(stream.clone_dtoh(&value).unwrap(), [1.5]);
}

fn without_a_driver_every_entry_point_is_an_error() {
    assert_error!(rtc_driver::context(0), "no NVIDIA driver");
    assert_error!(rtc_driver::Target::for_device(0, rtc_driver::Features::Portable), "no NVIDIA driver");
    assert_error!(
        Module::load_on_device(0, &Artifact::from_bytes("k.ptx", ptx("1.5")).unwrap()),
        "no NVIDIA driver"
    );
    let converted = rtc_driver::Error::from(cudarc::driver::DriverError(
        cudarc::driver::sys::CUresult::CUDA_ERROR_NO_DEVICE,
    ));
    assert!(format!("{converted} {converted:?}").contains("100"));
}
