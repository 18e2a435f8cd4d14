//! Compiles a kernel template with NVRTC, and reads what the cubin holds.

use rtc_core::{Arch, CudaProgram, Nvrtc, NvrtcOptions, Output, Template, Toolkit, options::Math};

const SOURCE: &str = "template <class T, int N> __global__ void fill(T* p) { p[threadIdx.x] = T(N); }";

fn main() -> rtc_core::Result<()> {
    let fill = Template::new("fill").ty::<f32>().value(4);
    let program = CudaProgram::new("fill.cu", SOURCE).name_expression(&fill);
    let output = Nvrtc::load(&Toolkit::find()?)?
        .compile(&program, &NvrtcOptions::new(Arch::sm(80)).math(Math::FAST))?;
    println!("{}: {fill} is {}", output.cubin()?, output.lowered_name("fill<float,4>")?);
    println!("{:?}", output.inspect()?.kernels);
    Ok(())
}
