//! Replacements for NVRTC's allocator, which list the blocks that may hold its copy of the source.

use std::{ffi::c_void, ptr};

use windows_sys::Win32::{
    Foundation::HANDLE,
    System::Memory::{HeapAlloc, HeapFree, HeapReAlloc},
};

use crate::sys::{
    replacement::{Replacement, replacement},
    thread::{SourceCopy, with_call},
};

pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    Some(match name {
        b"HeapAlloc" => replacement!(allocate(heap: HANDLE, flags: u32, size: usize) -> *mut c_void),
        b"HeapReAlloc" => {
            replacement!(resize(heap: HANDLE, flags: u32, block: *const c_void, size: usize) -> *mut c_void)
        }
        b"HeapFree" => replacement!(free(heap: HANDLE, flags: u32, block: *const c_void) -> i32),
        _ => return None,
    })
}

/// Notes that a block has gone and that another, of `size` bytes, has come. Either can be null.
fn note(gone: *const c_void, new: *mut c_void, size: usize) {
    with_call(|call| {
        if let SourceCopy::Awaited { source, blocks } = &mut *call.source.borrow_mut() {
            blocks.retain(|block| !ptr::addr_eq(*block, gone));
            if !new.is_null() && size >= source.len() {
                blocks.push(ptr::slice_from_raw_parts_mut(new.cast(), size));
            }
        }
    });
}

unsafe fn allocate(heap: HANDLE, flags: u32, size: usize) -> *mut c_void {
    // SAFETY: these are the library's own arguments.
    let block = unsafe { HeapAlloc(heap, flags, size) };
    note(ptr::null(), block, size);
    block
}

unsafe fn resize(heap: HANDLE, flags: u32, block: *const c_void, size: usize) -> *mut c_void {
    // SAFETY: these are the library's own arguments.
    let resized = unsafe { HeapReAlloc(heap, flags, block, size) };
    note(block, resized, size);
    resized
}

unsafe fn free(heap: HANDLE, flags: u32, block: *const c_void) -> i32 {
    note(block, ptr::null_mut(), 0);
    // SAFETY: these are the library's own arguments.
    unsafe { HeapFree(heap, flags, block) }
}
