//! Locks between processes.

use std::{fs::File, io, os::fd::AsRawFd, path::Path};

use crate::sys::Locking;

/// An exclusive lock on a few bytes of a file. One file thus serves any number of keys, and the kernel
/// releases the lock when its holder dies.
pub(crate) struct RangeLock {
    file: File,
    start: i64,
}

impl RangeLock {
    /// On a file system without locks, every try succeeds.
    pub(crate) fn try_take(path: &Path, offset: u64) -> io::Result<Locking> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let lock = Self { file, start: (offset >> 2) as i64 };
        match lock.call(libc::F_OFD_SETLK, libc::F_WRLCK, lock.start, 1).map_err(|error| error.raw_os_error())
        {
            Err(Some(libc::EAGAIN | libc::EACCES)) => {
                let holder = lock.call(libc::F_OFD_GETLK, libc::F_WRLCK, lock.start, 1)?;
                Ok(Locking::Held { heartbeat: holder.l_len as u8 })
            }
            _ => Ok(Locking::Taken(lock)),
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Shows waiting processes that the holder is at work, by changing the length of the locked range, which they can read.
    pub(crate) fn show_heartbeat(&self, heartbeat: u8) {
        let length = i64::from(heartbeat.max(1));
        let _ = self.call(libc::F_OFD_SETLK, libc::F_WRLCK, self.start, length);
        let _ = self.call(libc::F_OFD_SETLK, libc::F_UNLCK, self.start + length, 0);
    }

    fn call(&self, command: i32, kind: i32, start: i64, length: i64) -> io::Result<libc::flock> {
        let mut range = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: start,
            l_len: length,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and these commands read or write one `flock`.
        let failed = unsafe { libc::fcntl(self.file.as_raw_fd(), command, &mut range) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(range) }
    }
}

impl Drop for RangeLock {
    /// Closing the file would not release the lock if the host has forked meanwhile, because its child shares the descriptor.
    fn drop(&mut self) {
        let _ = self.call(libc::F_OFD_SETLK, libc::F_UNLCK, 0, 0);
    }
}
