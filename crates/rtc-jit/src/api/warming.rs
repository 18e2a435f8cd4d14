//! Compiling the jobs of a record ahead of their use.

use std::{fmt, io, path::Path, sync::mpsc};

use rtc_core::{Arch, hooks::Cancel};

use crate::{Compiled, Engine, Error, Job, Result, record, schedule::Lane};

/// The jobs of a record, as they are compiled in the background. It yields each one's name and result as it ends.
///
/// Dropping it lets the jobs go on, for as long as the engine lives.
pub struct Warming {
    results: mpsc::Receiver<(String, Result<Compiled>)>,
    remaining: usize,
    /// Keeps the workers alive.
    _engine: Engine,
}

impl Engine {
    /// Starts to compile the jobs of a [record](crate::Config::record) into the cache, in the background and in the
    /// order of their first use. A job that the program asks for meanwhile moves to the front.
    ///
    /// They are compiled for `target`, or with `None` for the targets that were recorded. A file that does not exist
    /// yet has no jobs. A record holds source text, and is to be trusted like source.
    ///
    /// ```no_run
    /// let engine = rtc_jit::Engine::config().record("kernels.jobs").build()?;
    /// engine.warm("kernels.jobs", rtc_jit::Arch::sm(90))?;
    /// # Ok::<(), rtc_jit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file cannot be read or is no record, or the cache is off. A damaged job is passed over.
    pub fn warm(&self, record: impl AsRef<Path>, target: impl Into<Option<Arch>>) -> Result<Warming> {
        if self.state().cache.is_none() {
            return Err(Error::Config("a record is compiled into the cache, which is off".to_owned()));
        }
        let record = record.as_ref();
        let tasks = match record::read(record, target.into()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(rtc_core::Error::reading(&record.to_string_lossy()))?,
        };
        // As in a batch, all are counted before any starts, so that none borrows the cores that the others need.
        let prepare = |task| {
            let job = Job::new(task).background();
            (job.name(), self.prepare_unrecorded(job, Cancel::new()))
        };
        let jobs: Vec<_> = tasks.into_iter().map(prepare).collect();
        let (sender, results) = mpsc::channel();
        let warming = Warming { results, remaining: jobs.len(), _engine: self.clone() };
        for (name, job) in jobs {
            let sender = sender.clone();
            self.start(job, Lane::Bulk, move |result| drop(sender.send((name, result))));
        }
        Ok(warming)
    }
}

impl Iterator for Warming {
    type Item = (String, Result<Compiled>);

    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        self.results.recv().ok()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Warming {}

impl fmt::Debug for Warming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Warming").field("remaining", &self.remaining).finish_non_exhaustive()
    }
}
