//! Compiles 64 tilings of a GEMM in one batch, drops those that spill, and times the rest.

use std::time::Instant;

use rtc_driver::{CudaProgram, Grid, In, InOut, Jit, Module, Output, engine::Job};

const N: u32 = 1536;
const SOURCE: &str = "
// Each of 16 x 16 threads computes ROWS x COLUMNS elements of C, DEPTH terms at a time.
__global__ void __launch_bounds__(256, 2) gemm(const float* a, const float* b, float* c, unsigned n) {
    __shared__ float tile_a[DEPTH][16 * ROWS], tile_b[DEPTH][16 * COLUMNS];
    const unsigned x = threadIdx.x % 16, y = threadIdx.x / 16;
    const unsigned top = blockIdx.y * 16 * ROWS, left = blockIdx.x * 16 * COLUMNS;
    float sum[ROWS][COLUMNS] = {};
    for (unsigned start = 0; start < n; start += DEPTH) {
        for (unsigned e = threadIdx.x; e < DEPTH * 16 * ROWS; e += 256)
            tile_a[e % DEPTH][e / DEPTH] = a[(top + e / DEPTH) * n + start + e % DEPTH];
        for (unsigned e = threadIdx.x; e < DEPTH * 16 * COLUMNS; e += 256)
            tile_b[e / (16 * COLUMNS)][e % (16 * COLUMNS)] = b[(start + e / (16 * COLUMNS)) * n + left + e % (16 * COLUMNS)];
        __syncthreads();
        for (int k = 0; k < DEPTH; ++k)
            for (int i = 0; i < ROWS; ++i)
                for (int j = 0; j < COLUMNS; ++j) sum[i][j] += tile_a[k][y + 16 * i] * tile_b[k][x + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < ROWS; ++i)
        for (int j = 0; j < COLUMNS; ++j) c[(top + y + 16 * i) * n + left + x + 16 * j] = sum[i][j];
}";

fn main() -> rtc_driver::Result<()> {
    let ctx = rtc_driver::context(0)?;
    let jit = Jit::new(&ctx)?;
    let stream = ctx.default_stream();
    let n = N as usize;
    let sides = [2u32, 4, 8, 12];
    let tilings: Vec<_> =
        (0..64).map(|index| (sides[index % 4], sides[index / 4 % 4], [2, 4, 8, 16][index / 16])).collect();
    let job = |(rows, columns, depth): &(u32, u32, u32)| {
        let options = jit.options().define("ROWS", rows).define("COLUMNS", columns).define("DEPTH", depth);
        Job::cuda(CudaProgram::new("gemm.cu", SOURCE), options)
    };
    let started = Instant::now();
    let outputs = jit.engine().compile_all(tilings.iter().map(job));
    println!("compiled {} variants in {:.2?}", outputs.len(), started.elapsed());

    let matrix = |step| (0..n * n).map(|index| (index * step % 7) as f32 - 3.0).collect::<Vec<_>>();
    let host_a = matrix(3);
    let host_b = matrix(5);
    let corner: f32 = (0..n).map(|k| host_a[(n - 1) * n + k] * host_b[k * n + n - 1]).sum();
    let a = stream.clone_htod(&host_a)?;
    let b = stream.clone_htod(&host_b)?;
    let mut timings = Vec::new();
    for (&(rows, columns, depth), output) in tilings.iter().zip(outputs) {
        let output = output?;
        if output.inspect()?.kernels[0].resources.is_some_and(|used| used.local_bytes > 0) {
            continue;
        }
        let gemm = Module::load(&ctx, &output)?.kernel::<(In<f32>, In<f32>, InOut<f32>, u32)>("gemm")?;
        let grid = Grid::new((N / 16 / columns, N / 16 / rows), 256);
        let mut c = stream.alloc_zeros(n * n)?;
        let mut run = || {
            let started = Instant::now();
            // SAFETY: the matrices are N by N, and every tile divides N.
            unsafe { gemm.launch(&stream, grid, (&a, &b, &mut c, N)) }?;
            stream.synchronize()?;
            Ok::<_, rtc_driver::Error>(started.elapsed())
        };
        timings.push((run()?.min(run()?).min(run()?), rows, columns, depth));
        assert_eq!(stream.clone_dtoh(&c.slice(n * n - 1..))?, [corner]);
    }
    timings.sort();
    println!("{} spill; the fastest of the rest:", tilings.len() - timings.len());
    for (time, rows, columns, depth) in timings.iter().take(3) {
        println!("  {rows} x {columns} x {depth}: {time:.2?}");
    }
    Ok(())
}
