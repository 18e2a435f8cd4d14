//! Counting, checking and shrinking the cache on disk. Only files with the cache's own names are touched.

use std::{
    fs,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use super::{DiskCache, Entry, Key, disk::TEMPORARY_PREFIX};
use crate::sys::Locking;

const COUNT_LOCK: u64 = 0;
const PRUNE_LOCK: u64 = 64;
/// A temporary file this old was left by a writer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// An amount of entries: what a cache holds, or what was added to it or deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of entries.
    pub entries: u64,
    /// Their size.
    pub bytes: u64,
}

impl Usage {
    pub(super) fn add(&mut self, bytes: u64) {
        self.entries += 1;
        self.bytes += bytes;
    }
}

/// The result of [`DiskCache::verify`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The number of sound entries.
    pub sound: u64,
    /// The damaged ones, which have been deleted, each with what was wrong.
    pub damaged: Vec<(PathBuf, String)>,
}

pub(super) struct Stored {
    pub(super) path: PathBuf,
    pub(super) key: Key,
    size: u64,
    last_use: SystemTime,
}

/// The regular files in a folder that need not exist, with their names.
fn files_in(dir: &Path) -> io::Result<impl Iterator<Item = (String, PathBuf, fs::Metadata)> + use<>> {
    let entries = ignore_absent(fs::read_dir(dir))?.into_iter().flatten().flatten();
    Ok(entries.filter_map(|entry| {
        Some((
            entry.file_name().into_string().ok()?,
            entry.path(),
            entry.metadata().ok().filter(fs::Metadata::is_file)?,
        ))
    }))
}

/// Another process may delete any file at any time.
pub(super) fn ignore_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl DiskCache {
    /// Changes the running total of bytes, which saves a scan on each write, and returns it. `None` if the stored total
    /// was missing or stayed locked, so that only a scan can tell.
    pub(super) fn count(&self, change: impl FnOnce(u64) -> u64) -> io::Result<Option<u64>> {
        // The lock is held for microseconds, unless its holder has been stopped.
        for _ in 0..1000 {
            let Locking::Taken(lock) = self.try_lock(COUNT_LOCK)? else {
                thread::sleep(Duration::from_micros(200));
                continue;
            };
            let mut file = lock.file();
            let mut stored = [0; 8];
            let is_known = file.read_exact(&mut stored).is_ok();
            let size = change(u64::from_le_bytes(stored).min(u64::MAX / 2));
            file.rewind()?;
            file.write_all(&size.to_le_bytes())?;
            return Ok(is_known.then_some(size));
        }
        Ok(None)
    }

    pub(super) fn scan(&self) -> io::Result<Vec<Stored>> {
        let mut stored = Vec::new();
        let is_shard = |name: &str| name.len() == 2 && u8::from_str_radix(name, 16).is_ok();
        let folders = ignore_absent(fs::read_dir(self.path("")))?.into_iter().flatten().flatten();
        for shard in folders.filter(|folder| folder.file_name().to_str().is_some_and(is_shard)) {
            stored.extend(files_in(&shard.path())?.filter_map(|(name, path, file)| {
                let (key, _) = name.split_once('.').filter(|(_, slot)| slot.parse::<u8>().is_ok())?;
                Some(Stored {
                    path,
                    key: Key::from_hex(key)?,
                    size: file.len(),
                    last_use: file.modified().ok()?,
                })
            }));
        }
        Ok(stored)
    }

    /// The last use, the size and the path of each copy of a source.
    fn scan_sources(&self) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
        let is_digest = |name: &str| name.len() == 32 && u128::from_str_radix(name, 16).is_ok();
        let folders = ignore_absent(fs::read_dir(self.sources_dir()))?.into_iter().flatten().flatten();
        let mut copies = Vec::new();
        for folder in folders.filter(|folder| folder.file_name().to_str().is_some_and(is_digest)) {
            for (_, path, file) in files_in(&folder.path())? {
                copies.push((file.modified()?, file.len(), path));
            }
        }
        Ok(copies)
    }

    /// Makes the folder if need be, and fails if entries could not be stored in it.
    ///
    /// # Errors
    /// What the system says if the folder cannot be read or written.
    pub fn check_writable(&self) -> io::Result<()> {
        let dir = self.path("tmp");
        self.in_dir(&dir, || super::disk::temporary_file(&dir))?.write_all(b"\n")
    }

    /// Counts the entries.
    ///
    /// # Errors
    /// What the system says if the folder cannot be read or written.
    pub fn usage(&self) -> io::Result<Usage> {
        let stored = self.scan()?;
        Ok(Usage { entries: stored.len() as u64, bytes: stored.iter().map(|entry| entry.size).sum() })
    }

    /// Reads every entry, and deletes those that are damaged.
    ///
    /// # Errors
    /// What the system says if the folder cannot be read or written.
    pub fn verify(&self) -> io::Result<Verified> {
        let mut verified = Verified::default();
        for Stored { path, key, .. } in self.scan()? {
            match ignore_absent(fs::read(&path))?.map(|bytes| Entry::decode_for(&key, &bytes)) {
                Some(Err(damage)) => {
                    ignore_absent(fs::remove_file(&path))?;
                    verified.damaged.push((path, damage.to_owned()));
                }
                found => verified.sound += u64::from(found.is_some()),
            }
        }
        Ok(verified)
    }

    /// Deletes the least recently used entries until the rest fit the limit, and what killed writers left.
    ///
    /// # Errors
    /// What the system says if the folder cannot be read or written.
    pub fn prune(&self) -> io::Result<Usage> {
        self.shrink_to(self.limit)
    }

    /// Deletes every entry.
    ///
    /// # Errors
    /// What the system says if the folder cannot be read or written.
    pub fn clear(&self) -> io::Result<Usage> {
        self.shrink_to(0)
    }

    /// Frees a fifth of the limit, so that scans are rare. One process at a time is enough.
    pub(super) fn make_room(&self) -> io::Result<()> {
        let Locking::Taken(_lock) = self.try_lock(PRUNE_LOCK)? else { return Ok(()) };
        self.shrink_to(self.limit / 5 * 4).map(drop)
    }

    fn shrink_to(&self, target: u64) -> io::Result<Usage> {
        let mut removed = Usage::default();
        if !self.path("").exists() {
            return Ok(removed);
        }
        for (name, path, file) in files_in(&self.path("tmp"))? {
            if name.starts_with(TEMPORARY_PREFIX)
                && file.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
            {
                ignore_absent(fs::remove_file(path))?;
            }
        }
        let counted_before = self.count(|size| size)?.unwrap_or(0);
        let entries = self.scan()?.into_iter().map(|entry| (entry.last_use, entry.size, entry.path));
        let mut files: Vec<_> = entries.chain(self.scan_sources()?).collect();
        files.sort();
        let total: u64 = files.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in files {
            if total - removed.bytes <= target && target > 0 {
                break;
            }
            ignore_absent(fs::remove_file(&path))?;
            removed.bytes += size;
            match path.parent().filter(|folder| folder.starts_with(self.sources_dir())) {
                Some(folder) => drop(fs::remove_dir(folder)),
                None => removed.entries += 1,
            }
        }
        // What others wrote during the scan stays counted.
        self.count(|size| total - removed.bytes + size.saturating_sub(counted_before))?;
        Ok(removed)
    }
}
