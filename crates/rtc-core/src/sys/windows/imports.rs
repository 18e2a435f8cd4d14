//! Rewrites entries of one loaded library's import address table.

use std::{
    ffi::{CStr, c_char},
    io,
    sync::atomic::{AtomicUsize, Ordering},
};

use windows_sys::Win32::System::{
    Diagnostics::Debug::{IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_NT_HEADERS64},
    LibraryLoader::{GetModuleHandleA, GetProcAddress},
    Memory::{PAGE_READWRITE, VirtualProtect},
    SystemServices::{IMAGE_DOS_HEADER, IMAGE_IMPORT_DESCRIPTOR, IMAGE_ORDINAL_FLAG64},
};

use crate::sys::replacement::Replacement;

/// Replaces each import for which `replacement` gives something.
///
/// # Safety
/// A 64-bit library must be mapped at `base` for good, and each replacement must be able to stand for the
/// function of its name.
pub(super) unsafe fn redirect(base: usize, replacement: fn(&[u8]) -> Option<Replacement>) -> io::Result<()> {
    let at = |offset: u32| base + offset as usize;
    // SAFETY: the loader has followed the same headers and tables. Each table ends with an entry of zeros.
    unsafe {
        let headers = at((*(base as *const IMAGE_DOS_HEADER)).e_lfanew as u32) as *const IMAGE_NT_HEADERS64;
        let directory = (*headers).OptionalHeader.DataDirectory[usize::from(IMAGE_DIRECTORY_ENTRY_IMPORT)];
        let descriptors = at(directory.VirtualAddress) as *const IMAGE_IMPORT_DESCRIPTOR;
        let count = directory.Size as usize / size_of::<IMAGE_IMPORT_DESCRIPTOR>();
        for needed in (0..count).map(|index| descriptors.add(index).read_unaligned()) {
            if needed.Name == 0 {
                break;
            }
            let module = GetModuleHandleA(at(needed.Name) as *const u8);
            let names = at(needed.Anonymous.OriginalFirstThunk) as *const u64;
            let imports = (0..).map(|index| (index, names.add(index).read_unaligned()));
            for (index, import) in imports.take_while(|(_, import)| *import != 0) {
                if import & IMAGE_ORDINAL_FLAG64 != 0 {
                    continue;
                }
                // Two bytes of a hint precede the name.
                let name = CStr::from_ptr((at(import as u32) + 2) as *const c_char);
                let Some(Replacement { address, other_copy }) = replacement(name.to_bytes()) else {
                    continue;
                };
                let entry = AtomicUsize::from_ptr((at(needed.FirstThunk) as *mut usize).add(index));
                let present = entry.load(Ordering::Acquire);
                let original = GetProcAddress(module, name.as_ptr().cast()).map_or(0, |found| found as usize);
                if let Some(other) = other_copy.filter(|_| present != original && present != address as usize)
                {
                    other.set(present);
                }
                store(entry, address as usize)?;
            }
        }
    }
    Ok(())
}

fn store(entry: &AtomicUsize, address: usize) -> io::Result<()> {
    let protect = |protection| {
        let mut before = 0;
        // SAFETY: the page holds only data, and stays readable.
        let failed = unsafe { VirtualProtect(entry.as_ptr().cast(), 8, protection, &mut before) } == 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(before) }
    };
    let before = protect(PAGE_READWRITE)?;
    entry.store(address, Ordering::Release);
    protect(before).map(drop)
}
