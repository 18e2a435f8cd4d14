//! Keeps environment variables from a library. Some change the code, such as `NV_NVVM_VERSION`, which NVRTC reads
//! while it is loaded.

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    panic::{self, AssertUnwindSafe},
    ptr,
    sync::atomic::{AtomicBool, Ordering},
};

use super::imports::{Replacement, replacement};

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

pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    (name == b"getenv").then(|| replacement!(getenv(name: *const c_char) -> *const c_char))
}

unsafe fn getenv(name: *const c_char) -> *const c_char {
    // SAFETY: the library passes a terminated name.
    let (value, name) = unsafe { (libc::getenv(name), CStr::from_ptr(name)) };
    if value.is_null() || name == c"TMPDIR" {
        return value;
    }
    if is_hidden() {
        return ptr::null();
    }
    WAS_SEEN.fetch_or(name.to_bytes().starts_with(b"NV"), Ordering::Relaxed);
    value
}
