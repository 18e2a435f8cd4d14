//! The tier that machines share. Without the `shared-cache` feature it has settings and nothing else.

mod config;
#[cfg(feature = "shared-cache")]
mod redis;
#[cfg(feature = "shared-cache")]
mod s3;
#[cfg(feature = "shared-cache")]
mod store;
#[cfg(feature = "shared-cache")]
mod tier;

pub use config::SharedConfig;
#[cfg(feature = "shared-cache")]
pub(super) use tier::SharedCache;

use crate::Result;

/// The store that the settings name, else the one that the environment does.
#[cfg(feature = "shared-cache")]
pub(super) fn connect(config: Option<SharedConfig>) -> Result<Option<SharedCache>> {
    config.map_or_else(SharedConfig::from_env, |config| Ok(Some(config)))?.map(SharedCache::new).transpose()
}

#[cfg(not(feature = "shared-cache"))]
pub(super) fn connect(config: Option<SharedConfig>) -> Result<Option<SharedCache>> {
    if config.is_some() {
        return Err(crate::Error::Config("a shared cache needs rtc-jit's `shared-cache` feature".to_owned()));
    }
    if SharedConfig::from_env()?.is_some() {
        tracing::warn!(
            "RTC_SHARED_CACHE is ignored: this program was built without the `shared-cache` feature"
        );
    }
    Ok(None)
}

#[cfg(not(feature = "shared-cache"))]
pub(super) enum SharedCache {}

#[cfg(not(feature = "shared-cache"))]
impl SharedCache {
    pub(super) fn get(&self, _: &super::Key) -> Vec<super::Entry> {
        match *self {}
    }

    pub(super) fn put(&self, _: &super::Key, _: &super::Entry) {
        match *self {}
    }

    pub(super) fn flush(&self) {
        match *self {}
    }
}
