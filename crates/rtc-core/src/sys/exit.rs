//! Counts the calls that are running, so that `exit` can wait for them.

use std::sync::{
    Condvar, Mutex,
    atomic::{AtomicBool, Ordering},
};

use crate::{Error, Result, lock};

static EXITING: AtomicBool = AtomicBool::new(false);
/// How many calls are running, and in which process: a forked child has none of its parent's threads.
static RUNNING: Mutex<(u32, usize)> = Mutex::new((0, 0));
static FINISHED: Condvar = Condvar::new();

/// Whether the process has begun to exit, so that compiles should stop.
pub(crate) fn is_exiting() -> bool {
    EXITING.load(Ordering::Relaxed)
}

/// Makes `exit` wait while it lives.
pub(crate) struct Running;

impl Running {
    pub(crate) fn start() -> Result<Self> {
        let mut running = lock(&RUNNING);
        if is_exiting() {
            return Err(Error::Cancelled);
        }
        let process = std::process::id();
        *running = (process, if running.0 == process { running.1 + 1 } else { 1 });
        Ok(Self)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        lock(&RUNNING).1 -= 1;
        FINISHED.notify_all();
    }
}

/// Stops the running calls, lets no more begin, and waits until they have ended.
#[cfg_attr(windows, expect(dead_code, reason = "Windows ends all other threads before any destructor runs"))]
pub(super) fn end_calls() {
    let running = lock(&RUNNING);
    EXITING.store(true, Ordering::Relaxed);
    drop(FINISHED.wait_while(running, |(process, count)| *process == std::process::id() && *count > 0));
}
