//! The engine as its users see it.

mod batch;
mod config;
mod inner;
mod pending;

use std::{fmt, sync::Arc};

pub use config::{Config, Isolation};
pub use inner::Stats;
pub(crate) use inner::{Admitted, Inner};
pub use pending::Pending;
use rtc_core::Toolkit;

use self::batch::Batch;
use crate::{Assembler, Compiled, Job, Result, cache::Cache, parallel};

/// Compiles jobs in parallel, behind a cache. Clones share the workers, which end when the last is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Owner>);

/// Tells the users' handles from the supervisors', which must not keep the engine alive.
struct Owner(Arc<Inner>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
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

    fn with_config(config: Config) -> Result<Self> {
        Ok(Self(Arc::new(Owner(Arc::new(Inner::new(config)?)))))
    }

    fn inner(&self) -> &Arc<Inner> {
        &self.0.0
    }

    /// The toolkit that it compiles with.
    pub fn toolkit(&self) -> &Toolkit {
        &self.inner().toolchain.toolkit
    }

    /// What turns PTX into cubins here.
    pub fn assembler(&self) -> Assembler {
        self.inner().toolchain.assembler(false)
    }

    /// The most jobs that it runs at once.
    pub fn workers(&self) -> usize {
        self.inner().workers()
    }

    /// Its counters.
    pub fn stats(&self) -> Stats {
        self.inner().stats()
    }

    /// Compiles one job. A cached result is found on this thread.
    pub fn compile(&self, job: Job) -> Result<Compiled> {
        self.find_or_compile(&self.inner().admit(job)?)
    }

    /// Compiles one job, and returns its result with what `prepare` made of it, such as a loaded module.
    ///
    /// To save time, `prepare` may first be given a stored result whose headers are still being checked. If
    /// that proves outdated, its value is dropped and `prepare` runs again. It must have no other effect.
    #[doc(hidden)]
    pub fn compile_and<T>(&self, job: Job, prepare: impl Fn(&Compiled) -> T) -> Result<(Compiled, T)> {
        let admitted = self.inner().admit(job)?;
        let compile = || self.find_or_compile(&admitted);
        let (early, compiled) = match self.inner().guess(&admitted) {
            Some(guess) => parallel::join(|| Some((prepare(&guess), guess)), compile),
            None => (None, compile()),
        };
        let compiled = compiled?;
        let early = early.filter(|(_, guess)| guess.contents == compiled.contents);
        let prepared = early.map_or_else(|| prepare(&compiled), |(prepared, _)| prepared);
        Ok((compiled, prepared))
    }

    fn find_or_compile(&self, admitted: &Admitted) -> Result<Compiled> {
        self.inner().find(admitted).or_else(|_| Pending::start(self, Ok(admitted.clone())).wait())
    }

    /// Starts a job without blocking.
    pub fn submit(&self, job: Job) -> Pending {
        Pending::start(self, self.inner().admit(job))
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
        Batch::start(self, jobs)
    }

    /// Waits for uploads to the shared cache. Dropping the last clone does so too.
    pub fn flush(&self) {
        self.inner().cache.iter().for_each(Cache::flush);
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
