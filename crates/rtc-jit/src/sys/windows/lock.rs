//! Locks between processes.

use std::{fs::File, io, os::windows::io::AsRawHandle, path::Path};

use windows_sys::Win32::{
    Foundation::ERROR_LOCK_VIOLATION,
    Storage::FileSystem::{LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile},
    System::IO::OVERLAPPED,
};

use super::check;
use crate::sys::Locking;

/// A locked byte cannot be read by others, so all locks lie beyond any content.
const FIRST_BYTE: u64 = 1 << 40;

/// An exclusive lock on a byte of a file. One file thus serves any number of keys, and the system releases the
/// lock when its holder dies.
pub(crate) struct RangeLock {
    file: File,
    byte: u64,
}

impl RangeLock {
    /// On a file system without locks, every try succeeds.
    pub(crate) fn try_take(path: &Path, offset: u64) -> io::Result<Locking> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let lock = Self { file, byte: FIRST_BYTE + ((offset >> 2) % (1 << 60)) * 2 };
        if lock.try_lock(lock.byte, LOCKFILE_EXCLUSIVE_LOCK) {
            return Ok(Locking::Taken(lock));
        }
        Ok(Locking::Held { heartbeat: lock.try_lock(lock.byte + 1, 0).into() })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Shows those who wait that the holder is at work. They see the next byte locked at every other heartbeat.
    pub(crate) fn show_heartbeat(&self, heartbeat: u8) {
        if heartbeat.is_multiple_of(2) {
            self.try_lock(self.byte + 1, LOCKFILE_EXCLUSIVE_LOCK);
        } else {
            self.unlock(self.byte + 1);
        }
    }

    /// False only if another holds the byte.
    fn try_lock(&self, byte: u64, kind: u32) -> bool {
        let mut place = OVERLAPPED::default();
        place.Anonymous.Anonymous.Offset = byte as u32;
        place.Anonymous.Anonymous.OffsetHigh = (byte >> 32) as u32;
        // SAFETY: the handle is open and synchronous, so the structure is not used after the call.
        let locked = check(unsafe {
            LockFileEx(self.file.as_raw_handle(), kind | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &mut place)
        });
        !locked.is_err_and(|error| error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32))
    }

    fn unlock(&self, byte: u64) {
        // SAFETY: the handle is open. It fails harmlessly for a byte that this handle has not locked.
        unsafe { UnlockFile(self.file.as_raw_handle(), byte as u32, (byte >> 32) as u32, 1, 0) };
    }
}

impl Drop for RangeLock {
    /// Closing the file would release the locks too, but only when the system gets round to it.
    fn drop(&mut self) {
        self.unlock(self.byte + 1);
        self.unlock(self.byte);
    }
}
