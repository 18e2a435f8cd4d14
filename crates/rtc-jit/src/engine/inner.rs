//! What an engine's handles and its supervisors have in common.

use std::{
    sync::{Arc, Mutex, OnceLock},
    thread,
    time::Duration,
};

use rtc_core::{Toolkit, hooks::Cancel};

use crate::{
    Compiled, Config, Error, Job, Result,
    cache::{Cache, DiskCache, Entry, Key, Tier},
    compile::{Affinity, Setup},
    job::Task,
    lock, os,
    pool::{Launcher, Permits, Pool, Ticket},
    sources::Places,
    toolchain::{Route, Toolchain},
};

pub(crate) struct Inner {
    pub(crate) config: Config,
    pub(crate) toolchain: Toolchain,
    pub(crate) cache: Option<Cache>,
    pub(crate) launcher: Launcher,
    pub(crate) pool: Pool,
    pub(crate) permits: Permits,
    process: u32,
    /// The number of workers and the memory limit. Reading them costs more than a cache hit.
    resources: OnceLock<(usize, u64)>,
    stats: Mutex<Stats>,
}

/// What an engine has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Jobs answered from memory.
    pub memory_hits: u64,
    /// Jobs answered from disk.
    pub disk_hits: u64,
    /// Jobs answered from the shared store.
    pub shared_hits: u64,
    /// Jobs that went to a compiler, whether they succeeded or not.
    pub compiles: u64,
    /// Compiles that reused a precompiled header.
    pub precompiled_header_uses: u64,
    /// Workers started.
    pub workers_started: u64,
}

/// A job that has been checked, with what was fixed when it was handed in.
#[derive(Clone)]
pub(crate) struct Admitted {
    pub(crate) job: Job,
    /// The folders that its relative paths mean.
    pub(crate) places: Arc<Places>,
    pub(crate) route: Route,
    /// Hashed by the first thread that needs it, which in a batch is not the caller's.
    key: OnceLock<Key>,
}

impl Admitted {
    pub(crate) fn key(&self) -> &Key {
        self.key.get_or_init(|| Key::new(&self.job.task, &self.route))
    }
}

impl Inner {
    pub(super) fn new(mut config: Config) -> Result<Self> {
        if config.workers == Some(0) {
            return Err(Error::Config("an engine needs at least one worker".to_owned()));
        }
        let toolkit = config.toolkit.take().map_or_else(Toolkit::find, Ok)?;
        let launcher = Launcher::new(config.isolation.clone())?;
        // The heap for precompiled headers is the whole process's, and here that is the host.
        config.precompiled_headers &= !matches!(launcher, Launcher::InProcess);
        let disk = DiskCache::locate(config.cache_dir.clone(), config.cache_size)?;
        Ok(Self {
            toolchain: Toolchain::new(
                toolkit,
                !matches!(launcher, Launcher::Program(_)),
                disk.as_ref().map(DiskCache::dir),
            )?,
            cache: config.cache.then(|| Cache::new(disk, config.shared_cache.clone())).transpose()?,
            launcher,
            pool: Pool::new(),
            permits: Permits::new(config.jobserver.clone()),
            process: std::process::id(),
            resources: OnceLock::new(),
            stats: Mutex::default(),
            config,
        })
    }

    pub(super) fn close(&self) {
        // After a fork the supervisors are not here, and one of them may have held a lock.
        if self.process == std::process::id() {
            self.pool.close();
            self.cache.iter().for_each(Cache::flush);
        }
    }

    pub(super) fn admit(&self, job: Job) -> Result<Admitted> {
        if self.process != std::process::id() {
            return Err(Error::Worker(
                "this engine was made before a fork; make a new one in this process".to_owned(),
            ));
        }
        job.task.check_size()?;
        let places = match &*job.task {
            Task::Cuda { program, options } => Places::new(program, options, self.toolchain.include_dirs())?,
            _ => Places::of_name(&job.name()),
        };
        Ok(Admitted {
            places: Arc::new(places),
            route: self.toolchain.route(&job.task)?,
            key: OnceLock::new(),
            job,
        })
    }

    /// A job for the pool, which will tell `done` how it ended.
    pub(super) fn ticket(
        &self,
        admitted: Admitted,
        cancel: &Cancel,
        done: impl FnOnce(Result<Compiled>) + Send + 'static,
    ) -> Ticket {
        let affinity = self
            .config
            .precompiled_headers
            .then(|| Affinity::of(&admitted.job.task, &admitted.places))
            .flatten();
        Ticket { admitted, affinity, cancel: cancel.clone(), waiting_since: None, done: Box::new(done) }
    }

    /// Looks in memory and on disk. The error says why the job missed.
    pub(crate) fn find(&self, admitted: &Admitted) -> Result<Compiled, String> {
        let found = self.cache.as_ref().ok_or("the cache is off")?.find(admitted.key(), &admitted.places)?;
        Ok(self.hit(found, admitted))
    }

    /// What [`find`](Self::find) will probably give, where it will take long to make sure.
    pub(super) fn guess(&self, admitted: &Admitted) -> Option<Compiled> {
        Some(Compiled::from_entry(self.cache.as_ref()?.guess(admitted.key())?, true, admitted))
    }

    pub(super) fn stats(&self) -> Stats {
        *lock(&self.stats)
    }

    fn resources(&self) -> (usize, u64) {
        const GIB: u64 = 1 << 30;
        *self.resources.get_or_init(|| {
            let (free, cores) = (os::free_memory(), thread::available_parallelism().map_or(1, usize::from));
            (
                cores.min((free / GIB).max(1).try_into().unwrap_or(usize::MAX)),
                (free / 4 * 3).clamp(GIB / 2, 16 * GIB),
            )
        })
    }

    pub(crate) fn workers(&self) -> usize {
        self.config.workers.unwrap_or_else(|| self.resources().0)
    }

    pub(crate) fn memory_limit(&self) -> u64 {
        self.config.memory_limit.unwrap_or_else(|| self.resources().1)
    }

    pub(crate) fn timeout(&self, job: &Job) -> Duration {
        job.timeout.unwrap_or(self.config.timeout)
    }

    pub(crate) fn setup(&self) -> Setup {
        Setup {
            toolkit: self.toolchain.toolkit.clone(),
            bundled_headers: self.toolchain.bundled_headers.clone(),
        }
    }

    pub(crate) fn count(&self, change: impl FnOnce(&mut Stats)) {
        change(&mut lock(&self.stats));
    }

    pub(crate) fn hit(&self, (entry, tier): (Entry, Tier), admitted: &Admitted) -> Compiled {
        self.count(|stats| match tier {
            Tier::Memory => stats.memory_hits += 1,
            Tier::Disk => stats.disk_hits += 1,
            Tier::Shared => stats.shared_hits += 1,
        });
        Compiled::from_entry(entry, true, admitted)
    }
}
