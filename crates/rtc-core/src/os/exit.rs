//! Makes `exit` wait for the calls that are running.

use std::sync::{
    Condvar, Mutex,
    atomic::{AtomicBool, Ordering},
};

use super::thread::is_shielded;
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

extern "C" fn wait_for_calls() {
    // When the library itself calls `exit`, its thread will never finish.
    if !is_shielded() {
        let running = lock(&RUNNING);
        EXITING.store(true, Ordering::Relaxed);
        drop(FINISHED.wait_while(running, |(process, count)| *process == std::process::id() && *count > 0));
    }
}

/// Makes `exit` wait for running calls before any handler that is registered so far: the libraries'
/// destructors would pull their state from under them.
pub(crate) fn wait_first_at_exit() {
    // SAFETY: an `extern "C"` function does not unwind.
    unsafe { libc::atexit(wait_for_calls) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = watch_exit;

/// A library registers destructors while it loads, and no handler can be put ahead of those. But `exit` first
/// drops the thread-locals of its caller, which is nearly always the main thread.
extern "C" fn watch_exit() {
    struct WaitOnDrop;
    impl Drop for WaitOnDrop {
        fn drop(&mut self) {
            wait_for_calls();
        }
    }
    thread_local!(static GUARD: WaitOnDrop = const { WaitOnDrop });
    // SAFETY: `gettid` has no precondition.
    if unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id().into() {
        GUARD.with(|_| ());
    }
    wait_first_at_exit();
}

/// Runs `clean_up` at exit, once no call is running.
pub(crate) fn at_exit(clean_up: extern "C" fn()) {
    // SAFETY: an `extern "C"` function does not unwind.
    unsafe { libc::atexit(clean_up) };
    wait_first_at_exit();
}
