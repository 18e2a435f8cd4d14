//! What the scheduler and a worker tell each other about precompiled headers.

use serde::{Deserialize, Serialize};

use super::{plan::definition, prefix::Prefix};
use crate::{
    job::Task,
    sources::{Digest, Places, digest_of},
};

/// Identifies the tasks that are likely to share a precompiled header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Affinity(Digest);

impl Affinity {
    pub(crate) fn of(task: &Task, places: &Places) -> Option<Self> {
        let Task::Cuda { program, options } = task else { return None };
        let options = options.clone().retain(|flag| definition(flag).is_none());
        let headers: Vec<_> =
            program.headers().map(|(name, text)| (name, serde_bytes::Bytes::new(text))).collect();
        Some(Self(digest_of(&(Prefix::of(program.source()).directives, options, headers, places))))
    }
}

/// What the scheduler knows of a task's prospects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reuse {
    /// `None` where precompiled headers are off.
    pub(crate) affinity: Option<Affinity>,
    /// How many more queued tasks of that affinity this worker can expect.
    pub(crate) expected: usize,
    /// Nobody waits for the result: the worker is idle, and only the precompiled header matters.
    pub(crate) is_warm_up: bool,
}

impl Reuse {
    pub(crate) fn is_rare(&self) -> bool {
        self.expected == 0 && !self.is_warm_up
    }
}

/// What a worker tells the scheduler after each task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PchReport {
    pub(crate) held: Vec<Affinity>,
    /// The next task like the last would gain enough from a warm-up.
    pub(crate) wants_warm_up: bool,
}
