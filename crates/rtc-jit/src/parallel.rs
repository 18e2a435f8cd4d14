//! Threads that borrow from their caller. Most of them only wait for the engine, so a pool with one thread
//! for each core would starve it. Where no thread can be started, the caller does the work.

use std::{
    iter,
    panic::resume_unwind,
    sync::atomic::{AtomicUsize, Ordering},
    thread::{self, ScopedJoinHandle},
};

fn finish<T>(helper: ScopedJoinHandle<'_, T>) -> T {
    helper.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Maps items in order on up to `threads` threads, this one included.
pub(crate) fn map<I: Sync, T: Send>(items: &[I], threads: usize, work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let indices = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads.min(items.len()))
            .flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain))
            .collect();
        drain().into_iter().chain(helpers.into_iter().flat_map(finish)).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Maps a few items in order, each on a thread of its own. The first error wins.
pub(crate) fn try_each<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    map(items, items.len(), work).into_iter().collect()
}

/// Runs `here` on this thread and `beside` on another.
pub(crate) fn join<A, B: Send>(here: impl FnOnce() -> A, beside: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, &beside);
        (here(), helper.map_or_else(|_| beside(), finish))
    })
}
