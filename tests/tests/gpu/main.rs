//! rtc-driver on a real GPU, with results checked against the CPU. `cargo xtask gpu-pack` bundles it.

mod attributes;
mod background;
mod graphs;
mod host_code;
mod kernels;
mod launching;
mod loading;
mod signatures;
mod stream;

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::Arc,
};

use cudarc::driver::CudaStream;
use rtc_driver::{Features, Jit};
use rtc_jit::Config;
use rtc_tests::Suite;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the system allocator's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A compiler for GPU 0 with no cache, and a stream that is not the default one.
fn set_up_for(features: Features) -> (Jit, Arc<CudaStream>) {
    let context = rtc_driver::context(0).unwrap();
    (Jit::with(&context, Config::default().cache(false), features).unwrap(), context.new_stream().unwrap())
}

fn set_up() -> (Jit, Arc<CudaStream>) {
    set_up_for(Features::Portable)
}

fn random_floats(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() * 4.0 - 2.0).collect()
}

#[track_caller]
fn assert_close(found: &[f32], expected: impl IntoIterator<Item = f32>, tolerance: f32) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "element {index} is {found}, not {expected}"
        );
    }
}

fn main() -> std::process::ExitCode {
    let mut suite = Suite::default();
    for register in [
        attributes::register,
        background::register,
        graphs::register,
        host_code::register,
        kernels::register,
        launching::register,
        loading::register,
        signatures::register,
        stream::register,
    ] {
        register(&mut suite);
    }
    suite.run()
}
