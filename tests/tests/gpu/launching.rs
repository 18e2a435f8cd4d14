//! Grids, streams and graphs.

use cudarc::driver::{LaunchConfig, PushKernelArg, sys::CUmemAttach_flags};
use rtc_driver::{DynArg, DynKernel, Family, Features, Grid, In, InOut, Jit, Kernel, System};
use rtc_tests::{Need, Suite, assert_error};
use serial_test::file_serial;

use crate::{ALLOCATIONS, set_up, set_up_for};

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], a_consumer_on_another_stream_waits_for_the_producer);
    suite.test(&[Need::Gpu], a_writer_waits_for_an_earlier_reader_that_cudarc_launched);
    suite.test(&[Need::Gpu], the_host_waits_for_a_launch_on_unified_memory);
    suite.test(&[Need::Gpu], a_launch_and_a_family_look_up_allocate_nothing);
    suite.test(&[Need::Gpu], a_bad_grid_is_refused_with_its_limit);
    suite.test(&[Need::Gpu], large_shared_memory_and_a_cooperative_grid);
    suite.test(&[Need::Gpu, is_hopper()], clusters_and_wgmma_on_sm_90a);
}

pub(crate) type Add = Kernel<(In<u32>, InOut<u32>, usize)>;

/// `y += x`, after a delay of `cycles`.
pub(crate) fn add(jit: &Jit, cycles: u32) -> rtc_driver::Result<Add> {
    let source = "__global__ void add(const unsigned* x, unsigned* y, size_t n) {
        for (long long start = clock64(); clock64() - start < CYCLES;) {}
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (i < n) y[i] += x[i];
    }";
    jit.program_with(source, jit.options().define("CYCLES", cycles))?.kernel("add")
}

pub(crate) fn is_hopper() -> Need {
    Need::Other(
        "hopper",
        System::query().is_ok_and(|system| system.gpus.first().is_some_and(|gpu| gpu.capability == 90)),
    )
}

#[file_serial]
fn a_consumer_on_another_stream_waits_for_the_producer() {
    let (jit, first) = set_up();
    let second = jit.context().new_stream().unwrap();
    let slow = add(&jit, 40_000_000).unwrap();
    let quick = add(&jit, 0).unwrap();
    let mut ones = first.clone_htod(&[1; 64]).unwrap();
    let mut produced = first.alloc_zeros(64).unwrap();
    let mut consumed = second.alloc_zeros(64).unwrap();
    let grid = Grid::for_len(64);
    // SAFETY: every buffer has 64 elements.
    unsafe {
        slow.launch(&first, grid, (&ones, &mut produced, 64)).unwrap();
        // This overwrites what the slow kernel has yet to read, and then reads what it has yet to write.
        second.memset_zeros(&mut ones).unwrap();
        quick.launch(&second, grid, (&produced, &mut consumed, 64)).unwrap();
        slow.launch(&first, grid, (&consumed, &mut produced, 64)).unwrap();
        quick.launch(&second, grid, (&produced, &mut consumed, 64)).unwrap();
    }
    assert_eq!(second.clone_dtoh(&consumed).unwrap(), [3; 64]);
}

#[file_serial]
fn a_writer_waits_for_an_earlier_reader_that_cudarc_launched() {
    let (jit, first) = set_up();
    let second = jit.context().new_stream().unwrap();
    let slow = add(&jit, 40_000_000).unwrap();
    let quick = add(&jit, 0).unwrap();
    let mut ones = first.clone_htod(&[1u32; 64]).unwrap();
    let mut read_slowly = first.alloc_zeros::<u32>(64).unwrap();
    let mut read_quickly = second.alloc_zeros(64).unwrap();
    let grid = Grid::for_len(64);
    // SAFETY: every buffer has 64 elements.
    unsafe {
        let mut by_cudarc = first.launch_builder(slow.function());
        by_cudarc.arg(&ones).arg(&mut read_slowly).arg(&64usize);
        by_cudarc.launch(LaunchConfig::for_num_elems(64)).unwrap();
        quick.launch(&second, grid, (&ones, &mut read_quickly, 64)).unwrap();
        quick.launch(&second, grid, (&read_quickly, &mut ones, 64)).unwrap();
    }
    assert_eq!(first.clone_dtoh(&read_slowly).unwrap(), [1; 64]);
}

#[file_serial]
fn the_host_waits_for_a_launch_on_unified_memory() {
    // A new handle to the context has only the default stream, so cudarc tracks no other buffer.
    let context = rtc_driver::context(0).unwrap();
    let slow = add(&Jit::new(&context).unwrap(), 40_000_000).unwrap();
    let stream = context.default_stream();
    assert!(!context.is_managing_stream_synchronization());
    let ones = stream.clone_htod(&[1; 64]).unwrap();
    // SAFETY: the memory is filled before it is read, and both buffers have 64 elements.
    unsafe {
        let mut sums = context.alloc_unified::<u32>(64, true).unwrap();
        sums.as_mut_slice().unwrap().fill(0);
        slow.launch(&stream, Grid::for_len(64), (&ones, &mut sums, 64)).unwrap();
        assert_eq!(sums.as_slice().unwrap(), [1; 64]);
        let mut arguments = [DynArg::input(&ones), DynArg::in_out(&mut sums), DynArg::value(64usize)];
        DynKernel::launch(&slow, &stream, Grid::for_len(64), &mut arguments).unwrap();
        drop(arguments);
        assert_eq!(sums.as_slice().unwrap(), [2; 64]);

        let owner = context.new_stream().unwrap();
        let other = context.new_stream().unwrap();
        sums.attach(&owner, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE).unwrap();
        assert_error!(slow.launch(&other, Grid::for_len(64), (&ones, &mut sums, 64)), "NOT_PERMITTED");
    }
    context.synchronize().unwrap();
}

#[file_serial]
fn a_launch_and_a_family_look_up_allocate_nothing() {
    let (jit, stream) = set_up();
    let family = Family::new(move |cycles: &u32| add(&jit, *cycles));
    let x = stream.clone_htod(&vec![2; 100_001]).unwrap();
    let mut y = stream.alloc_zeros(100_001).unwrap();
    let len = 100_001;
    let mut launch = |len: usize| {
        // SAFETY: both buffers have `len` elements.
        unsafe { family.get(&0).unwrap().launch(&stream, Grid::for_len(len), (&x, &mut y, len)) }.unwrap()
    };
    launch(len);
    let before = ALLOCATIONS.get();
    [len, 0, len].into_iter().for_each(launch);
    assert_eq!(ALLOCATIONS.get(), before);
    assert!(stream.clone_dtoh(&y).unwrap().iter().all(|&sum| sum == 6));
}

#[file_serial]
fn a_bad_grid_is_refused_with_its_limit() {
    let (jit, stream) = set_up();
    let kernel =
        jit.program("__global__ void __launch_bounds__(256) k() {}").unwrap().kernel::<()>("k").unwrap();
    // SAFETY: the kernel does nothing.
    let launch = |grid| unsafe { kernel.launch(&stream, grid, ()) };
    assert_error!(launch(Grid::new(1, 512)), "limit of 256 that its launch bounds set");
    assert_error!(launch(Grid::new(1, (1, 1, 65))), "along z", "1 to 64");
    assert_error!(launch(Grid::new(1, 0)), "1 to 1024");
    assert_error!(launch(Grid::new((1, 70_000), 1)), "along y exceed this GPU's limit of 65535");
    assert_error!(launch(Grid::for_len(u64::MAX)), "along x");
    assert_error!(launch(Grid::for_len(-1)), "negative");
    assert_error!(launch(Grid::new(1, 1).shared_memory(1 << 20)), "shared memory exceed");
    assert_error!(launch(Grid::new(1 << 20, 256).cooperative()), "that fit on this GPU at once");
    launch(Grid::new((3, 0), 32)).unwrap();
    launch(Grid::for_len(1000)).unwrap();
    assert!(kernel.best_block_size(0).unwrap() <= 256);
    stream.synchronize().unwrap();
}

#[file_serial]
fn large_shared_memory_and_a_cooperative_grid() {
    let (jit, stream) = set_up();
    let source = "#include <cooperative_groups.h>
        __global__ void k(unsigned* each, unsigned* total, unsigned last) {
            extern __shared__ unsigned pool[];
            if (threadIdx.x == 0) pool[last] = blockIdx.x + 1;
            __syncthreads();
            if (threadIdx.x == 1) each[blockIdx.x] = pool[last];
            cooperative_groups::this_grid().sync();
            if (blockIdx.x + threadIdx.x == 0) for (unsigned b = 0; b < gridDim.x; ++b) *total += each[b];
        }";
    let kernel = jit.program(source).unwrap().kernel::<(InOut<u32>, InOut<u32>, u32)>("k").unwrap();
    let bytes = 60 << 10;
    let blocks = kernel.resident_blocks(64, bytes).unwrap();
    let mut each = stream.alloc_zeros(blocks as usize).unwrap();
    let mut total = stream.alloc_zeros(1).unwrap();
    // SAFETY: there is one element for each block, and `last` is within the shared memory.
    unsafe {
        kernel.launch(
            &stream,
            Grid::new(blocks, 64).shared_memory(bytes).cooperative(),
            (&mut each, &mut total, bytes / 4 - 1),
        )
    }
    .unwrap();
    assert_eq!(stream.clone_dtoh(&total).unwrap(), [blocks * (blocks + 1) / 2]);
}

#[file_serial]
fn clusters_and_wgmma_on_sm_90a() {
    let (jit, stream) = set_up_for(Features::Specific);
    let source = r#"#include <cooperative_groups.h>
        __device__ void neighbours(unsigned* out) {
            __shared__ unsigned mine;
            auto cluster = cooperative_groups::this_cluster();
            asm volatile("wgmma.fence.sync.aligned;");
            if (threadIdx.x == 0) mine = blockIdx.x;
            cluster.sync();
            if (threadIdx.x == 0) out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
            cluster.sync();
        }
        __global__ void any(unsigned* out) { neighbours(out); }
        __global__ void __cluster_dims__(2) pairs(unsigned* out) { neighbours(out); }
        __global__ void __block_size__((128, 1, 1), (4, 1, 1)) fours(unsigned* out) { out[0] = gridDim.x; }"#;
    let program = jit.program(source).unwrap();
    let mut out = stream.alloc_zeros(32).unwrap();
    let mut run = |name, grid| {
        // SAFETY: there is one element for each block.
        unsafe { program.kernel::<(InOut<u32>,)>(name)?.launch(&stream, grid, (&mut out,)) }
            .map(|()| stream.clone_dtoh(&out).unwrap())
    };
    let grid = Grid::new(32, 128);
    let next_in =
        |size: u32| (0..32).map(|block| block / size * size + (block + 1) % size).collect::<Vec<_>>();
    assert_eq!(run("any", grid.cluster(4)).unwrap(), next_in(4));
    assert_eq!(run("any", grid.cluster(16)).unwrap(), next_in(16));
    assert_eq!(run("pairs", Grid::for_len(31 * 128).block(128)).unwrap(), next_in(2));
    assert_eq!([grid, Grid::for_len(32 * 128)].map(|grid| run("fours", grid).unwrap()[0]), [32, 32]);
    assert_error!(run("any", grid.cluster(3)), "not a multiple of the cluster");
    assert_error!(run("pairs", grid.cluster(4)), "requires clusters of [2, 1, 1]");
}
