//! Reading and writing entries on disk.
//!
//! ```text
//! v1/<first two digits>/<key>.<slot>   entries; a key has one slot for each state of its headers
//! v1/tmp/entry-*                       entries being written
//! v1/lock                              a locked range for each key being compiled; its content is the size
//! sources/<digest>/<name>              copies of texts that were compiled from memory with line information
//! ```

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use etcetera::BaseStrategy;

use super::{Entry, Key, validate};
use crate::{
    Error, Result,
    frontend::headers::IncludeRoots,
    sys::variable,
    sys::{self, Locking, RangeLock},
};

/// How many states of its headers a key keeps, so that switching branches or checkouts does not recompile.
const SLOTS: u8 = 8;
const DEFAULT_LIMIT: u64 = 4 << 30;
pub(super) const TEMPORARY_PREFIX: &str = "entry-";

/// A cache folder. Any number of processes can use one at once.
#[derive(Clone, Debug)]
pub struct DiskCache {
    dir: PathBuf,
    pub(super) limit: u64,
    is_private: bool,
}

impl DiskCache {
    /// The cache that engines use by default: `RTC_CACHE_DIR` or else `rtc` in the user's folder for caches, limited by `RTC_CACHE_SIZE`.
    ///
    /// # Errors
    /// [`Error::Config`] if the size is malformed, or there is neither that variable nor a home folder.
    pub fn from_env() -> Result<Self> {
        Self::locate(None, None)?
            .ok_or_else(|| Error::Config("there is no home folder; set RTC_CACHE_DIR".to_owned()))
    }

    /// The cache in `dir`, limited to `limit` bytes. The folder is made when it is first written to.
    pub fn at(dir: impl Into<PathBuf>, limit: u64) -> Self {
        let dir = dir.into();
        Self { dir: std::path::absolute(&dir).unwrap_or(dir), limit, is_private: false }
    }

    pub(crate) fn locate(dir: Option<PathBuf>, limit: Option<u64>) -> Result<Option<Self>> {
        let from_env = || {
            variable("RTC_CACHE_SIZE").map_or(Ok(DEFAULT_LIMIT), |size| parse_size(&size.to_string_lossy()))
        };
        let limit = limit.map_or_else(from_env, Ok)?;
        Ok(match dir.or_else(|| variable("RTC_CACHE_DIR").map(PathBuf::from)) {
            Some(dir) => Some(Self::at(dir, limit)),
            None => etcetera::choose_base_strategy()
                .ok()
                .map(|base| Self { is_private: true, ..Self::at(base.cache_dir().join("rtc"), limit) }),
        })
    }

    /// Its folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Its limit in bytes.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.dir.join("v1").join(name)
    }

    fn slots(&self, key: &Key) -> impl Iterator<Item = PathBuf> + use<> {
        let hex = key.to_string();
        let shard = self.path(&hex[..2]);
        (0..SLOTS).map(move |slot| shard.join(format!("{hex}.{slot}")))
    }

    /// Runs `act`, and once more after making `dir` if that was what it lacked.
    pub(super) fn in_dir<T>(&self, dir: &Path, mut act: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match act() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                sys::create_dir(dir, self.is_private).and_then(|()| act())
            }
            done => done,
        }
    }

    pub(super) fn try_lock(&self, offset: u64) -> io::Result<Locking> {
        self.in_dir(&self.path(""), || RangeLock::try_take(&self.path("lock"), offset))
    }

    pub(super) fn claim(&self, key: &Key) -> io::Result<Locking> {
        // The high bit keeps keys clear of the small offsets that upkeep locks.
        self.try_lock(u64::from_le_bytes(std::array::from_fn(|index| key.0[index])) | 1 << 63)
    }

    fn read(key: &Key, path: &Path) -> io::Result<(File, Entry)> {
        let mut file = sys::open_regular(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok((
            file,
            Entry::decode_for(key, &bytes)
                .map_err(|damage| io::Error::new(io::ErrorKind::InvalidData, damage))?,
        ))
    }

    /// The entry for `key` whose dependencies still hold. If there is none, `why` is set to what was wrong with the last.
    pub(super) fn find(&self, key: &Key, roots: &IncludeRoots, why: &mut Option<String>) -> Option<Entry> {
        self.slots(key).find_map(|path| match Self::read(key, &path) {
            Ok((file, entry)) => {
                let (entry, restamped) = validate(entry, roots, why)?;
                // Renewing the stamps and the time of last use may fail, as in a read-only folder. It is a hit anyway.
                if restamped {
                    // Windows may refuse to replace a file that is open.
                    drop(file);
                    let _ = self.write(key, &entry, &path);
                } else {
                    let _ = sys::touch(&file, &path);
                }
                Some(entry)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                tracing::warn!(path = %path.display(), %error, "a cache entry is unusable");
                if error.kind() == io::ErrorKind::InvalidData {
                    let _ = fs::remove_file(&path);
                }
                *why = Some(format!("its entry was unusable: {error}"));
                None
            }
        })
    }

    /// Whether an entry with the same inputs is stored.
    pub(super) fn has(&self, key: &Key, entry: &Entry) -> bool {
        let mut stored = self.slots(key).filter_map(|path| Self::read(key, &path).ok());
        stored.any(|(_, stored)| stored.dependencies.portable() == *entry.dependencies)
    }

    /// Stores an entry in a free slot, or else in the least recently used one.
    pub(super) fn put(&self, key: &Key, entry: &Entry) -> io::Result<()> {
        let last_use = |path: &PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
        self.slots(key).min_by_key(last_use).map_or(Ok(()), |path| self.write(key, entry, &path))
    }

    fn write(&self, key: &Key, entry: &Entry, path: &Path) -> io::Result<()> {
        let encoded = entry.encode(key);
        self.write_whole(path, encoded.size, |file| encoded.write_to(file))
    }

    /// Makes a file of the `length` bytes that `fill` writes. A reader sees the old file or the whole new one. Nothing is
    /// synced: after a power cut, a checksum tells.
    pub(super) fn write_whole(
        &self,
        path: &Path,
        length: u64,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        let temporary_dir = self.path("tmp");
        let replaced = fs::metadata(path).map_or(0, |file| file.len());
        // Counted first, so that a writer who is killed leaves the count too high and not too low.
        let size = self.count(|size| (size + length).saturating_sub(replaced))?;
        let mut temporary = self.in_dir(&temporary_dir, || temporary_file(&temporary_dir))?;
        fill(temporary.as_file())?;
        // A hit sets an exact time. The kernel's coarser clock could make this new entry seem older than such a one.
        temporary.as_file().set_modified(SystemTime::now())?;
        self.in_dir(path.parent().unwrap_or(path), || fs::rename(temporary.path(), path))?;
        temporary.disable_cleanup(true);
        if size.is_none_or(|size| size > self.limit) {
            self.make_room()?;
        }
        Ok(())
    }
}

/// A temporary file with the permissions of an ordinary one, so that a team can share its folder.
pub(super) fn temporary_file(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, |path| File::create_new(path))
}

/// Parses a number of bytes, with an optional `K`, `M`, `G` or `T` for powers of 1024.
fn parse_size(text: &str) -> Result<u64> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok();
    size.ok_or_else(|| {
        Error::Config(format!("RTC_CACHE_SIZE is `{text}`, which is not a size such as 500M or 4G"))
    })
}
