//! The cache: in memory, on disk and, optionally, in a store that machines share.
//!
//! A key covers all that is known before a compile. An entry adds what the compile then read, and is used
//! only while that is unchanged. Any fault of the cache is a logged miss.

pub(crate) mod bundle;
mod disk;
mod entry;
mod key;
mod memory;
#[cfg(feature = "shared-cache")]
mod shared;
mod shared_config;
#[cfg(feature = "shared-cache")]
mod store;
mod upkeep;

use std::sync::Arc;

pub use disk::DiskCache;
pub(crate) use entry::Entry;
pub(crate) use key::Key;
pub use shared_config::SharedConfig;
pub use upkeep::{Removed, Usage, Verified};

use self::memory::MemoryCache;
use crate::{
    Config, Result,
    os::RangeLock,
    sources::{Places, Verdict},
};

/// Where a result was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tier {
    Memory,
    Disk,
    #[cfg_attr(not(feature = "shared-cache"), allow(dead_code))]
    Shared,
}

/// The right to compile a key. Others who want it wait, and then find the result.
pub(crate) struct Claim {
    _lock: Option<RangeLock>,
}

pub(crate) struct Cache {
    memory: MemoryCache,
    disk: Option<DiskCache>,
    #[cfg(feature = "shared-cache")]
    shared: Option<shared::SharedCache>,
}

/// The entry, with fresh stamps and whether it needed them, if it still holds. Else `why` says why not.
fn validate(entry: Entry, places: &Places, why: &mut Option<String>) -> Option<(Entry, bool)> {
    match entry.dependencies.check(places) {
        Verdict::Current => Some((entry, false)),
        Verdict::Restamped(dependencies) => {
            Some((Entry { dependencies: Arc::new(dependencies), ..entry }, true))
        }
        Verdict::Stale(reason) => why.replace(reason).and(None),
    }
}

impl Cache {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let disk = DiskCache::locate(config.cache_dir.clone(), config.cache_size)?;
        if disk.is_none() {
            tracing::warn!(
                "there is no home folder and no RTC_CACHE_DIR, so results are cached in memory only"
            );
        }
        let shared =
            config.shared_cache.clone().map_or_else(SharedConfig::from_env, |shared| Ok(Some(shared)))?;
        #[cfg(not(feature = "shared-cache"))]
        if shared.is_some() && config.shared_cache.is_some() {
            return Err(crate::Error::Config(
                "a shared cache needs rtc-jit's `shared-cache` feature".to_owned(),
            ));
        } else if shared.is_some() {
            tracing::warn!(
                "RTC_SHARED_CACHE is ignored: this program was built without the `shared-cache` feature"
            );
        }
        Ok(Self {
            memory: MemoryCache::default(),
            disk,
            #[cfg(feature = "shared-cache")]
            shared: shared.map(shared::SharedCache::new).transpose()?,
        })
    }

    /// Looks in memory and on disk. The error says why the job missed.
    pub(crate) fn find(&self, key: &Key, places: &Places) -> Result<(Entry, Tier), String> {
        let mut why = None;
        if let Some((entry, restamped)) =
            self.memory.get(key).and_then(|entry| validate(entry, places, &mut why))
        {
            if restamped {
                self.memory.put(key, &entry);
            }
            return Ok((entry, Tier::Memory));
        }
        let found = self.disk.as_ref().and_then(|disk| disk.find(key, places, &mut why));
        let entry = found.ok_or_else(|| {
            why.unwrap_or_else(|| "this source, with these options and this toolkit, is new".to_owned())
        })?;
        self.memory.put(key, &entry);
        Ok((entry, Tier::Disk))
    }

    /// What [`find`](Self::find) will probably give, where it will take long to make sure.
    pub(crate) fn guess(&self, key: &Key) -> Option<Entry> {
        self.disk.as_ref().filter(|_| self.memory.get(key).is_none())?.guess(key)
    }

    /// Looks in the shared store, and keeps what it finds.
    #[cfg_attr(not(feature = "shared-cache"), allow(unused_variables))]
    pub(crate) fn find_shared(&self, key: &Key, places: &Places) -> Option<(Entry, Tier)> {
        #[cfg(feature = "shared-cache")]
        if let Some((entry, _)) =
            self.shared.as_ref()?.get(key).into_iter().find_map(|entry| validate(entry, places, &mut None))
        {
            self.put_local(key, &entry);
            return Some((entry, Tier::Shared));
        }
        None
    }

    /// `None` while another process or engine compiles this key.
    pub(crate) fn claim(&self, key: &Key) -> Option<Claim> {
        match self.disk.as_ref().map(|disk| disk.claim(key)) {
            Some(Ok(None)) => None,
            // Where there can be no lock, compiling twice is the worst outcome.
            taken => Some(Claim { _lock: taken.and_then(Result::ok).flatten() }),
        }
    }

    pub(crate) fn put(&self, key: &Key, entry: &Entry) {
        self.put_local(key, entry);
        #[cfg(feature = "shared-cache")]
        self.shared.iter().for_each(|shared| shared.put(key, entry));
    }

    fn put_local(&self, key: &Key, entry: &Entry) {
        self.memory.put(key, entry);
        if let Some(Err(error)) = self.disk.as_ref().map(|disk| disk.put(key, entry)) {
            tracing::warn!(%key, %error, "the result could not be cached on disk");
        }
    }

    /// Waits for uploads to the shared store.
    pub(crate) fn flush(&self) {
        #[cfg(feature = "shared-cache")]
        self.shared.iter().for_each(shared::SharedCache::flush);
    }
}
