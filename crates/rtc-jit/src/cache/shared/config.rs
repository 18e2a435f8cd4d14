//! The settings of the shared cache.

use std::{fmt, time::Duration};

use crate::{Error, Result, sys::variable};

/// A store through which machines share results. Whoever can write to it can run code on its readers' GPUs.
#[derive(Clone)]
#[cfg_attr(not(feature = "shared-cache"), allow(dead_code))]
pub struct SharedConfig {
    pub(super) url: String,
    pub(super) read_only: bool,
    pub(super) expiry: Option<Duration>,
    pub(super) timeout: Duration,
}

impl SharedConfig {
    /// `redis://[user:password@]host[:port][/database]`, the same with `rediss://`, or
    /// `s3://bucket[/prefix][?endpoint=URL&region=NAME]` with credentials from the usual `AWS_*` variables and
    /// files. `&instance_credentials=true` also asks EC2's metadata service for them.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), read_only: false, expiry: None, timeout: Duration::from_secs(1) }
    }

    /// Uploads nothing.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Lets results expire this long after their upload. By default they do not.
    pub fn expiry(self, expiry: Duration) -> Self {
        Self { expiry: Some(expiry), ..self }
    }

    /// Sets how long a look-up waits before it counts as a miss. The default is one second.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// From `RTC_SHARED_CACHE`, `RTC_SHARED_CACHE_READ_ONLY` and `RTC_SHARED_CACHE_EXPIRY`.
    pub(super) fn from_env() -> Result<Option<Self>> {
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        let Some(url) = text("RTC_SHARED_CACHE") else { return Ok(None) };
        let read_only =
            text("RTC_SHARED_CACHE_READ_ONLY").is_some_and(|value| !matches!(&*value, "0" | "false"));
        let not_seconds =
            |_| Error::Config("RTC_SHARED_CACHE_EXPIRY is not a whole number of seconds".to_owned());
        let expiry = text("RTC_SHARED_CACHE_EXPIRY")
            .map(|seconds| seconds.parse().map(Duration::from_secs).map_err(not_seconds));
        Ok(Some(Self { expiry: expiry.transpose()?, ..Self::new(url).read_only(read_only) }))
    }
}

/// Leaves the URL out, since it can hold a password.
impl fmt::Debug for SharedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedConfig")
            .field("read_only", &self.read_only)
            .field("expiry", &self.expiry)
            .finish_non_exhaustive()
    }
}
