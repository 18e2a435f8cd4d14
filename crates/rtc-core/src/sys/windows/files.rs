//! Replacements for the Win32 functions through which NVRTC's preprocessor sees files.
//!
//! A file in memory gets the handle of a new event, so that no real file can have the same one. The functions
//! that take a handle answer for it from [`OpenFiles`].

use std::{
    collections::HashMap,
    ffi::{CStr, OsString},
    fs::File,
    io, mem,
    os::windows::{
        ffi::{OsStrExt, OsStringExt},
        io::AsRawHandle,
    },
    path::{Path, PathBuf},
    ptr, slice,
    sync::Arc,
};

use windows_sys::Win32::{
    Foundation::{
        CloseHandle, ERROR_FILE_NOT_FOUND, GENERIC_READ, GENERIC_WRITE, HANDLE, INVALID_HANDLE_VALUE,
        SetLastError,
    },
    Security::SECURITY_ATTRIBUTES as Security,
    Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION as Information, CreateFileA, CreateFileW, FILE_ATTRIBUTE_READONLY,
        FILE_BEGIN, FILE_CURRENT, FILE_TYPE_DISK, GetFileInformationByHandle, GetFileSizeEx, GetFileType,
        ReadFile, SetFilePointerEx,
    },
    System::{IO::OVERLAPPED, Threading::CreateEventW},
};

use crate::{
    hooks::{Access, Lookup},
    sys::{
        replacement::{Replacement, replacement},
        thread::{is_shielded, with_call},
    },
};

/// The files in memory that a call has open, by handle.
pub(in crate::sys) type OpenFiles = HashMap<HANDLE, MemoryFile>;

pub(in crate::sys) struct MemoryFile {
    size: usize,
    /// Empty if the file was opened only for its status.
    bytes: Arc<[u8]>,
    identity: (u64, u64),
    position: usize,
}

/// What tells an open file from all others: its volume and its index there.
pub(in crate::sys) fn identity(file: &File) -> io::Result<(u64, u64)> {
    let mut found = Information::default();
    // SAFETY: the handle is open, and one structure is written.
    if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let index = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    Ok((found.dwVolumeSerialNumber.into(), index))
}

#[rustfmt::skip]
pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    Some(match name {
        b"CreateFileW" => replacement!(create_wide(
            path: *const u16, rights: u32, sharing: u32, security: *const Security, disposition: u32, flags: u32,
            template: HANDLE
        ) -> HANDLE),
        b"CreateFileA" => replacement!(create_narrow(
            path: *const u8, rights: u32, sharing: u32, security: *const Security, disposition: u32, flags: u32,
            template: HANDLE
        ) -> HANDLE),
        b"ReadFile" => replacement!(
            read(file: HANDLE, data: *mut u8, room: u32, count: *mut u32, overlapped: *mut OVERLAPPED) -> i32
        ),
        b"SetFilePointerEx" => replacement!(seek(file: HANDLE, distance: i64, found: *mut i64, from: u32) -> i32),
        b"GetFileType" => replacement!(kind(file: HANDLE) -> u32),
        b"GetFileSizeEx" => replacement!(size(file: HANDLE, found: *mut i64) -> i32),
        b"GetFileInformationByHandle" => replacement!(describe(file: HANDLE, found: *mut Information) -> i32),
        b"CloseHandle" => replacement!(close(file: HANDLE) -> i32),
        _ => return None,
    })
}

/// Runs `act` if the handle is that of a file in memory.
fn with_file<T>(handle: HANDLE, act: impl FnOnce(&mut MemoryFile) -> T) -> Option<T> {
    with_call(|call| call.open_files.borrow_mut().get_mut(&handle).map(act))?
}

/// Opens what the call's file hook says is at `path`, or else the file on disk. `on_disk` takes a terminated path.
fn open(path: &Path, rights: u32, on_disk: impl FnOnce(*const u16) -> HANDLE) -> HANDLE {
    let access = if rights & GENERIC_WRITE != 0 {
        Access::Write
    } else if rights & GENERIC_READ != 0 {
        Access::Read
    } else {
        Access::Status
    };
    let answer = with_call(|call| call.look_up(path, access)).flatten();
    let file = match answer.unwrap_or_else(|| Lookup::Disk(path.to_owned())) {
        Lookup::Disk(path) => {
            return on_disk(Vec::from_iter(path.as_os_str().encode_wide().chain([0])).as_ptr());
        }
        Lookup::Memory { bytes, identity } if access != Access::Write => {
            MemoryFile { size: bytes.len(), bytes, identity, position: 0 }
        }
        Lookup::Present { size, identity } if access == Access::Status => {
            MemoryFile { size, bytes: Arc::default(), identity, position: 0 }
        }
        _ => {
            // SAFETY: each thread has its own error.
            unsafe { SetLastError(ERROR_FILE_NOT_FOUND) };
            return INVALID_HANDLE_VALUE;
        }
    };
    // SAFETY: all arguments are optional.
    let handle = unsafe { CreateEventW(ptr::null(), 0, 0, ptr::null()) };
    if handle.is_null() {
        return INVALID_HANDLE_VALUE;
    }
    with_call(|call| call.open_files.borrow_mut().insert(handle, file));
    handle
}

unsafe fn create_wide(
    path: *const u16,
    rights: u32,
    sharing: u32,
    security: *const Security,
    disposition: u32,
    flags: u32,
    template: HANDLE,
) -> HANDLE {
    // SAFETY: these are the library's own arguments, and each path is terminated.
    unsafe {
        let on_disk = |path| CreateFileW(path, rights, sharing, security, disposition, flags, template);
        if !is_shielded() || path.is_null() {
            return on_disk(path);
        }
        let path = slice::from_raw_parts(path, libc::wcslen(path));
        open(&PathBuf::from(OsString::from_wide(path)), rights, on_disk)
    }
}

unsafe fn create_narrow(
    path: *const u8,
    rights: u32,
    sharing: u32,
    security: *const Security,
    disposition: u32,
    flags: u32,
    template: HANDLE,
) -> HANDLE {
    // SAFETY: these are the library's own arguments, and each path is terminated.
    unsafe {
        if !is_shielded() || path.is_null() {
            return CreateFileA(path, rights, sharing, security, disposition, flags, template);
        }
        let on_disk = |path| CreateFileW(path, rights, sharing, security, disposition, flags, template);
        open(Path::new(&*CStr::from_ptr(path.cast()).to_string_lossy()), rights, on_disk)
    }
}

unsafe fn read(file: HANDLE, data: *mut u8, room: u32, count: *mut u32, overlapped: *mut OVERLAPPED) -> i32 {
    // SAFETY: these are the library's own arguments, which give `room` writable bytes and a place for the count.
    unsafe {
        let from_memory = with_file(file, |file| {
            let rest = file.bytes.get(file.position..).unwrap_or_default();
            let length = rest.len().min(room as usize);
            data.copy_from(rest.as_ptr(), length);
            file.position += length;
            count.write(length as u32);
        });
        from_memory.map_or_else(|| ReadFile(file, data, room, count, overlapped), |()| 1)
    }
}

unsafe fn seek(file: HANDLE, distance: i64, found: *mut i64, from: u32) -> i32 {
    // SAFETY: these are the library's own arguments, and `found` is null or writable.
    unsafe {
        let in_memory = with_file(file, |file| {
            let start = match from {
                FILE_BEGIN => 0,
                FILE_CURRENT => file.position,
                _ => file.size,
            };
            let Some(position) = start.checked_add_signed(distance as isize) else { return 0 };
            file.position = position;
            if let Some(found) = found.as_mut() {
                *found = position as i64;
            }
            1
        });
        in_memory.unwrap_or_else(|| SetFilePointerEx(file, distance, found, from))
    }
}

unsafe fn kind(file: HANDLE) -> u32 {
    // SAFETY: this is the library's own argument.
    with_file(file, |_| FILE_TYPE_DISK).unwrap_or_else(|| unsafe { GetFileType(file) })
}

unsafe fn size(file: HANDLE, found: *mut i64) -> i32 {
    // SAFETY: these are the library's own arguments.
    unsafe {
        let in_memory = with_file(file, |file| found.write(file.size as i64));
        in_memory.map_or_else(|| GetFileSizeEx(file, found), |()| 1)
    }
}

unsafe fn describe(file: HANDLE, found: *mut Information) -> i32 {
    // SAFETY: these are the library's own arguments, and the structure is plain data.
    unsafe {
        let in_memory = with_file(file, |file| {
            let (volume, index) = file.identity;
            found.write(Information {
                dwFileAttributes: FILE_ATTRIBUTE_READONLY,
                dwVolumeSerialNumber: volume as u32,
                nFileIndexHigh: (index >> 32) as u32,
                nFileIndexLow: index as u32,
                nFileSizeLow: file.size as u32,
                nNumberOfLinks: 1,
                ..mem::zeroed()
            });
        });
        in_memory.map_or_else(|| GetFileInformationByHandle(file, found), |()| 1)
    }
}

unsafe fn close(file: HANDLE) -> i32 {
    with_call(|call| call.open_files.borrow_mut().remove(&file));
    // SAFETY: this is the library's own argument.
    unsafe { CloseHandle(file) }
}
