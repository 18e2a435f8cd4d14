//! Replacements for `memcpy` and `strlen` in NVRTC, which has no API for two things that the engine needs.
//!
//! - Watching `memcpy` finds NVRTC's copy of the source.
//! - NVRTC measures the finished PTX with `strlen` before it hands it to its assembler and to the caller.
//!   Watching `strlen` lets the PTX be shortened at that moment.
//!
//! Both hold for CUDA 11.8 to 13.5. On a release that works otherwise the hooks have no effect, which
//! their callers can tell. Outside a compile of ours, both functions do exactly what libc's do.

use std::{
    ffi::{c_char, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr, slice,
};

use crate::{
    hooks::PTX_BANNER,
    sys::{
        replacement::{Replacement, replacement},
        thread::{SourceCopy, with_call},
    },
};

/// Shorter texts are ignored, which keeps millions of small calls cheap.
const SHORTEST_WATCHED: usize = 512;

pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    Some(match name {
        b"memcpy" => replacement!(memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void),
        b"strlen" => replacement!(strlen(text: *const c_char) -> usize),
        _ => return None,
    })
}

unsafe extern "C" fn memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void {
    // SAFETY: these are the library's own arguments. It imports the old `memcpy`, whose buffers may overlap.
    unsafe {
        if size >= SHORTEST_WATCHED {
            note_copy_of_source(slice::from_raw_parts(from.cast(), size), to.cast());
        }
        libc::memmove(to, from, size)
    }
}

// This and `shorten_ptx` are kept out of line, so that short calls do not pay for their stack frames.
#[cold]
#[inline(never)]
fn note_copy_of_source(copied: &[u8], to: *mut u8) {
    with_call(|call| {
        let SourceCopy::Awaited { source, blocks } = &mut *call.source.borrow_mut() else { return };
        // SAFETY: the source is borrowed while it is awaited.
        if unsafe { **source == *copied } {
            // The first copy is a temporary, and the last is the one that NVRTC keeps.
            *blocks = vec![ptr::slice_from_raw_parts_mut(to, copied.len())];
        }
    });
}

unsafe extern "C" fn strlen(text: *const c_char) -> usize {
    // SAFETY: this is the library's own argument, and `strlen` measures it.
    unsafe {
        let length = libc::strlen(text);
        if length < SHORTEST_WATCHED { length } else { shorten_ptx(text, length) }
    }
}

/// Shortens a text in place if it is NVRTC's PTX, and gives its length after that.
///
/// # Safety
/// `text` must be a string of NVRTC's that has this length.
#[cold]
#[inline(never)]
unsafe fn shorten_ptx(text: *const c_char, length: usize) -> usize {
    // SAFETY: by the contract above.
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
