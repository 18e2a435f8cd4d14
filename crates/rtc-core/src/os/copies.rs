//! Replacements for `memcpy` and `strlen` in NVRTC, which has no API for two things that the engine needs.
//!
//! - NVRTC copies the source when a program is made, and reads that copy line by line during the compile.
//!   Watching `memcpy` finds the copy, so that the part not yet read can be replaced.
//! - NVRTC measures the finished PTX with `strlen` before it hands it to its assembler and to the caller.
//!   Watching `strlen` lets the PTX be shortened at that moment.
//!
//! Both hold for CUDA 11.8 to 13.5. On a release that works otherwise the hooks have no effect, which
//! their callers can tell. Outside a compile of ours, both functions do exactly what libc's do.

use std::{
    ffi::{c_char, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    slice,
};

use super::{
    imports::{Replacement, replacement},
    thread::with_call,
};
use crate::hooks::PTX_BANNER;

/// Shorter texts are ignored, which keeps millions of small calls cheap.
const SHORTEST_WATCHED: usize = 512;

/// Where NVRTC keeps the source of the program that this thread compiles.
#[derive(Clone, Copy, Default)]
pub(super) enum SourceCopy {
    #[default]
    Unknown,
    /// The program is being made from this source.
    Awaited {
        source: *const [u8],
        latest: Option<*mut u8>,
    },
    Found {
        start: *mut u8,
        length: usize,
    },
}

pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    Some(match name {
        b"memcpy" => replacement!(memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void),
        b"strlen" => replacement!(strlen(text: *const c_char) -> usize),
        _ => return None,
    })
}

/// Runs `create`, which must make an NVRTC program from `source`, and notes where NVRTC keeps its copy.
///
/// # Safety
/// No file hook may run in this call after the program has been destroyed.
pub(crate) unsafe fn find_source_copy<T>(source: &[u8], create: impl FnOnce() -> T) -> T {
    with_call(|call| call.source.set(SourceCopy::Awaited { source, latest: None }));
    let created = create();
    with_call(|call| {
        let found = match call.source.get() {
            SourceCopy::Awaited { source, latest: Some(start) } => {
                SourceCopy::Found { start, length: source.len() }
            }
            _ => SourceCopy::Unknown,
        };
        call.source.set(found);
    });
    created
}

/// Replaces the end of NVRTC's copy of the source, if it is `old` and `new` is as long.
pub(crate) fn replace_source_end(old: &[u8], new: &[u8]) -> bool {
    let Some(SourceCopy::Found { start, length }) = with_call(|call| call.source.get()) else { return false };
    // SAFETY: the program that owns the copy lives, and only this thread, now in a hook, reads it.
    let source = unsafe { slice::from_raw_parts_mut(start, length) };
    let is_replaceable = old.len() == new.len() && source.ends_with(old);
    if is_replaceable {
        source[length - new.len()..].copy_from_slice(new);
    }
    is_replaceable
}

unsafe extern "C" fn memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void {
    if size >= SHORTEST_WATCHED {
        with_call(|call| {
            let SourceCopy::Awaited { source, .. } = call.source.get() else { return };
            // SAFETY: the source is borrowed while it is awaited, and the library passes `size` readable bytes.
            if unsafe { *source == *slice::from_raw_parts(from.cast::<u8>(), size) } {
                // The first copy is a temporary, and the last is the one that NVRTC keeps.
                call.source.set(SourceCopy::Awaited { source, latest: Some(to.cast()) });
            }
        });
    }
    // SAFETY: these are the library's own arguments. It imports the old `memcpy`, whose buffers may overlap.
    unsafe { libc::memmove(to, from, size) }
}

unsafe extern "C" fn strlen(text: *const c_char) -> usize {
    // SAFETY: this is the library's own argument.
    let length = unsafe { libc::strlen(text) };
    if length < SHORTEST_WATCHED {
        return length;
    }
    // SAFETY: `strlen` has just read these bytes.
    let bytes = unsafe { slice::from_raw_parts(text.cast::<u8>(), length) };
    if !bytes.starts_with(PTX_BANNER.as_bytes()) {
        return length;
    }
    let shorten = with_call(|call| {
        let shorten = call.shorten_ptx.take()?;
        catch_unwind(AssertUnwindSafe(|| shorten(bytes))).ok()?
    });
    let Some(shorter) = shorten.flatten().filter(|shorter| shorter.len() < length) else { return length };
    // SAFETY: text with this banner is NVRTC's own heap buffer, which has room for the shorter text.
    unsafe {
        text.cast_mut().copy_from(shorter.as_ptr().cast(), shorter.len());
        text.cast_mut().add(shorter.len()).write(0);
    }
    shorter.len()
}
