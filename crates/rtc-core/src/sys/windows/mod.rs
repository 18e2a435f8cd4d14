//! Windows, where a library's imports are the entries of its import address table.
//!
//! NVIDIA's DLLs link their C runtime statically, so they import Win32 functions and not `fopen` or `signal`.

mod files;
#[cfg(feature = "engine")]
mod heap;
mod host_state;
mod imports;
mod library;

pub(super) use files::{OpenFiles, identity};
pub(crate) use library::SharedLibrary;

/// A call needs no preparation: each DLL has a locale of its own, which the host cannot change.
pub(super) struct CallScope;

impl CallScope {
    pub(super) fn enter() -> Self {
        Self
    }
}

/// Runs `clean_up` when the program returns from `main`.
pub(crate) fn at_exit(clean_up: extern "C" fn()) {
    // SAFETY: an `extern "C"` function does not unwind.
    unsafe { libc::atexit(clean_up) };
}

/// Nothing has to wait: Windows ends all other threads before it runs a library's destructors.
pub(crate) fn wait_first_at_exit() {}
