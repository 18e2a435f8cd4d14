//! One kernel template behind a generic Rust function, for `f32` and `f16`.

use rtc_driver::{
    CudaProgram, Grid, InOut, Jit, Result, Template, core::CppType, cudarc::driver::DeviceRepr, half::f16,
};

const SOURCE: &str = "
#include <cuda_fp16.h>
template <class T, int POWER> __global__ void raise(T* x, T scale, size_t n) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= n) return;
    T product = scale;
    for (int k = 0; k < POWER; ++k) product = product * x[i];
    x[i] = product;
}";

fn raise<T: CppType + DeviceRepr + 'static>(jit: &Jit, values: &[T], scale: T, power: i32) -> Result<Vec<T>> {
    let name = Template::new("raise").ty::<T>().value(power);
    let program = jit.program(CudaProgram::new("raise.cu", SOURCE).name_expression(&name))?;
    let kernel = program.kernel::<(InOut<T>, T, usize)>(&name)?;
    let stream = jit.context().default_stream();
    let mut x = stream.clone_htod(values)?;
    // SAFETY: the buffer has that many elements.
    unsafe { kernel.launch(&stream, Grid::for_len(values.len()), (&mut x, scale, values.len())) }?;
    Ok(stream.clone_dtoh(&x)?)
}

fn main() -> Result<()> {
    let jit = Jit::new(&rtc_driver::context(0)?)?;
    let singles = raise(&jit, &[1.0f32, 2.0, 3.0], 0.5, 3)?;
    let halves = raise(&jit, &[1.0, 2.0, 3.0].map(f16::from_f32), f16::ONE, 2)?;
    assert_eq!(singles, [0.5, 4.0, 13.5]);
    assert_eq!(halves, [1.0, 4.0, 9.0].map(f16::from_f32));
    println!("f32: {singles:?}\nf16: {halves:?}");
    Ok(())
}
