use std::{
    pin::Pin,
    sync::{Arc, Condvar, Mutex, PoisonError},
    task::{Context, Poll, Waker},
};

use rtc_core::hooks::Cancel;

use super::Admitted;
use crate::{Compiled, Engine, Result, lock};

/// A submitted job. Wait for it, or `.await` it on any executor.
///
/// Dropping it lets the job go on, to fill the cache, for as long as the engine lives.
#[derive(Debug)]
#[must_use = "the job runs anyway, but its errors would go unseen"]
pub struct Pending {
    outcome: Arc<Outcome>,
    cancel: Cancel,
    /// Keeps the workers alive.
    _engine: Engine,
}

#[derive(Debug, Default)]
struct Outcome {
    state: Mutex<(Option<Result<Compiled>>, Option<Waker>)>,
    ready: Condvar,
}

impl Outcome {
    fn set(&self, result: Result<Compiled>) {
        let (_, waker) = std::mem::replace(&mut *lock(&self.state), (Some(result), None));
        self.ready.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Pending {
    pub(super) fn start(engine: &Engine, admitted: Result<Admitted>) -> Self {
        let (inner, outcome, cancel) = (engine.inner(), Arc::<Outcome>::default(), Cancel::new());
        let pending = Self { outcome: outcome.clone(), cancel, _engine: engine.clone() };
        let done = move |result| outcome.set(result);
        match admitted {
            Ok(admitted) => inner.pool.submit(inner, vec![inner.ticket(admitted, &pending.cancel, done)]),
            Err(error) => done(Err(error)),
        }
        pending
    }

    /// Blocks until the job has ended.
    pub fn wait(self) -> Result<Compiled> {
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
        if !self.is_ready() {
            self.outcome.set(Err(crate::Error::cancelled()));
        }
    }
}

impl Future for Pending {
    type Output = Result<Compiled>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = lock(&self.outcome.state);
        if let Some(result) = &state.0 {
            return Poll::Ready(result.clone());
        }
        state.1 = Some(context.waker().clone());
        Poll::Pending
    }
}
