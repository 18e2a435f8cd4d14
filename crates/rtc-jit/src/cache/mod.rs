//! The cache: in memory, on disk and, optionally, in a store that machines share.
//!
//! A key covers the task and the builds of the compilers and of rtc, but no folder's path. An entry adds what the compile then read, and is used
//! only while that is unchanged. Any fault of the cache is a logged miss.

pub(crate) mod bundle;
mod claim;
mod disk;
mod entry;
mod key;
mod shared;
mod sources;
mod upkeep;

use std::sync::Arc;

pub(crate) use claim::{Claim, HolderProgress};
pub use disk::DiskCache;
pub(crate) use entry::Entry;
pub(crate) use key::Key;
pub use shared::SharedConfig;
pub use upkeep::{Usage, Verified};

use self::shared::SharedCache;
use crate::{
    Result,
    bounded::BoundedMap,
    frontend::headers::{Freshness, IncludeRoots},
    sys::Locking,
};

/// Where a result was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tier {
    Memory,
    Disk,
    Shared,
}

pub(crate) struct Cache {
    /// The latest entry for each recent key.
    memory: BoundedMap<Key, Entry>,
    disk: Option<DiskCache>,
    shared: Option<SharedCache>,
}

/// The entry if its dependencies still hold, and whether their stamps had to be renewed. Otherwise `why` is set to
/// what has changed.
fn validate(entry: Entry, roots: &IncludeRoots, why: &mut Option<String>) -> Option<(Entry, bool)> {
    match entry.dependencies.check(roots) {
        Freshness::Current => Some((entry, false)),
        Freshness::Restamped(dependencies) => {
            Some((Entry { dependencies: Arc::new(dependencies), ..entry }, true))
        }
        Freshness::Stale(reason) => {
            *why = Some(reason);
            None
        }
    }
}

impl Cache {
    pub(crate) fn new(disk: Option<DiskCache>, shared: Option<SharedConfig>) -> Result<Self> {
        const MEMORY_SIZE: u64 = 128 << 20;
        if disk.is_none() {
            tracing::warn!(
                "there is no home folder and no RTC_CACHE_DIR, so results are cached in memory only"
            );
        }
        Ok(Self { memory: BoundedMap::new(MEMORY_SIZE, Entry::size), disk, shared: shared::connect(shared)? })
    }

    /// Looks in memory and on disk. The error says why the job missed.
    pub(crate) fn find(&self, key: &Key, roots: &IncludeRoots) -> Result<(Entry, Tier), String> {
        let mut why = None;
        if let Some((entry, restamped)) =
            self.memory.get(key).and_then(|entry| validate(entry, roots, &mut why))
        {
            if restamped {
                self.memory.insert(*key, entry.clone());
            }
            return Ok((entry, Tier::Memory));
        }
        let found = self.disk.as_ref().and_then(|disk| disk.find(key, roots, &mut why));
        let entry = found.ok_or_else(|| {
            why.unwrap_or_else(|| "this source, with these options and this toolkit, is new".to_owned())
        })?;
        self.memory.insert(*key, entry.clone());
        Ok((entry, Tier::Disk))
    }

    /// Looks in the shared store, and keeps what it finds.
    pub(crate) fn find_shared(&self, key: &Key, roots: &IncludeRoots) -> Option<(Entry, Tier)> {
        let stored = self.shared.as_ref()?.get(key);
        let (entry, _) = stored.into_iter().find_map(|entry| validate(entry, roots, &mut None))?;
        self.put_local(key, &entry);
        Some((entry, Tier::Shared))
    }

    /// `None` while another process or engine is at work on this key. `progress` follows that one's progress
    /// from one call to the next.
    pub(crate) fn claim(&self, key: &Key, progress: &mut HolderProgress) -> Option<Claim> {
        match self.disk.as_ref().map(|disk| disk.claim(key)) {
            Some(Ok(Locking::Taken(lock))) => Some(Claim::new(Some(lock))),
            Some(Ok(Locking::Held { heartbeat })) if progress.is_at_work(heartbeat) => None,
            // Where there can be no lock, compiling twice is the worst outcome.
            _ => Some(Claim::new(None)),
        }
    }

    /// Whether another process or engine is at work on this key. The only way to ask is to try to claim it.
    pub(crate) fn is_claimed_elsewhere(&self, key: &Key, progress: &mut HolderProgress) -> bool {
        self.claim(key, progress).is_none()
    }

    pub(crate) fn put(&self, key: &Key, entry: &Entry) {
        self.put_local(key, entry);
        if let Some(shared) = &self.shared {
            shared.put(key, entry);
        }
    }

    fn put_local(&self, key: &Key, entry: &Entry) {
        self.memory.insert(*key, entry.clone());
        if let Some(Err(error)) = self.disk.as_ref().map(|disk| disk.put(key, entry)) {
            tracing::warn!(
                "the cache cannot be written ({error}), so results are not kept; set RTC_CACHE_DIR to another folder"
            );
        }
    }

    /// Waits for uploads to the shared store.
    pub(crate) fn flush(&self) {
        if let Some(cache) = &self.shared {
            cache.flush();
        }
    }
}
