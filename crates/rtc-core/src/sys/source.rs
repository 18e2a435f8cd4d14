//! Finds and edits NVRTC's own copy of a source, for the engine's paused compilers.
//!
//! NVRTC copies the source when a program is made, and reads that copy line by line during the compile. Each
//! system has its way to notice the memory that may hold the copy, so that the part not yet read can be
//! replaced. On a release that works otherwise nothing is found, which the engine can tell.

use std::{ptr, slice};

use super::thread::{SourceCopy, with_call};

/// Runs `create`, which must make an NVRTC program from `source`, and notes where NVRTC keeps its copy.
///
/// # Safety
/// No file hook may run in this call after the program has been destroyed.
pub(crate) unsafe fn find_source_copy<T>(source: &[u8], create: impl FnOnce() -> T) -> T {
    with_call(|call| call.source.replace(SourceCopy::Awaited { source, blocks: Vec::new() }));
    let created = create();
    with_call(|call| {
        let SourceCopy::Awaited { blocks, .. } = call.source.take() else { return };
        let copy_in = |block: *mut [u8]| {
            // The copy follows a small header at most.
            let offsets = 0..=block.len().checked_sub(source.len())?.min(64);
            // SAFETY: only blocks that are still allocated are listed, and each range lies inside one.
            unsafe {
                let mut starts = offsets.step_by(8).map(|offset| block.cast::<u8>().add(offset));
                starts.find(|start| slice::from_raw_parts(*start, source.len()) == source)
            }
        };
        if let Some(start) = blocks.into_iter().rev().find_map(copy_in) {
            call.source.replace(SourceCopy::Found(ptr::slice_from_raw_parts_mut(start, source.len())));
        }
    });
    created
}

/// Replaces the end of NVRTC's copy of the source, if it is `old` and `new` is as long.
pub(crate) fn replace_source_end(old: &[u8], new: &[u8]) -> bool {
    let replace = |copy: &SourceCopy| {
        let SourceCopy::Found(source) = *copy else { return false };
        // SAFETY: the program that owns the copy lives, and only this thread, now in a hook, reads it.
        let source = unsafe { &mut *source };
        let is_replaceable = old.len() == new.len() && source.ends_with(old);
        if is_replaceable {
            let start = source.len() - new.len();
            source[start..].copy_from_slice(new);
        }
        is_replaceable
    };
    with_call(|call| replace(&call.source.borrow())).unwrap_or(false)
}
