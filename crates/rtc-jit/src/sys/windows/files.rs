//! Paths and file stamps.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    os::windows::{ffi::OsStringExt, fs::OpenOptionsExt, io::AsRawHandle},
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use rtc_core::with_slashes;
use windows_sys::Win32::{
    Foundation::{ERROR_DIRECTORY, ERROR_FILENAME_EXCED_RANGE, ERROR_INVALID_NAME},
    Storage::FileSystem::*,
};

use super::check;
use crate::sys::{
    path_bytes,
    stamp::{Kind, Stamp, Status},
};

/// Bytes that are not UTF-8 give the empty path, which names no file.
pub(crate) fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(str::from_utf8(bytes).unwrap_or_default())
}

/// Where a path starts, without a final slash, and the rest of it. Both have `/` between their parts.
pub(crate) fn split_path(path: &[u8], working_dir: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let text = |bytes| with_slashes(String::from_utf8_lossy(bytes).into_owned());
    // `C:` or `//server/share`.
    let drive_length = |path: &str| match Path::new(path).components().next() {
        Some(Component::Prefix(drive)) => drive.as_os_str().len(),
        _ => 0,
    };
    let path = text(path);
    let working_dir = text(working_dir);
    let working_drive = &working_dir[..drive_length(&working_dir)];
    let (drive, rest) = path.split_at(drive_length(&path));
    let drive = if drive.is_empty() { working_drive } else { drive };
    match rest.strip_prefix('/') {
        Some(rest) => (drive.into(), rest.into()),
        None if drive.eq_ignore_ascii_case(working_drive) => {
            (working_dir.trim_end_matches('/').into(), rest.into())
        }
        None => (drive.into(), rest.into()),
    }
}

pub(in crate::sys) fn status(path: &Path, follows_links: bool) -> Status {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | if follows_links { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
    let is_absent = |error: &io::Error| {
        let code = error.raw_os_error().unwrap_or(0) as u32;
        error.kind() == io::ErrorKind::NotFound
            || matches!(code, ERROR_DIRECTORY | ERROR_INVALID_NAME | ERROR_FILENAME_EXCED_RANGE)
    };
    match File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path) {
        Ok(file) => status_of_open(&file),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

pub(in crate::sys) fn status_of_open(file: &File) -> Status {
    let handle = file.as_raw_handle();
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    let mut times = FILE_BASIC_INFO::default();
    // SAFETY: the handle is open, and each structure is the one that its call writes.
    unsafe {
        // A device such as `NUL` or `CON` is in every folder.
        if GetFileType(handle) != FILE_TYPE_DISK {
            return Ok(None);
        }
        check(GetFileInformationByHandle(handle, &mut about))?;
        let size = size_of_val(&times) as u32;
        check(GetFileInformationByHandleEx(handle, FileBasicInfo, (&raw mut times).cast(), size))?;
    }
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let stamp = Stamp {
        identity: (about.dwVolumeSerialNumber.into(), join(about.nFileIndexHigh, about.nFileIndexLow)),
        size: join(about.nFileSizeHigh, about.nFileSizeLow),
        modified: unix_time(times.LastWriteTime),
        changed: unix_time(times.ChangeTime),
    };
    // A file that a cloud drive or deduplication keeps is a reparse point too, but no link.
    let kind = if about.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT != 0 && file.metadata()?.is_symlink()
    {
        Kind::Link
    } else if about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY != 0 {
        Kind::Other
    } else {
        Kind::Regular
    };
    Ok(Some((stamp, kind)))
}

/// From tenths of a microsecond since 1601.
fn unix_time(ticks: i64) -> (i64, u32) {
    const PER_SECOND: i64 = 10_000_000;
    (ticks.div_euclid(PER_SECOND) - 11_644_473_600, ticks.rem_euclid(PER_SECOND) as u32 * 100)
}

/// No program is taken at its stamp, because only nvcc's results depend on programs.
pub(crate) fn is_program(_: &Path) -> bool {
    false
}

/// A folder whose files are asked about.
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// The folder from which absolute paths start: none, because each begins with its drive.
    pub(crate) const TOP: &str = "";

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(path.to_owned()))
    }

    fn full_path(&self, path: &[u8]) -> PathBuf {
        path_from_bytes(&[path_bytes(&self.0), path].concat()).to_owned()
    }

    /// `None` if there is no regular file at `path`.
    pub(crate) fn stamp(&self, path: &[u8]) -> io::Result<Option<Stamp>> {
        Stamp::of(&self.full_path(path))
    }

    /// Whether it is certain that nothing at all is at `path`.
    pub(crate) fn lacks(&self, path: &[u8]) -> bool {
        matches!(status(&self.full_path(path), true), Ok(None))
    }
}

/// Opens for reading. Others can still write, rename and delete the file.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// The path of an open file, without links, in the form that `canonicalize` gives.
pub(crate) fn real_path(file: &File) -> io::Result<PathBuf> {
    let mut name = vec![0; 1 << 15];
    // SAFETY: the handle is open, and the buffer has that length.
    let length =
        unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), name.as_mut_ptr(), name.len() as u32, 0) };
    check(length as i32)?;
    Ok(OsString::from_wide(name.get(..length as usize).ok_or(io::ErrorKind::InvalidFilename)?).into())
}

/// Creates a folder and its parents. One in the user's profile is private as it is.
pub(crate) fn create_dir(path: &Path, _private: bool) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Sets the time of a file that is open for reading to now.
pub(crate) fn touch(_file: &File, path: &Path) -> io::Result<()> {
    File::options().access_mode(FILE_WRITE_ATTRIBUTES).open(path)?.set_modified(SystemTime::now())
}
