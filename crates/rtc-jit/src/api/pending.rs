//! A job that runs while its caller goes on.

use std::{
    pin::Pin,
    sync::{Arc, Condvar, Mutex, PoisonError, Weak},
    task::{Context, Poll, Waker},
};

use rtc_core::hooks::Cancel;

use crate::{Compiled, Engine, Job, Result, lock, pipeline::PreparedJob, schedule::Lane};

/// A submitted job. Wait for it, or `.await` it on any executor. Either moves it ahead of the jobs that
/// nobody is waiting for.
///
/// Dropping it lets the job go on, to fill the cache, for as long as the engine lives.
#[derive(Debug)]
#[must_use = "the job runs anyway, but its errors would go unseen"]
pub struct Pending {
    outcome: Arc<Outcome>,
    cancel: Cancel,
    job: Weak<PreparedJob>,
    /// A forked child has a copy of this value, and none of the threads that would give it a result.
    process: u32,
    /// Keeps the workers alive.
    engine: Engine,
}

#[derive(Debug, Default)]
struct Outcome {
    state: Mutex<(Option<Result<Compiled>>, Option<Waker>)>,
    ready: Condvar,
}

impl Outcome {
    /// The first result stands, so that a cancellation and a late success cannot replace each other.
    fn set(&self, result: Result<Compiled>) {
        let mut state = lock(&self.state);
        state.0.get_or_insert(result);
        let waker = state.1.take();
        drop(state);
        self.ready.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Pending {
    pub(super) fn start(engine: &Engine, job: Job) -> Self {
        let outcome = Arc::<Outcome>::default();
        let cancel = Cancel::new();
        let lane = if job.is_background { Lane::Bulk } else { Lane::Fast };
        let prepared = engine.prepare(job, cancel.clone());
        let job = prepared.as_ref().map_or(Weak::new(), Arc::downgrade);
        let pending = Self {
            outcome: outcome.clone(),
            cancel,
            job,
            process: std::process::id(),
            engine: engine.clone(),
        };
        match prepared {
            Ok(job) => engine.start(job, lane, move |result| outcome.set(result)),
            Err(error) => outcome.set(Err(error)),
        }
        pending
    }

    fn move_up(&self) {
        if self.process != std::process::id() {
            self.outcome.set(Err(crate::Error::Worker(
                "this job was submitted before a fork; submit it again".to_owned(),
            )));
        } else if let Some(job) = self.job.upgrade()
            && job.mark_awaited()
        {
            self.engine.context().scheduler().reconsider(&*job);
        }
    }

    /// Blocks until the job has ended.
    ///
    /// # Errors
    /// Those of [`Engine::compile`].
    pub fn wait(self) -> Result<Compiled> {
        self.move_up();
        let mut state = lock(&self.outcome.state);
        loop {
            match state.0.take() {
                Some(result) => return result,
                None => state = self.outcome.ready.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&self) -> bool {
        lock(&self.outcome.state).0.is_some()
    }

    /// Stops this job, queued or running. Unless it has ended already, its result is an error.
    pub fn cancel(&self) {
        self.cancel.cancel();
        self.outcome.set(Err(crate::Error::cancelled()));
    }
}

impl Future for Pending {
    type Output = Result<Compiled>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.move_up();
        let mut state = lock(&self.outcome.state);
        if let Some(result) = &state.0 {
            return Poll::Ready(result.clone());
        }
        state.1 = Some(context.waker().clone());
        Poll::Pending
    }
}
