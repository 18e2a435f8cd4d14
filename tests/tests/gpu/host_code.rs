//! Kernels from a file with launches and a `main`, through nvcc.

use rtc_driver::{CudaProgram, Grid, In, InOut};
use rtc_jit::{Job, NvccOptions};
use rtc_tests::{Need, Suite};
use serial_test::file_serial;

use crate::{assert_close, random_floats, set_up};

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], templates_from_a_whole_program_run);
}

const PROGRAM: &str = r#"
#include <iostream>
#include <vector>
template <class T, int Power> __global__ void raise_to(const T* x, T* y) {
    T product = 1;
    for (int i = 0; i < Power; ++i) product *= x[threadIdx.x];
    y[threadIdx.x] = product;
}
int main() {
    std::vector<float> values(256, 2.0f);
    float* device;
    cudaMalloc(&device, sizeof(float) * values.size());
    raise_to<float, 3><<<1, 256>>>(device, device);
    std::cout << cudaGetErrorString(cudaDeviceSynchronize()) << std::endl;
}"#;

#[file_serial]
fn templates_from_a_whole_program_run() {
    let (jit, stream) = set_up();
    let program = CudaProgram::new("main.cu", PROGRAM).name_expression("raise_to<float, 5>");
    let module = jit.load(Job::nvcc(program, NvccOptions::new(jit.arch()))).unwrap();
    let input = random_floats(256, 7);
    let x = stream.clone_htod(&input).unwrap();
    // The launch in `main` instantiates the one, and the name expression the other.
    for power in [3, 5] {
        let kernel = module.kernel::<(In<f32>, InOut<f32>)>(&format!("raise_to<float, {power}>")).unwrap();
        let mut y = stream.alloc_zeros(256).unwrap();
        // SAFETY: there is one thread for each value.
        unsafe { kernel.launch(&stream, Grid::new(1, 256), (&x, &mut y)) }.unwrap();
        assert_close(&stream.clone_dtoh(&y).unwrap(), input.iter().map(|x| x.powi(power)), 1e-5);
    }
}
