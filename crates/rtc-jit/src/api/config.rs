//! An engine's settings.

use std::{path::PathBuf, time::Duration};

use rtc_core::Toolkit;

use super::Engine;
use crate::{Result, cache};

/// Where the compilers run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// In worker processes that run this executable or shared library, or the program that `RTC_WORKER` names.
    #[default]
    Workers,
    /// In worker processes that run this `rtc` program. A setuid program needs this.
    Program(PathBuf),
    /// On threads of this process. A compiler's crash then ends the process, deadlines and memory limits
    /// do not apply, and CUDA C++ is parsed one job at a time.
    InProcess,
}

/// The settings of an [`Engine`]. The defaults suit most programs.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) toolkit: Option<Toolkit>,
    pub(crate) isolation: Isolation,
    pub(crate) workers: Option<usize>,
    pub(crate) timeout: Duration,
    pub(crate) memory_limit: Option<u64>,
    pub(crate) idle_timeout: Duration,
    pub(crate) precompiled_headers: bool,
    pub(crate) jobserver: Option<jobserver::Client>,
    pub(crate) cache: bool,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) cache_size: Option<u64>,
    pub(crate) shared_cache: Option<cache::SharedConfig>,
    pub(crate) record: Option<PathBuf>,
    pub(crate) confine: Option<Vec<PathBuf>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            toolkit: None,
            isolation: Isolation::default(),
            workers: None,
            timeout: Duration::from_secs(30 * 60),
            memory_limit: None,
            idle_timeout: Duration::from_secs(60),
            precompiled_headers: true,
            jobserver: None,
            cache: true,
            cache_dir: None,
            cache_size: None,
            shared_cache: None,
            record: None,
            confine: None,
        }
    }
}

impl Config {
    /// Uses this toolkit instead of searching for one.
    pub fn toolkit(self, toolkit: Toolkit) -> Self {
        Self { toolkit: Some(toolkit), ..self }
    }

    /// Chooses where the compilers run.
    pub fn isolation(self, isolation: Isolation) -> Self {
        Self { isolation, ..self }
    }

    /// Limits the cores in use. The default is all of them, and no more than there are GiB of free memory.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Limits how long each job may run. The default is 30 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Limits a worker's resident memory, in bytes. The default is 16 GiB, or three quarters of the free
    /// memory if that is less.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Sets how long a worker or a paused compiler waits for another job before it ends. The default is one minute.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Turns the reuse of parsed headers on or off. It is on by default, and changes neither code nor logs.
    ///
    /// The engine keeps compilers paused after a source's last include, and goes on from there for each later
    /// job that begins alike.
    pub fn precompiled_headers(self, precompiled_headers: bool) -> Self {
        Self { precompiled_headers, ..self }
    }

    /// Takes a token from make's or cargo's jobserver for each job that runs beside the first.
    pub fn jobserver(self, client: jobserver::Client) -> Self {
        Self { jobserver: Some(client), ..self }
    }

    /// Turns every tier of the cache on or off. It is on by default.
    pub fn cache(self, cache: bool) -> Self {
        Self { cache, ..self }
    }

    /// Keeps the cache in this folder instead of `RTC_CACHE_DIR` or `~/.cache/rtc`.
    pub fn cache_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache_dir: Some(dir.into()), ..self }
    }

    /// Limits the cache on disk to this many bytes instead of `RTC_CACHE_SIZE` or 4 GiB.
    pub fn cache_size(self, bytes: u64) -> Self {
        Self { cache_size: Some(bytes), ..self }
    }

    /// Shares results through this store instead of the one that `RTC_SHARED_CACHE` names.
    /// It needs the `shared-cache` feature.
    pub fn shared_cache(self, shared: cache::SharedConfig) -> Self {
        Self { shared_cache: Some(shared), ..self }
    }

    /// Adds each job that the engine is asked for to this file, instead of the one that `RTC_RECORD` names. See
    /// [`Engine::warm`].
    pub fn record(self, file: impl Into<PathBuf>) -> Self {
        Self { record: Some(file.into()), ..self }
    }

    /// Makes an engine that is [confined](Engine::confined_to) to these folders from the start.
    pub fn confine(self, folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { confine: Some(folders.into_iter().map(Into::into).collect()), ..self }
    }

    /// The toolkit that [`toolkit`](Self::toolkit) chose, if any.
    #[doc(hidden)]
    pub fn chosen_toolkit(&self) -> Option<&Toolkit> {
        self.toolkit.as_ref()
    }

    /// Makes the engine. It opens no NVIDIA library and starts no worker until a job needs one.
    ///
    /// # Errors
    /// [`Error::Core`](crate::Error::Core) if there is no toolkit, [`Error::Config`](crate::Error::Config) if a
    /// setting or a variable is unusable, and [`Error::Worker`](crate::Error::Worker) if this program cannot start
    /// workers.
    pub fn build(self) -> Result<Engine> {
        Engine::with_config(self)
    }
}
