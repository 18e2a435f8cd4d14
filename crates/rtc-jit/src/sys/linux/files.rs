//! File stamps, locks and anonymous files.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Seek},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{DirBuilderExt, FileExt, PermissionsExt},
        },
    },
    path::Path,
    time::{Duration, SystemTime},
};

use rustix::{
    fs::{AtFlags, CWD, FileType, MemfdFlags, Mode, OFlags, StatxFlags},
    io::{Errno, retry_on_intr},
};
use serde::{Deserialize, Serialize};

pub(crate) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// What the kernel changes when a regular file is written. No program can set the change time, but a second
/// write through one shared mapping leaves all of it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// Device and inode.
    pub(crate) identity: (u64, u64),
    pub(crate) size: u64,
    modified: (i64, u32),
    changed: (i64, u32),
}

impl Stamp {
    /// `None` if there is no regular file at `path`. Links are followed.
    pub(crate) fn of(path: &Path) -> io::Result<Option<Self>> {
        Ok(Self::at(CWD, path_bytes(path), AtFlags::empty())?.and_then(if_regular))
    }

    pub(crate) fn of_open(file: &File) -> io::Result<Option<Self>> {
        Ok(Self::at(file.as_fd(), b"", AtFlags::EMPTY_PATH)?.and_then(if_regular))
    }

    /// `None` only if nothing is there. Any other failure leaves that unknown.
    fn at(folder: BorrowedFd<'_>, path: &[u8], flags: AtFlags) -> io::Result<Option<(Self, FileType)>> {
        let found = match retry_on_intr(|| Self::by_statx(folder, path, flags)) {
            // Old kernels lack `statx`, and some sandboxes forbid it.
            Err(Errno::NOSYS | Errno::PERM) => retry_on_intr(|| Self::by_stat(folder, path, flags)),
            found => found,
        };
        unless_absent(found)
    }

    fn by_statx(folder: BorrowedFd<'_>, path: &[u8], flags: AtFlags) -> Result<(Self, FileType), Errno> {
        // A network file system would otherwise answer from what it saw up to a minute ago.
        let file =
            rustix::fs::statx(folder, path, flags | AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS)?;
        let stamp = Self {
            identity: (rustix::fs::makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino),
            size: file.stx_size,
            modified: (file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec),
            changed: (file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec),
        };
        Ok((stamp, FileType::from_raw_mode(file.stx_mode.into())))
    }

    fn by_stat(folder: BorrowedFd<'_>, path: &[u8], flags: AtFlags) -> Result<(Self, FileType), Errno> {
        let file = rustix::fs::statat(folder, path, flags)?;
        let stamp = Self {
            identity: (file.st_dev, file.st_ino),
            size: file.st_size as u64,
            modified: (file.st_mtime, file.st_mtime_nsec as u32),
            changed: (file.st_ctime, file.st_ctime_nsec as u32),
        };
        Ok((stamp, FileType::from_raw_mode(file.st_mode)))
    }

    /// Whether the file may have changed at or after `time`.
    pub(crate) fn has_changed_since(&self, time: SystemTime) -> bool {
        is_since(self.changed, time)
    }

    /// Whether a later change must give another stamp. Within one tick of the file system's clock it need not.
    pub(crate) fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = self.changed.max(self.modified);
        let tick = if self.changed.1 == 0 { Duration::from_secs(3) } else { Duration::from_millis(50) };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        // A file of size 0 may be one of the kernel's, whose content changes by itself.
        self.size > 0 && Duration::new(seconds.try_into().unwrap_or(0), nanoseconds) + tick < now
    }
}

fn if_regular((stamp, kind): (Stamp, FileType)) -> Option<Stamp> {
    kind.is_file().then_some(stamp)
}

fn unless_absent<T>(found: Result<T, Errno>) -> io::Result<Option<T>> {
    match found {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::NAMETOOLONG) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Whether a file is a program. The kernel runs none that is open for writing, and lets none be opened so.
pub(crate) fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    open_regular(path).and_then(|file| file.read_exact_at(&mut start, 0)).is_ok() && start == *b"\x7fELF"
}

fn is_since((seconds, nanoseconds): (i64, u32), time: SystemTime) -> bool {
    // Some file systems keep only whole seconds, or even ones.
    let rounding = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::ZERO };
    SystemTime::UNIX_EPOCH + Duration::new(seconds.try_into().unwrap_or(0), nanoseconds) + rounding >= time
}

/// Whether a link was made at `path`, or a folder renamed to it, at or after `time`.
pub(crate) fn was_moved_since(path: &Path, time: SystemTime) -> bool {
    let Ok(Some((stamp, kind))) = Stamp::at(CWD, path_bytes(path), AtFlags::SYMLINK_NOFOLLOW) else {
        return true;
    };
    // A new file in a folder sets both of the folder's times, and renaming the folder only the one.
    stamp.has_changed_since(time) && (kind.is_symlink() || stamp.changed != stamp.modified)
}

/// An open folder. Asking about its files is faster than by full path.
pub(crate) struct Folder(Option<OwnedFd>);

impl Folder {
    /// One that does not exist is empty.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        unless_absent(retry_on_intr(|| rustix::fs::open(path, flags, Mode::empty()))).map(Self)
    }

    fn look(&self, path: &[u8]) -> io::Result<Option<(Stamp, FileType)>> {
        let Some(folder) = &self.0 else { return Ok(None) };
        let relative = &path[path.iter().take_while(|&&byte| byte == b'/').count()..];
        Stamp::at(folder.as_fd(), relative, AtFlags::empty())
    }

    /// `None` if there is no regular file at `path`.
    pub(crate) fn stamp(&self, path: &[u8]) -> io::Result<Option<Stamp>> {
        Ok(self.look(path)?.and_then(if_regular))
    }

    /// Whether it is certain that nothing at all is at `path`.
    pub(crate) fn lacks(&self, path: &[u8]) -> bool {
        matches!(self.look(path), Ok(None))
    }
}

/// Opens for reading without waiting, should a pipe have taken the file's place.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(retry_on_intr(|| rustix::fs::open(path, flags, Mode::empty()))?.into())
}

/// The path of an open file, without links.
pub(crate) fn real_path(file: &File) -> io::Result<std::path::PathBuf> {
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Creates a folder and its parents, for the user alone if it is `private`.
pub(crate) fn create_dir(path: &Path, private: bool) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(if private { 0o700 } else { 0o777 }).create(path)
}

/// A temporary file with the permissions of an ordinary one, so that a team can share its folder.
pub(crate) fn temporary_file(folder: &Path, prefix: &str) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// A file without a name. It vanishes with its last holder, however that ends.
pub(super) struct MemoryFile(File);

impl From<OwnedFd> for MemoryFile {
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor.into())
    }
}

impl MemoryFile {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(rustix::fs::memfd_create("rtc", MemfdFlags::CLOEXEC)?.into()))
    }

    pub(super) fn file(&self) -> &File {
        &self.0
    }

    pub(super) fn into_descriptor(self) -> OwnedFd {
        self.0.into()
    }

    /// Empties it and returns up to `most` of its last bytes.
    pub(super) fn take_tail(&self, most: u64) -> Vec<u8> {
        let size = self.0.metadata().map_or(0, |file| file.len());
        let mut tail = vec![0; size.min(most) as usize];
        let taken = self.0.read_exact_at(&mut tail, size.saturating_sub(most));
        let _ = self.0.set_len(0).and_then(|()| (&self.0).rewind());
        taken.map_or(Vec::new(), |()| tail)
    }
}

/// An exclusive lock on a few bytes of a file. One file thus serves any number of keys, and the kernel
/// releases the lock when its holder dies.
pub(crate) struct RangeLock {
    file: File,
    start: i64,
}

/// What came of trying a [`RangeLock`].
pub(crate) enum Locking {
    Taken(RangeLock),
    /// Another thread or process holds it, and last showed this sign of life.
    Held {
        pulse: u8,
    },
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
                Ok(Locking::Held { pulse: holder.l_len as u8 })
            }
            _ => Ok(Locking::Taken(lock)),
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Shows those who wait that the holder is at work. They see the sign as the length of the lock.
    pub(crate) fn show_pulse(&self, pulse: u8) {
        let length = i64::from(pulse.max(1));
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
    /// Closing would not do if the host has forked meanwhile: its child shares the descriptor.
    fn drop(&mut self) {
        let _ = self.call(libc::F_OFD_SETLK, libc::F_UNLCK, 0, 0);
    }
}
