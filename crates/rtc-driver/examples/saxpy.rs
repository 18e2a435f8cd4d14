//! The smallest whole program.

use rtc_driver::{Grid, In, InOut, Jit};

const SOURCE: &str = "
__global__ void saxpy(float a, const float* x, float* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}";

fn main() -> rtc_driver::Result<()> {
    let ctx = rtc_driver::context(0)?;
    let stream = ctx.default_stream();
    let n = 3;
    let x = stream.clone_htod(&[1.0, 2.0, 3.0])?;
    let mut y = stream.clone_htod(&[10.0; 3])?;

    let jit = Jit::new(&ctx)?;
    let saxpy = jit.program(SOURCE)?.kernel::<(f32, In<f32>, InOut<f32>, u32)>("saxpy")?;
    // SAFETY: both buffers have `n` elements.
    unsafe { saxpy.launch(&stream, Grid::for_len(n), (2.0, &x, &mut y, n)) }?;

    let y = stream.clone_dtoh(&y)?;
    assert_eq!(y, [12.0, 14.0, 16.0]);
    println!("{y:?}");
    Ok(())
}
