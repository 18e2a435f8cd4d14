//! A job that runs while its caller goes on.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{Arc, Condvar, Mutex, PoisonError, Weak},
    task::{Context, Poll, Waker},
};

use rtc_core::hooks::Cancel;

use crate::{Compiled, Engine, Error, Job, lock, pipeline::PreparedJob, schedule::Lane};

/// A submitted job. Wait for it, or `.await` it on any executor. Either moves it ahead of the jobs that
/// nobody is waiting for.
///
/// Dropping it lets the job go on, to fill the cache, for as long as the engine lives. See
/// [`cancel_on_drop`](Self::cancel_on_drop).
#[derive(Debug)]
#[must_use = "the job runs anyway, but its errors would go unseen"]
pub struct Pending<T = Compiled, E = Error> {
    outcome: Arc<Outcome<Result<T, E>>>,
    cancel: Cancel,
    cancels_on_drop: bool,
    job: Weak<PreparedJob>,
    /// A forked child has a copy of this value, and none of the threads that would give it a result.
    process: u32,
    /// Keeps the workers alive.
    engine: Engine,
}

#[derive(Debug)]
struct Outcome<R> {
    state: Mutex<State<R>>,
    ready: Condvar,
}

#[derive(Debug)]
struct State<R> {
    result: Option<R>,
    /// Of the task that awaits the result.
    waker: Option<Waker>,
}

impl<R> Outcome<R> {
    /// The first result stands, so that a cancellation and a late success cannot replace each other.
    fn set(&self, result: R) {
        let mut state = lock(&self.state);
        state.result.get_or_insert(result);
        let waker = state.waker.take();
        drop(state);
        self.ready.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Engine {
    /// Starts a job without blocking. It moves to the front once it is waited for.
    pub fn submit(&self, job: Job) -> Pending {
        self.submit_then(job, Ok)
    }

    /// The same, and passes a successful result through `then` on one of the engine's threads, for instance to
    /// load it.
    pub fn submit_then<T, E>(
        &self,
        job: Job,
        then: impl FnOnce(Compiled) -> Result<T, E> + Send + 'static,
    ) -> Pending<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let outcome = Arc::new(Outcome {
            state: Mutex::new(State { result: None, waker: None }),
            ready: Condvar::new(),
        });
        let cancel = Cancel::new();
        let lane = if job.is_background { Lane::Bulk } else { Lane::Fast };
        let prepared = self.prepare(job, cancel.clone());
        let pending = Pending {
            outcome: outcome.clone(),
            cancel,
            cancels_on_drop: false,
            job: prepared.as_ref().map_or(Weak::new(), Arc::downgrade),
            process: std::process::id(),
            engine: self.clone(),
        };
        self.start(prepared, lane, move |result| {
            let finished = catch_unwind(AssertUnwindSafe(|| then(result?)));
            outcome.set(finished.unwrap_or_else(|_| Err(Error::panicked().into())));
        });
        pending
    }
}

impl<T, E: From<Error>> Pending<T, E> {
    fn move_up(&self) {
        if self.process != std::process::id() {
            let error = Error::Worker("this job was submitted before a fork; submit it again".to_owned());
            self.outcome.set(Err(error.into()));
        } else if let Some(job) = self.job.upgrade() {
            job.move_up(self.engine.state());
        }
    }

    /// Blocks until the job has ended.
    ///
    /// # Errors
    /// Those of [`Engine::compile`].
    pub fn wait(self) -> Result<T, E> {
        self.move_up();
        let mut state = lock(&self.outcome.state);
        loop {
            match state.result.take() {
                Some(result) => return result,
                None => state = self.outcome.ready.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    /// Whether [`wait`](Self::wait) would return at once. Asking does not move the job up.
    pub fn is_ready(&self) -> bool {
        lock(&self.outcome.state).result.is_some()
    }

    /// Stops this job, queued or running. Unless it has ended already, its result is an error.
    pub fn cancel(&self) {
        self.cancel.cancel();
        self.outcome.set(Err(Error::cancelled().into()));
    }

    /// Makes dropping it stop the job, as an async timeout or `select!` does with a future that it gives up.
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }
}

impl<T, E> Drop for Pending<T, E> {
    fn drop(&mut self) {
        if self.cancels_on_drop {
            self.cancel.cancel();
        }
    }
}

impl<T: Clone, E: Clone + From<Error>> Future for Pending<T, E> {
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.move_up();
        let mut state = lock(&self.outcome.state);
        if let Some(result) = &state.result {
            return Poll::Ready(result.clone());
        }
        state.waker = Some(context.waker().clone());
        Poll::Pending
    }
}
