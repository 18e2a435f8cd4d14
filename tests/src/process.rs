//! Waiting for things that other processes do.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::sys::{children_of, user_time};

/// Waits for a child of `parent` that is compiling, and has used more processor time than it takes to start.
pub fn busy_worker(parent: u32) -> u32 {
    // In hundredths of a second. Under Wine, a start alone can take a tenth.
    const PAST_START: u64 = if cfg!(windows) { 100 } else { 10 };
    let is_busy = |worker: &u32| {
        let Some(before) = user_time(*worker).filter(|ticks| *ticks >= PAST_START) else { return false };
        thread::sleep(Duration::from_millis(30));
        user_time(*worker) > Some(before)
    };
    let mut found = None;
    eventually("a worker compiles", || {
        found = children_of(parent).into_iter().find(is_busy);
        found.is_some()
    });
    found.unwrap()
}

/// Waits until `condition` holds, and panics if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(90), "it never came true that {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
