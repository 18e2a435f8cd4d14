//! Runs a default kernel while other variants compile behind it, and switches to each that proves faster.

use std::time::{Duration, Instant};

use rtc_driver::{Family, Grid, InOut, Jit, Kernel, Result};

const SOURCE: &str = "__global__ void increment(unsigned* x) {
    unsigned first = blockIdx.x * blockDim.x * EACH + threadIdx.x;
    for (unsigned i = 0; i < EACH; ++i) x[first + i * blockDim.x] += 1;
}";
const LEN: u32 = 1 << 24;
const THREADS: u32 = 256;

fn main() -> Result<()> {
    let context = rtc_driver::context(0)?;
    let jit = Jit::new(&context)?;
    let variants: Family<u32, Kernel<(InOut<u32>,)>, _> = Family::new(move |each| {
        jit.program_with(SOURCE, jit.options().define("EACH", each))?.kernel("increment")
    });
    let mut untried = vec![16, 8, 4, 2];
    variants.prepare(untried.iter().rev().copied());

    let stream = context.default_stream();
    let mut counts = stream.alloc_zeros::<u32>(LEN as usize)?;
    let mut steps = 0;
    // Runs a few steps of the work with one variant, and gives the time of the fastest.
    let mut run = |each: u32| -> Result<Duration> {
        let kernel = variants.get(&each)?;
        let mut fastest = Duration::MAX;
        for _ in 0..5 {
            let started = Instant::now();
            // SAFETY: the grid covers the buffer exactly.
            unsafe { kernel.launch(&stream, Grid::new(LEN / THREADS / each, THREADS), (&mut counts,)) }?;
            stream.synchronize()?;
            fastest = fastest.min(started.elapsed());
            steps += 1;
        }
        Ok(fastest)
    };
    // Only this call waits for a compiler.
    let mut best_time = run(1)?;
    let mut best = 1;
    while let Some(&next) = untried.last() {
        if variants.try_get(&next)?.is_none() {
            run(best)?;
            continue;
        }
        untried.pop();
        let time = run(next)?;
        if time < best_time {
            println!("switching to {next} elements a thread: {time:?} against {best_time:?}");
            best = next;
            best_time = time;
        }
    }
    assert!(stream.clone_dtoh(&counts)?.iter().all(|count| *count == steps));
    println!("{steps} steps ran while the variants were compiled and tried");
    Ok(())
}
