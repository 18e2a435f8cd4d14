//! Replacements for the two libc functions through which NVRTC's preprocessor sees files.

use std::{
    ffi::{CStr, CString, OsStr, c_char, c_int},
    fs::File,
    io,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::MetadataExt,
    },
    path::{Path, PathBuf},
    ptr,
};

use crate::{
    hooks::{Access, Lookup},
    sys::{
        replacement::{Replacement, replacement},
        thread::with_call,
    },
};

/// The contents of the streams in memory, which must last as long as the call.
pub(in crate::sys) type OpenFiles = Vec<std::sync::Arc<[u8]>>;

const LOCKED_BY_CALLER: c_int = 2;

unsafe extern "C" {
    fn __fsetlocking(stream: *mut libc::FILE, kind: c_int) -> c_int;
}

/// What tells an open file from all others: its device and inode.
pub(in crate::sys) fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|file| (file.dev(), file.ino()))
}

pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    Some(match name {
        b"stat" | b"stat64" => replacement!(stat(path: *const c_char, status: *mut libc::stat) -> c_int),
        b"__xstat" | b"__xstat64" => {
            replacement!(
                versioned_stat(version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int
            )
        }
        b"fopen" | b"fopen64" => {
            replacement!(fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE)
        }
        _ => return None,
    })
}

/// The answer of this call's file hook, if it has one.
///
/// # Safety
/// `path` must be null or terminated.
unsafe fn lookup(path: *const c_char, access: Access) -> Option<Lookup> {
    if path.is_null() {
        return None;
    }
    // SAFETY: by the contract above.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    with_call(|call| call.look_up(path, access))?
}

/// A path with a NUL becomes the empty one, which names no file either.
fn c_path(path: PathBuf) -> CString {
    CString::new(path.into_os_string().into_vec()).unwrap_or_default()
}

fn not_found<T>(failure: T) -> T {
    // SAFETY: each thread has its own `errno`.
    unsafe { *libc::__errno_location() = libc::ENOENT };
    failure
}

unsafe extern "C" fn stat(path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the caller passes a terminated path and room for a `stat`, which is plain data.
    unsafe {
        let (size, identity) = match lookup(path, Access::Status) {
            None => return libc::stat(path, status),
            Some(Lookup::Disk(path)) => return libc::stat(c_path(path).as_ptr(), status),
            Some(Lookup::Missing) => return not_found(-1),
            Some(Lookup::Memory { bytes, identity }) => (bytes.len(), identity),
            Some(Lookup::Present { size, identity }) => (size, identity),
        };
        let mut file: libc::stat = std::mem::zeroed();
        (file.st_dev, file.st_ino) = identity;
        file.st_mode = libc::S_IFREG | 0o444;
        file.st_nlink = 1;
        file.st_size = size as i64;
        status.write(file);
        0
    }
}

/// What `stat` compiled to before glibc 2.33. On 64-bit systems there is only one version.
unsafe extern "C" fn versioned_stat(_version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: these are the library's own arguments.
    unsafe { stat(path, status) }
}

unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: the caller passes terminated strings. A memory stream is only read, and the call keeps its bytes.
    unsafe {
        let access = if matches!(CStr::from_ptr(mode).to_bytes(), b"r" | b"rb") {
            Access::Read
        } else {
            Access::Write
        };
        match lookup(path, access) {
            None => libc::fopen(path, mode),
            Some(Lookup::Disk(path)) => libc::fopen(c_path(path).as_ptr(), mode),
            Some(Lookup::Memory { bytes, .. }) if access == Access::Read => {
                let stream = libc::fmemopen(bytes.as_ptr().cast_mut().cast(), bytes.len(), mode);
                // NVRTC reads with `getc`, and locking the stream for each byte would be 3% of a compile.
                if !stream.is_null() {
                    __fsetlocking(stream, LOCKED_BY_CALLER);
                }
                with_call(|call| call.open_files.borrow_mut().push(bytes));
                stream
            }
            Some(_) => not_found(ptr::null_mut()),
        }
    }
}
