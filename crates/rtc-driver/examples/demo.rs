//! Compiles one source of each kind, shows its kernel and, if there is a GPU, runs it.

use std::process::ExitCode;

use rtc_driver::{
    Arch, CudaProgram, Grid, InOut, Jit, Module, NvrtcOptions, Output,
    core::{Nvvm, NvvmOptions, NvvmProgram, PtxOptions, PtxProgram},
    engine::{Engine, Job},
};

const CUDA: &str = "#include <cmath>\nextern \"C\" __global__ void apply(float* x) { *x = std::sqrt(*x); }";
const IR: &str = r#"
target triple = "nvptx64-nvidia-cuda"
declare float @__nv_exp2f(float)
define void @apply(float* %p) {
  %x = load float, float* %p
  %y = call float @__nv_exp2f(float %x)
  store float %y, float* %p
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (float*)* @apply, !"kernel", i32 1}
"#;
const PTX: &str = "
.version 7.0
.target sm_50
.address_size 64
.visible .entry apply(.param .u64 x) {
    .reg .b64 %p; .reg .f32 %v;
    ld.param.u64 %p, [x];
    ld.f32 %v, [%p];
    neg.f32 %v, %v;
    st.f32 [%p], %v;
    ret;
}";

fn run() -> rtc_driver::Result<()> {
    let jit = rtc_driver::context(0).and_then(|ctx| Jit::new(&ctx));
    let (engine, arch) = match &jit {
        Ok(jit) => (jit.engine().clone(), jit.arch()),
        Err(_) => (Engine::new()?, Arch::sm(90)),
    };
    println!("CUDA {} at {}", engine.toolkit().version(), engine.toolkit().root().display());
    let version = Nvvm::load(engine.toolkit())?.ir_versions()?.metadata(1);
    let ir = format!("target datalayout = \"{}\"{IR}{version}", Nvvm::DATA_LAYOUT);
    let jobs = [
        Job::cuda(CudaProgram::new("sqrt.cu", CUDA), NvrtcOptions::new(arch)),
        Job::nvvm(NvvmProgram::new("exp2.ll", ir), NvvmOptions::new(arch)),
        Job::ptx(PtxProgram::new("negate.ptx", PTX), PtxOptions::new(arch.to_real())),
    ];
    for output in engine.compile_all(jobs) {
        let output = output?;
        println!("{:?}", output.artifacts()[0]);
        for kernel in output.inspect()?.kernels {
            let registers = kernel.resources.map_or(0, |used| used.registers);
            println!("  kernel {}: {} parameter, {registers} registers", kernel.name(), kernel.params.len());
        }
        if let Ok(jit) = &jit {
            let stream = jit.context().new_stream()?;
            let apply = Module::load(jit.context(), &output)?.kernel::<(InOut<f32>,)>("apply")?;
            let mut x = stream.clone_htod(&[9.0])?;
            // SAFETY: each kernel touches one float.
            unsafe { apply.launch(&stream, Grid::new(1, 1), (&mut x,)) }?;
            println!("  apply(9) = {}", stream.clone_dtoh(&x)?[0]);
        }
    }
    if let Err(reason) = jit {
        println!("The kernels were not run: {reason}");
    }
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
