//! The threads on which submitted jobs run. They are started as needed, and end when idle.
//!
//! A job blocks its thread while it compiles. So there are more threads than jobs can compile at once,
//! and the rest are free for look-ups.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::{Poll, Waker},
    thread,
    time::{Duration, Instant},
};

use async_task::Runnable;

use crate::lock;

const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// Where a new job queues for its first look-up. Once it has begun, it is always in the fast lane. Lanes
/// order only the look-ups in the cache, and `Priority` orders the jobs that wait for a core.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Fast,
    Bulk,
}

pub(crate) struct Executor {
    most_threads: usize,
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    fast: VecDeque<Runnable>,
    bulk: VecDeque<Runnable>,
    /// The earliest comes first.
    timers: VecDeque<(Instant, Waker)>,
    threads: usize,
    /// The threads that are running a job.
    busy: usize,
}

impl Executor {
    pub(crate) fn new(most_threads: usize) -> Arc<Self> {
        Arc::new(Self { most_threads, state: Mutex::default(), has_work: Condvar::new() })
    }

    pub(crate) fn spawn(self: &Arc<Self>, lane: Lane, job: impl Future<Output = ()> + Send + 'static) {
        let executor = self.clone();
        let is_fast = AtomicBool::new(lane == Lane::Fast);
        let (runnable, task) = async_task::spawn(job, move |runnable| {
            let mut state = lock(&executor.state);
            if is_fast.swap(true, Ordering::Relaxed) {
                state.fast.push_back(runnable);
            } else {
                state.bulk.push_back(runnable);
            }
            executor.find_thread(state);
        });
        task.detach();
        runnable.schedule();
    }

    pub(crate) async fn sleep(self: &Arc<Self>, duration: Duration) {
        let due = Instant::now() + duration;
        poll_fn(|context| {
            if Instant::now() >= due {
                return Poll::Ready(());
            }
            let mut state = lock(&self.state);
            let place = state.timers.partition_point(|(earlier, _)| *earlier <= due);
            state.timers.insert(place, (due, context.waker().clone()));
            self.find_thread(state);
            Poll::Pending
        })
        .await;
    }

    /// Makes sure that a thread will see to the work that was just added.
    fn find_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        self.has_work.notify_one();
        let needed = state.busy + state.fast.len() + state.bulk.len() + usize::from(!state.timers.is_empty());
        if state.threads >= needed.min(self.most_threads) {
            return;
        }
        state.threads += 1;
        drop(state);
        let executor = self.clone();
        if thread::Builder::new()
            .name("rtc-job".to_owned())
            .spawn(move || executor.work(IDLE_TIMEOUT))
            .is_err()
        {
            // Where no thread can be started, the caller does the work.
            self.work(Duration::ZERO);
        }
    }

    fn work(&self, patience: Duration) {
        let mut state = lock(&self.state);
        let mut idle_since = Instant::now();
        loop {
            let next_timer =
                state.timers.front().map(|(due, _)| due.saturating_duration_since(Instant::now()));
            if next_timer == Some(Duration::ZERO)
                && let Some((_, waker)) = state.timers.pop_front()
            {
                drop(state);
                waker.wake();
                state = lock(&self.state);
            } else if let Some(runnable) = state.fast.pop_front().or_else(|| state.bulk.pop_front()) {
                state.busy += 1;
                // This thread may have been the one that watched the timers.
                if next_timer.is_some() {
                    self.has_work.notify_one();
                }
                drop(state);
                runnable.run();
                state = lock(&self.state);
                state.busy -= 1;
                idle_since = Instant::now();
            } else if let Some(wait) = next_timer.or(patience.checked_sub(idle_since.elapsed())) {
                state = self.has_work.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
            } else {
                state.threads -= 1;
                return;
            }
        }
    }
}
