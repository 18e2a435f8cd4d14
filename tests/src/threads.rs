//! Parallel work that does not go through rtc, for the peers that it is compared with.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

/// Maps the indices below `count` in order, on one thread for each core. The stacks are large enough for NVRTC.
pub fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let drain = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|index| *index < count)
            .map(|index| (index, work(index)))
            .collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, drain).unwrap();
        let threads: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
