//! A framework's kernels, compiled one at a time by paused compilers, give the CPU's results.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DeviceRepr, LaunchConfig, PushKernelArg, ValidAsZeroBits};
use half::{bf16, f16};
use rtc_driver::{CudaProgram, Jit};
use rtc_jit::Job;
use rtc_tests::{Need, Suite, workload};
use serial_test::file_serial;

use crate::{assert_close, random_floats, set_up};

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], every_variant_of_the_stream_runs);
}

/// One variant of each kernel.
struct Variant {
    jit: Jit,
    stream: Arc<CudaStream>,
    salt: u8,
}

impl Variant {
    /// Runs `k(inputs..., output, values...)` in one block, through cudarc's own loader and launcher.
    fn run<I: DeviceRepr, O: DeviceRepr + ValidAsZeroBits>(
        &self,
        name: &str,
        threads: u32,
        inputs: &[&[I]],
        output: &[O],
        values: &[&[u32]],
    ) -> Vec<O> {
        let program = CudaProgram::new(format!("{name}.cu"), workload(name));
        let compiled = self
            .jit
            .engine()
            .compile(Job::cuda(program, self.jit.options().define("SALT", self.salt)))
            .unwrap();
        let cubin = cudarc::nvrtc::Ptx::from_binary(compiled.cubin().unwrap().as_bytes().to_vec());
        let kernel = self.jit.context().load_module(cubin).unwrap().load_function("k").unwrap();
        let inputs: Vec<_> = inputs.iter().map(|input| self.stream.clone_htod(*input).unwrap()).collect();
        let mut output = self.stream.clone_htod(output).unwrap();
        let mut launch = self.stream.launch_builder(&kernel);
        for input in &inputs {
            launch.arg(input);
        }
        launch.arg(&mut output);
        for value in values {
            // The driver reads as many bytes from this address as the parameter has.
            launch.arg(&value[0]);
        }
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: each caller passes the kernel's parameters, with buffers that cover one block.
        unsafe { launch.launch(config) }.unwrap();
        self.stream.clone_dtoh(&output).unwrap()
    }

    fn check_floats(&self, x: &[f32]) {
        let salt = f32::from(self.salt);
        let run =
            |name, length: usize, values: &[&[u32]]| self.run(name, 256, &[x], &vec![0f32; length], values);
        assert_close(&run("async_copy", 256, &[]), (0..256).map(|i| x[255 - i] * salt), 1e-6);
        let sum = |i: usize| salt + (0..4).map(|tile| x[tile * 256 + (i ^ 1)]).sum::<f32>();
        assert_close(&run("async_sum", 256, &[&[4]]), (0..256).map(sum), 1e-5);
        let exchanged = self.run::<f32, _>("barrier", 256, &[], &x[..256], &[]);
        assert_close(&exchanged, (0..256).map(|i| x[i ^ 32] * salt), 1e-6);
        let gathered = run("gather", 256, &[&[4; 4], &[64, 16, 4, 1]]);
        let reversed = |i: usize| i % 4 * 64 + i / 4 % 4 * 16 + i / 16 % 4 * 4 + i / 64;
        assert_close(&gathered, (0..256).map(|i| x[reversed(i)] + salt), 1e-6);
        assert_close(&run("scale", 1024, &[&[256]]), x.iter().map(|x| x * salt), 1e-6);
        let softmax = x.chunks(4).flat_map(|row| {
            let total: f32 = row.iter().map(|x| (x / salt).exp()).sum();
            row.iter().map(move |x| (x / salt).exp() / total)
        });
        assert_close(&run("softmax", 1024, &[&[4]]), softmax, 1e-5);
        let warp_sums = x[..256].chunks(32).map(|warp| warp.iter().sum::<f32>() * salt);
        assert_close(&run("warp_sum", 8, &[]), warp_sums, 1e-4);
    }

    fn check_narrow_types(&self, x: &[f32]) {
        let salt = f32::from(self.salt);
        let halves: Vec<_> = x.iter().map(|x| f16::from_f32(*x).to_bits()).collect();
        let brains: Vec<_> = x.iter().map(|x| bf16::from_f32(*x).to_bits()).collect();

        let gated = self.run("bf16_gate", 256, &[&brains], &[0u16; 1024], &[]);
        let gated: Vec<_> = gated.into_iter().map(|bits| bf16::from_bits(bits).to_f32()).collect();
        assert_close(&gated, x.iter().map(|x| x * salt / (1.0 + (-x).exp())), 3e-2);
        let packed = self.run("fp8_pack", 128, &[&halves], &[0u8; 1024], &[]);
        assert_close(&Vec::from_iter(packed.into_iter().map(from_e4m3)), x.iter().map(|x| x / salt), 0.07);

        // Both matrices have 16 rows of 32 values.
        let product = || {
            (0..256).map(|i| {
                salt + (0..32).map(|at| x[i / 16 * 32 + at] * x[512 + i % 16 * 32 + at]).sum::<f32>()
            })
        };
        let zeros = [0f32; 256];
        for (name, bits) in [("mma_bf16", &brains), ("mma_f16", &halves)] {
            assert_close(
                &self.run(name, 32, &[&bits[..512], &bits[512..]], &zeros, &[&[32]]),
                product(),
                1e-4,
            );
        }
        assert_close(&self.run("mma_tf32", 32, &[&x[..512], &x[512..]], &zeros, &[&[32]]), product(), 1e-4);
    }
}

fn from_e4m3(bits: u8) -> f32 {
    let exponent = i32::from(bits >> 3 & 15);
    let fraction = f32::from(bits & 7) / 8.0;
    let size = if exponent == 0 { fraction / 64.0 } else { (1.0 + fraction) * 2f32.powi(exponent - 7) };
    if bits < 128 { size } else { -size }
}

#[file_serial]
fn every_variant_of_the_stream_runs() {
    let (jit, stream) = set_up();
    // Every narrow type holds these values exactly.
    let x: Vec<_> = random_floats(1024, 5).into_iter().map(|x| (x * 32.0).round() / 32.0).collect();
    for salt in 2..8 {
        let variant = Variant { jit: jit.clone(), stream: stream.clone(), salt };
        variant.check_floats(&x);
        variant.check_narrow_types(&x);
    }
    assert!(jit.engine().stats().precompiled_header_uses >= 60);
}
