use std::{
    collections::HashMap,
    fmt,
    panic::resume_unwind,
    sync::{Arc, Mutex, OnceLock, mpsc},
    thread,
    time::Duration,
};

use rtc_core::{Toolkit, hooks::Cancel};

use crate::{
    Assembler, Compiled, Config, Error, Job, Pending, Result,
    cache::{Cache, DiskCache, Entry, Key, Tier},
    compile::{Affinity, Setup},
    job::Task,
    lock, os,
    pending::Outcome,
    pool::{Launcher, Permits, Pool, Ticket},
    sources::{Places, digest_of},
    toolchain::Toolchain,
};

/// Compiles jobs in parallel, behind a cache. Clones share the workers, which end when the last is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Owner>);

/// Tells the users' handles from the slots', which must not keep the engine alive.
struct Owner(Arc<Shared>);

pub(crate) struct Shared {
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

impl Engine {
    /// An engine with the default settings and the toolkit that the environment selects.
    pub fn new() -> Result<Self> {
        Self::config().build()
    }

    /// The default settings, to change and then [`build`](Config::build).
    pub fn config() -> Config {
        Config::default()
    }

    pub(crate) fn with_config(mut config: Config) -> Result<Self> {
        if config.workers == Some(0) {
            return Err(Error::Config("an engine needs at least one worker".to_owned()));
        }
        let toolkit = config.toolkit.take().map_or_else(Toolkit::find, Ok)?;
        let launcher = Launcher::new(config.isolation.clone())?;
        // The heap for precompiled headers is the whole process's, and here that is the host.
        config.precompiled_headers &= !matches!(launcher, Launcher::InProcess);
        let cache_dir =
            DiskCache::locate(config.cache_dir.clone(), config.cache_size)?.map(|disk| disk.dir().to_owned());
        Ok(Self(Arc::new(Owner(Arc::new(Shared {
            toolchain: Toolchain::new(toolkit, !matches!(launcher, Launcher::Program(_)), cache_dir)?,
            cache: config.cache.then(|| Cache::new(&config)).transpose()?,
            launcher,
            pool: Pool::new(),
            permits: Permits::new(config.jobserver.clone()),
            process: std::process::id(),
            resources: OnceLock::new(),
            stats: Mutex::default(),
            config,
        })))))
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    /// The toolkit that it compiles with.
    pub fn toolkit(&self) -> &Toolkit {
        &self.shared().toolchain.toolkit
    }

    /// What turns PTX into cubins here.
    pub fn assembler(&self) -> Assembler {
        self.shared().toolchain.assembler(false)
    }

    /// The most jobs that it runs at once.
    pub fn workers(&self) -> usize {
        self.shared().workers()
    }

    /// Its counters.
    pub fn stats(&self) -> Stats {
        *lock(&self.shared().stats)
    }

    /// Compiles one job. A cached result is found on this thread.
    pub fn compile(&self, job: Job) -> Result<Compiled> {
        let (shared, places) = (self.shared(), self.admit(&job)?);
        if let Some(cache) = &shared.cache
            && let Ok(found) = cache.find(&Key::new(&job.task, &shared.toolchain.route(&job.task)?), &places)
        {
            return Ok(shared.hit(found, &job, &places));
        }
        self.submit(job).wait()
    }

    /// Compiles one job, and returns its result with what `prepare` made of it, such as a loaded module.
    ///
    /// To save time, `prepare` may first be given a stored result whose headers are still being checked. If
    /// that proves outdated, its value is dropped and `prepare` runs again. It must have no other effect.
    pub fn compile_and<T>(&self, job: Job, prepare: impl Fn(&Compiled) -> T) -> Result<(Compiled, T)> {
        let (shared, places) = (self.shared(), self.admit(&job)?);
        let route = shared.toolchain.route(&job.task)?;
        let guess = shared.cache.as_ref().and_then(|cache| cache.guess(&Key::new(&job.task, &route)));
        let overlapped = guess.and_then(|guess| {
            thread::scope(|scope| {
                let checked =
                    thread::Builder::new().spawn_scoped(scope, || self.compile(job.clone())).ok()?;
                let guess = Compiled::from_entry(guess, true, &job, &places);
                let early = (prepare(&guess), guess);
                Some((checked.join().unwrap_or_else(|panic| resume_unwind(panic)), Some(early)))
            })
        });
        let (compiled, early) = overlapped.unwrap_or_else(|| (self.compile(job), None));
        let compiled = compiled?;
        let early = early.filter(|(_, guess)| guess.contents == compiled.contents);
        let prepared = early.map_or_else(|| prepare(&compiled), |(prepared, _)| prepared);
        Ok((compiled, prepared))
    }

    /// Compiles jobs in parallel and returns their results in the same order. One failure costs one result.
    pub fn compile_all(&self, jobs: impl IntoIterator<Item = Job>) -> Vec<Result<Compiled>> {
        let mut results: Vec<_> = self.compile_each(jobs).collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Starts jobs in parallel and yields each one's index and result as it ends. Dropping the iterator
    /// cancels the rest.
    pub fn compile_each<J: IntoIterator<Item = Job>>(
        &self,
        jobs: J,
    ) -> impl Iterator<Item = (usize, Result<Compiled>)> + use<J> {
        let (sender, results) = mpsc::channel();
        // Equal jobs are compiled once, even with the cache off.
        let (mut groups, mut known) = (Vec::<(Job, Vec<usize>)>::new(), HashMap::new());
        for (index, job) in jobs.into_iter().enumerate() {
            let is_plain = job.cancel.is_none() && job.task.check_size().is_ok();
            let identity = is_plain.then(|| digest_of(&(&job.task, job.timeout, job.memory_limit)));
            match identity
                .map(|identity| *known.entry(identity).or_insert(groups.len()))
                .and_then(|group| groups.get_mut(group))
            {
                Some((_, indices)) => indices.push(index),
                None => groups.push((job, vec![index])),
            }
        }
        let batch = Batch { results, cancel: Cancel::new(), _engine: self.clone() };
        let tickets = groups.into_iter().filter_map(|(job, indices)| {
            let sender = sender.clone();
            let done = move |result: Result<Compiled>| {
                indices.into_iter().for_each(|index| drop(sender.send((index, result.clone()))))
            };
            self.ticket(job, &batch.cancel, done)
        });
        self.shared().pool.submit(self.shared(), tickets.collect());
        batch
    }

    /// Starts a job without blocking.
    pub fn submit(&self, job: Job) -> Pending {
        let pending =
            Pending { outcome: Arc::<Outcome>::default(), cancel: Cancel::new(), _engine: self.clone() };
        let outcome = pending.outcome.clone();
        if let Some(ticket) = self.ticket(job, &pending.cancel, move |result| outcome.set(result)) {
            self.shared().pool.submit(self.shared(), vec![ticket]);
        }
        pending
    }

    /// Waits for uploads to the shared cache. Dropping the last clone does so too.
    pub fn flush(&self) {
        self.shared().cache.iter().for_each(Cache::flush);
    }

    /// Checks a job and fixes the folders that its relative paths mean.
    fn admit(&self, job: &Job) -> Result<Arc<Places>> {
        if self.shared().process != std::process::id() {
            return Err(Error::Worker(
                "this engine was made before a fork; make a new one in this process".to_owned(),
            ));
        }
        job.task.check_size()?;
        Ok(Arc::new(match &*job.task {
            Task::Cuda { program, options } => {
                Places::new(program, options, self.shared().toolchain.include_dirs())?
            }
            _ => Places::of_name(&job.name()),
        }))
    }

    /// `None` if the job was refused, which `done` has then been told.
    fn ticket(
        &self,
        job: Job,
        cancel: &Cancel,
        done: impl FnOnce(Result<Compiled>) + Send + 'static,
    ) -> Option<Ticket> {
        let places = match self.admit(&job) {
            Ok(places) => places,
            Err(error) => {
                done(Err(error));
                return None;
            }
        };
        let affinity =
            self.shared().config.precompiled_headers.then(|| Affinity::of(&job.task, &places)).flatten();
        Some(Ticket { job, places, affinity, cancel: cancel.clone(), waiting: None, done: Box::new(done) })
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("toolkit", &self.toolkit().root())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // After a fork the slots are not here, and one of them may have held a lock.
        if self.0.process == std::process::id() {
            self.0.pool.close();
            self.0.cache.iter().for_each(Cache::flush);
        }
    }
}

struct Batch {
    results: mpsc::Receiver<(usize, Result<Compiled>)>,
    cancel: Cancel,
    _engine: Engine,
}

impl Iterator for Batch {
    type Item = (usize, Result<Compiled>);

    fn next(&mut self) -> Option<Self::Item> {
        self.results.recv().ok()
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Shared {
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

    pub(crate) fn hit(&self, (entry, tier): (Entry, Tier), job: &Job, places: &Arc<Places>) -> Compiled {
        self.count(|stats| match tier {
            Tier::Memory => stats.memory_hits += 1,
            Tier::Disk => stats.disk_hits += 1,
            Tier::Shared => stats.shared_hits += 1,
        });
        Compiled::from_entry(entry, true, job, places)
    }
}
