//! Many jobs at once.

use std::{cmp::Reverse, collections::HashMap, sync::mpsc};

use rtc_core::hooks::Cancel;

use crate::{Compiled, Engine, Job, Result, frontend::headers::digest_of, schedule::Lane};

/// Running jobs, as an iterator over each one's index and result. Dropping it cancels the rest.
pub(super) struct Batch {
    results: mpsc::Receiver<(usize, Result<Compiled>)>,
    cancel: Cancel,
    /// Keeps the workers alive.
    _engine: Engine,
}

impl Batch {
    pub(super) fn start(engine: &Engine, jobs: impl IntoIterator<Item = Job>) -> Self {
        let cancel = Cancel::new();
        let (sender, results) = mpsc::channel();
        let mut groups = merge_equal(jobs);
        groups.sort_by_cached_key(|(job, _)| Reverse(job.expected_cost()));
        // All are prepared, and so counted, before any starts. Otherwise the first would find the other cores idle
        // and borrow them for its assembler.
        let prepared: Vec<_> =
            groups.into_iter().map(|(job, indices)| (engine.prepare(job, cancel.clone()), indices)).collect();
        for (job, indices) in prepared {
            let sender = sender.clone();
            let done = move |result: Result<Compiled>| {
                for index in indices {
                    let _ = sender.send((index, result.clone()));
                }
            };
            engine.start(job, Lane::Bulk, done);
        }
        Self { results, cancel, _engine: engine.clone() }
    }
}

/// Each distinct job with the indices that ask for it, so that it is compiled once even with the cache off.
fn merge_equal(jobs: impl IntoIterator<Item = Job>) -> Vec<(Job, Vec<usize>)> {
    let mut groups = Vec::new();
    let mut group_of = HashMap::new();
    for (index, job) in jobs.into_iter().enumerate() {
        let mut group = groups.len();
        if job.cancel.is_none() && job.task.check_size().is_ok() {
            let identity = digest_of(&(&job.task, job.timeout, job.memory_limit, job.is_background));
            group = *group_of.entry(identity).or_insert(group);
        }
        if group == groups.len() {
            groups.push((job, Vec::new()));
        }
        groups[group].1.push(index);
    }
    groups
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
