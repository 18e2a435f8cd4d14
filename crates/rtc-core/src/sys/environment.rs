//! Keeps environment variables from a library. Some change the code, such as `NV_NVVM_VERSION`, which NVRTC reads
//! while it is loaded.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicBool, Ordering},
};

thread_local! {
    static IS_HIDDEN: Cell<bool> = const { Cell::new(false) };
}

static WAS_SEEN: AtomicBool = AtomicBool::new(false);

/// Runs `work`, during which the libraries see no variable on this thread if `is_hidden`.
pub(crate) fn with_hidden<T>(is_hidden: bool, work: impl FnOnce() -> T) -> T {
    let before = IS_HIDDEN.replace(is_hidden);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_HIDDEN.set(before);
    result.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

pub(crate) fn is_hidden() -> bool {
    IS_HIDDEN.get()
}

/// Whether a library has read one of NVIDIA's variables at another time, and so may remember it.
pub(crate) fn was_seen() -> bool {
    WAS_SEEN.load(Ordering::Relaxed)
}

pub(super) fn note_seen() {
    WAS_SEEN.store(true, Ordering::Relaxed);
}
