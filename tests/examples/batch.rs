//! Compiles a batch of CUB kernels and prints a digest of their machine code, by which two systems can be
//! compared. With `--time`, it also times the engine against NVRTC on two threads.

use std::{env, thread, time::Instant};

use rtc_core::{CudaProgram, Nvrtc, NvrtcOptions};
use rtc_jit::{Engine, Job};
use rtc_tests::{SM80, machine_code, toolkit, workload};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let is_timed = env::args().any(|argument| argument == "--time");
    let kernels = if is_timed { 16 } else { 3 };
    let toolkit = toolkit("13.0");
    let program = CudaProgram::new("cub.cu", workload("cub"));
    let options: Vec<_> = (0..kernels).map(|salt| NvrtcOptions::new(SM80).define("SALT", salt)).collect();

    let started = Instant::now();
    let engine = Engine::config().toolkit(toolkit.clone()).cache(false).workers(2).build()?;
    let outputs =
        engine.compile_all(options.iter().map(|options| Job::cuda(program.clone(), options.clone())));
    let by_engine = started.elapsed();
    drop(engine);
    let mut digest = blake3::Hasher::new();
    for output in outputs {
        for code in machine_code(output?.cubin()?).values() {
            digest.update(code);
        }
    }
    println!("machine code {}", digest.finalize());
    if !is_timed {
        return Ok(());
    }

    let started = Instant::now();
    let nvrtc = Nvrtc::load(&toolkit)?;
    let compile_each = |half: &[NvrtcOptions]| {
        for options in half {
            let options = toolkit.include_dirs().iter().fold(options.clone(), NvrtcOptions::include_dir);
            nvrtc.compile(&program, &options).unwrap();
        }
    };
    thread::scope(|scope| {
        for half in options.chunks(options.len() / 2) {
            scope.spawn(|| compile_each(half));
        }
    });
    let by_threads = started.elapsed();
    let ratio = by_threads.as_secs_f64() / by_engine.as_secs_f64();
    println!("{kernels} kernels: engine {by_engine:.1?}, NVRTC on two threads {by_threads:.1?}, {ratio:.2}x");
    Ok(())
}
