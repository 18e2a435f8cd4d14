//! Runs a function after a library has been relocated and before its constructors.
//!
//! Those constructors register destructors. If another thread calls `exit` meanwhile, the destructors run
//! while the constructors still do, and the process crashes. To make them wait, the library's `__cxa_atexit`
//! must be redirected before it runs any code, and `dlopen` offers no such moment. So the library is loaded as
//! the dependency of a tiny library that is made here, and that asks to be initialised first.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::FromRawFd,
    path::Path,
};

use libloading::os::unix::Library;
use object::elf;

/// Loads `library` for as long as the result lives. `before` runs ahead of its constructors.
///
/// # Safety
/// The library's constructors must be sound.
pub(super) unsafe fn load(library: &Path, before: extern "C" fn()) -> io::Result<Library> {
    // SAFETY: the name is terminated, and a new descriptor has no other owner.
    let mut file = unsafe {
        match libc::memfd_create(c"rtc-loader".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(&image(library.as_os_str().as_encoded_bytes(), before as usize as u64))?;
    // A debugger would take `/proc/self` for its own.
    let path = format!("/proc/{}/fd/{}", std::process::id(), std::os::fd::AsRawFd::as_raw_fd(&file));
    // SAFETY: by the contract above; the tiny library has no code of its own.
    unsafe { Library::open(Some(path), libc::RTLD_NOW) }.map_err(io::Error::other)
}

/// An ELF library that needs `dependency`, and whose only constructor is at an absolute address.
fn image(dependency: &[u8], constructor: u64) -> Vec<u8> {
    const HEADER_SIZE: u16 = 64;
    const SEGMENT_SIZE: u16 = 56;
    const DYNAMIC: u64 = 256;
    const CONSTRUCTORS: u64 = 512;
    // A table of no symbols, and its hash table of no buckets, are all zeros.
    const ZEROS: u64 = 576;
    const STRINGS: u64 = 640;
    let size = STRINGS + dependency.len() as u64 + 1;
    let machine = if cfg!(target_arch = "aarch64") { elf::EM_AARCH64 } else { elf::EM_X86_64 };

    let mut image = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    image.extend([elf::ET_DYN.0, machine.0, 1, 0].map(u16::to_le_bytes).as_flattened());
    // No entry point, the segments right after this header, and no sections.
    image.extend([0, HEADER_SIZE.into(), 0].map(u64::to_le_bytes).as_flattened());
    image.extend([0, 0, HEADER_SIZE, SEGMENT_SIZE, 3, 0, 0, 0].map(u16::to_le_bytes).as_flattened());
    // Without the last segment, the loader would make every stack executable.
    let segments = [
        (libc::PT_LOAD, 0, size, 1 << 16),
        (libc::PT_DYNAMIC, DYNAMIC, CONSTRUCTORS - DYNAMIC, 8),
        (libc::PT_GNU_STACK, 0, 0, 8),
    ];
    for (kind, start, length, alignment) in segments {
        image.extend([kind, libc::PF_R | libc::PF_W].map(u32::to_le_bytes).as_flattened());
        image.extend([start, start, start, length, length, alignment].map(u64::to_le_bytes).as_flattened());
    }
    image.resize(DYNAMIC as usize, 0);
    for (tag, value) in [
        (elf::DT_NEEDED, 0),
        (elf::DT_STRTAB, STRINGS),
        (elf::DT_STRSZ, size - STRINGS),
        (elf::DT_SYMTAB, ZEROS),
        (elf::DT_HASH, ZEROS),
        (elf::DT_INIT_ARRAY, CONSTRUCTORS),
        (elf::DT_INIT_ARRAYSZ, 8),
        (elf::DT_FLAGS_1, elf::DF_1_INITFIRST.0),
    ] {
        image.extend([tag.0 as u64, value].map(u64::to_le_bytes).as_flattened());
    }
    image.resize(CONSTRUCTORS as usize, 0);
    image.extend(constructor.to_le_bytes());
    image.resize(STRINGS as usize, 0);
    image.extend(dependency.iter().chain(&[0]));
    image
}
