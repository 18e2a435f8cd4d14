use std::{collections::HashMap, sync::mpsc};

use rtc_core::hooks::Cancel;

use crate::{Compiled, Engine, Job, Result, sources::digest_of};

/// Running jobs, as an iterator over each one's index and result. Dropping it cancels the rest.
pub(super) struct Batch {
    results: mpsc::Receiver<(usize, Result<Compiled>)>,
    cancel: Cancel,
    /// Keeps the workers alive.
    _engine: Engine,
}

impl Batch {
    pub(super) fn start(engine: &Engine, jobs: impl IntoIterator<Item = Job>) -> Self {
        let (inner, cancel, (sender, results)) = (engine.inner(), Cancel::new(), mpsc::channel());
        let mut tickets = Vec::new();
        for (job, indices) in merge_equal(jobs) {
            let sender = sender.clone();
            let done = move |result: Result<Compiled>| {
                indices.into_iter().for_each(|index| drop(sender.send((index, result.clone()))))
            };
            match inner.admit(job) {
                Ok(admitted) => tickets.push(inner.ticket(admitted, &cancel, done)),
                Err(error) => done(Err(error)),
            }
        }
        inner.pool.submit(inner, tickets);
        Self { results, cancel, _engine: engine.clone() }
    }
}

/// Each distinct job with the indices that ask for it, so that it is compiled once even with the cache off.
fn merge_equal(jobs: impl IntoIterator<Item = Job>) -> Vec<(Job, Vec<usize>)> {
    let (mut groups, mut group_of) = (Vec::new(), HashMap::new());
    for (index, job) in jobs.into_iter().enumerate() {
        let group = match job.cancel.is_none() && job.task.check_size().is_ok() {
            true => *group_of
                .entry(digest_of(&(&job.task, job.timeout, job.memory_limit)))
                .or_insert(groups.len()),
            false => groups.len(),
        };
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
