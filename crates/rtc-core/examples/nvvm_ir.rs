//! Compiles NVVM IR that calls libdevice to PTX.

use rtc_core::{Arch, Nvvm, NvvmOptions, NvvmProgram, Toolkit};

const BODY: &str = r#"
target triple = "nvptx64-nvidia-cuda"
declare float @__nv_expf(float)
define void @exponential(float* %p) {
  %x = load float, float* %p
  %y = call float @__nv_expf(float %x)
  store float %y, float* %p
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (float*)* @exponential, !"kernel", i32 1}
"#;

fn main() -> rtc_core::Result<()> {
    let nvvm = Nvvm::load(&Toolkit::find()?)?;
    let ir =
        format!("target datalayout = \"{}\"{BODY}{}", Nvvm::DATA_LAYOUT, nvvm.ir_versions()?.metadata(1));
    let output =
        nvvm.compile(&NvvmProgram::new("exponential.ll", ir), &NvvmOptions::new(Arch::compute(80)))?;
    println!("{}", output.ptx()?.as_text().unwrap_or_default());
    Ok(())
}
