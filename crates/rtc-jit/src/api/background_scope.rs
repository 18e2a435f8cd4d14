//! The priority of the compiles on a thread that prepares a member of a [`Family`](crate::Family).
//!
//! The member is built by the user's closure, which calls `Engine::compile` as anywhere else. A thread-local makes
//! those calls background jobs, until a caller waits for the member.

use std::{
    cell::RefCell,
    sync::{Arc, Mutex, Weak},
};

use crate::{lock, pipeline::PreparedJob, state::EngineState};

thread_local! {
    static OF_THIS_THREAD: RefCell<Option<Arc<BackgroundScope>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(super) struct BackgroundScope(Mutex<State>);

#[derive(Default)]
struct State {
    is_awaited: bool,
    /// The job that the thread is blocked on.
    job: Option<(Weak<EngineState>, Weak<PreparedJob>)>,
}

impl BackgroundScope {
    /// Runs `work`, whose blocking compiles belong to this scope.
    pub(super) fn apply<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        OF_THIS_THREAD.set(Some(self.clone()));
        let result = work();
        OF_THIS_THREAD.set(None);
        result
    }

    pub(super) fn of_this_thread() -> Option<Arc<Self>> {
        OF_THIS_THREAD.try_with(|scope| scope.borrow().clone()).ok().flatten()
    }

    /// Notes the job that the thread is about to block on.
    pub(super) fn follow(&self, engine: &Arc<EngineState>, job: &Arc<PreparedJob>) {
        let mut state = lock(&self.0);
        state.job = Some((Arc::downgrade(engine), Arc::downgrade(job)));
        if state.is_awaited {
            job.mark_awaited();
        }
    }

    /// Moves the thread's present job to the front, and its later ones.
    pub(super) fn raise(&self) {
        let mut state = lock(&self.0);
        state.is_awaited = true;
        if let Some((engine, job)) = state.job.take()
            && let Some((engine, job)) = engine.upgrade().zip(job.upgrade())
        {
            job.move_up(&engine);
        }
    }
}
