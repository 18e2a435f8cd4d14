//! Which job runs next, and on which supervisor.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rtc_core::hooks::Cancel;

use super::supervisor::Supervisor;
use crate::{
    Compiled, Error, Result,
    cache::Key,
    compile::Affinity,
    engine::{Admitted, Inner},
    lock,
};

/// How far down the queue a supervisor looks for a job whose headers it has precompiled.
const AFFINITY_WINDOW: usize = 64;
/// How often a job looks again while another process compiles its key.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// How often the queue is cleared of cancelled jobs while every supervisor is busy.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);

/// A submitted job.
pub(crate) struct Ticket {
    pub(crate) admitted: Admitted,
    pub(crate) affinity: Option<Affinity>,
    /// The flag of its batch or its [`Pending`](crate::Pending), beside the job's own.
    pub(crate) cancel: Cancel,
    /// When it first had to wait for another process to compile its key.
    pub(crate) waiting_since: Option<Instant>,
    pub(crate) done: Box<dyn FnOnce(Result<Compiled>) + Send>,
}

impl Ticket {
    pub(super) fn end(self, result: Result<Compiled>) {
        // A waker is the user's code.
        let _ = catch_unwind(AssertUnwindSafe(|| (self.done)(result)));
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled() || self.admitted.job.cancel.as_ref().is_some_and(Cancel::is_cancelled)
    }
}

/// Batches in the order of their arrival, and in each the longest job first.
pub(super) type Rank = (u64, Reverse<u64>, usize);

pub(crate) struct Pool {
    state: Mutex<State>,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct State {
    ready: BTreeMap<Rank, Ticket>,
    ready_by_affinity: HashMap<Affinity, usize>,
    /// The keys that supervisors are compiling, each with the jobs that wait for it.
    claimed: HashMap<Key, Vec<(Rank, Ticket)>>,
    /// Jobs whose key another process is compiling, and when they are next due.
    deferred: Vec<(Rank, Ticket)>,
    retry_at: Option<Instant>,
    /// The supervisors that are waiting, the most recent last.
    idle: Vec<Arc<Waiter>>,
    supervisors: usize,
    /// The supervisors that have a job.
    busy: usize,
    batches: u64,
    /// When the queue was last cleared of cancelled jobs.
    swept_at: Option<Instant>,
}

/// How a waiting supervisor is woken.
#[derive(Default)]
pub(super) struct Waiter {
    wake: Condvar,
    is_woken: AtomicBool,
    /// The precompiled headers that its worker holds or is making.
    held: Mutex<HashSet<Affinity>>,
    warming: Mutex<Option<Affinity>>,
}

impl Waiter {
    pub(super) fn set_held(&self, held: impl IntoIterator<Item = Affinity>) {
        *lock(&self.held) = held.into_iter().collect();
    }

    fn holds(&self, affinity: Option<Affinity>) -> bool {
        affinity.is_some_and(|affinity| {
            lock(&self.held).contains(&affinity) || *lock(&self.warming) == Some(affinity)
        })
    }
}

impl State {
    fn push(&mut self, rank: Rank, ticket: Ticket) {
        ticket
            .affinity
            .iter()
            .for_each(|affinity| *self.ready_by_affinity.entry(*affinity).or_default() += 1);
        self.ready.insert(rank, ticket);
    }

    fn pop(&mut self, waiter: &Waiter) -> Option<(Rank, Ticket)> {
        if self.retry_at.take_if(|due| *due <= Instant::now()).is_some() {
            std::mem::take(&mut self.deferred).into_iter().for_each(|(rank, ticket)| self.push(rank, ticket));
        }
        let first = *self.ready.first_key_value()?.0;
        let mut window = self.ready.iter().take(AFFINITY_WINDOW).take_while(|(rank, _)| rank.0 == first.0);
        let rank = window.find(|(_, ticket)| waiter.holds(ticket.affinity)).map_or(first, |(rank, _)| *rank);
        Some((rank, self.remove(&rank)?))
    }

    fn remove(&mut self, rank: &Rank) -> Option<Ticket> {
        let ticket = self.ready.remove(rank)?;
        if let Some(affinity) = ticket.affinity
            && let Some(count) = self.ready_by_affinity.remove(&affinity).filter(|count| *count > 1)
        {
            self.ready_by_affinity.insert(affinity, count - 1);
        }
        Some(ticket)
    }

    /// Finds a supervisor for one more job: one with its headers, else one that is truly idle, else a new one.
    fn wake_supervisor(&mut self, engine: &Arc<Inner>, affinity: Option<Affinity>) -> std::io::Result<()> {
        let best = self.idle.iter().rposition(|waiter| waiter.holds(affinity));
        let best = best.or_else(|| self.idle.iter().rposition(|waiter| lock(&waiter.warming).is_none()));
        if best.is_none() && self.supervisors < engine.workers() {
            let supervisor = Supervisor::new(engine.clone());
            thread::Builder::new().name("rtc-supervisor".to_owned()).spawn(|| supervisor.run())?;
            self.supervisors += 1;
        } else if let Some(index) = best.or(self.idle.len().checked_sub(1)) {
            let waiter = self.idle.remove(index);
            waiter.is_woken.store(true, Ordering::Relaxed);
            waiter.wake.notify_one();
        }
        Ok(())
    }
}

impl Pool {
    pub(crate) fn new() -> Self {
        Self { state: Mutex::default(), is_closed: AtomicBool::new(false) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn submit(&self, engine: &Arc<Inner>, tickets: Vec<Ticket>) {
        let cost = |ticket: &Ticket| Reverse(ticket.admitted.job.expected_cost());
        let tickets: Vec<_> = tickets.into_iter().map(|ticket| (cost(&ticket), ticket)).collect();
        let mut state = self.state();
        state.batches += 1;
        let batch = state.batches;
        self.enqueue(
            state,
            engine,
            tickets
                .into_iter()
                .enumerate()
                .map(|(index, (cost, ticket))| ((batch, cost, index), ticket))
                .collect(),
        );
    }

    fn enqueue(&self, mut state: MutexGuard<'_, State>, engine: &Arc<Inner>, tickets: Vec<(Rank, Ticket)>) {
        let affinities: Vec<_> =
            tickets.iter().take(engine.workers()).map(|(_, ticket)| ticket.affinity).collect();
        tickets.into_iter().for_each(|(rank, ticket)| state.push(rank, ticket));
        let woken = affinities.into_iter().try_for_each(|affinity| state.wake_supervisor(engine, affinity));
        if let (Err(error), 0) = (woken, state.supervisors) {
            let stranded = std::mem::take(&mut state.ready);
            drop(state);
            stranded
                .into_values()
                .for_each(|ticket| ticket.end(Err(Error::Worker(format!("cannot start a thread: {error}")))));
        }
    }

    /// Waits up to `patience` for a job.
    pub(super) fn next(
        &self,
        engine: &Arc<Inner>,
        waiter: &Arc<Waiter>,
        patience: Duration,
    ) -> Option<(Rank, Ticket)> {
        let (mut state, started) = (self.state(), Instant::now());
        loop {
            state.idle.retain(|idle| !Arc::ptr_eq(idle, waiter));
            waiter.is_woken.store(false, Ordering::Relaxed);
            if !self.is_closed()
                && let Some((rank, ticket)) = state.pop(waiter)
            {
                state.busy += 1;
                if !state.deferred.is_empty() {
                    // Somebody has to go on looking after those. Failing that, they wait for this job.
                    let _ = state.wake_supervisor(engine, None);
                }
                return Some((rank, ticket));
            }
            let left = patience.saturating_sub(started.elapsed());
            if self.is_closed() || left.is_zero() && state.deferred.is_empty() {
                return None;
            }
            state.idle.push(waiter.clone());
            let wait = if state.deferred.is_empty() { left } else { RETRY_INTERVAL };
            state = waiter.wake.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Ends the queued jobs that were cancelled, unless that was done just now.
    pub(super) fn sweep(&self) {
        let mut state = self.state();
        if state.swept_at.is_some_and(|time| time.elapsed() < SWEEP_INTERVAL) {
            return;
        }
        state.swept_at = Some(Instant::now());
        let ranks: Vec<_> =
            state.ready.iter().filter(|(_, ticket)| ticket.is_cancelled()).map(|(rank, _)| *rank).collect();
        let cancelled: Vec<_> = ranks.iter().filter_map(|rank| state.remove(rank)).collect();
        drop(state);
        cancelled.into_iter().for_each(|ticket| ticket.end(Err(Error::cancelled())));
    }

    /// Ends what [`next`](Self::next) began.
    pub(super) fn finish(&self) {
        self.state().busy -= 1;
    }

    /// Ends a supervisor, unless a job has come meanwhile.
    pub(super) fn try_leave(&self) -> bool {
        let mut state = self.state();
        let leaves = self.is_closed() || state.ready.is_empty() && state.deferred.is_empty();
        state.supervisors -= usize::from(leaves);
        leaves
    }

    /// How many more jobs like this one a supervisor can expect, and how many idle cores it may borrow.
    pub(super) fn prospects(&self, affinity: Option<Affinity>, workers: usize) -> (usize, usize) {
        let state = self.state();
        let queued =
            affinity.and_then(|affinity| state.ready_by_affinity.get(&affinity)).copied().unwrap_or(0);
        let spare = workers.saturating_sub(state.busy);
        (
            queued.saturating_sub(spare).div_ceil(workers),
            spare.saturating_sub(state.ready.len()) / state.busy.max(1),
        )
    }

    /// Claims a key among this engine's supervisors. If another has it, the job is queued again when that one is done.
    pub(super) fn claim(&self, key: Key, rank: Rank, ticket: Ticket) -> Option<Ticket> {
        let mut state = self.state();
        match state.claimed.get_mut(&key) {
            Some(waiting) => {
                waiting.push((rank, ticket));
                None
            }
            None => {
                state.claimed.insert(key, Vec::new());
                Some(ticket)
            }
        }
    }

    pub(super) fn release(&self, engine: &Arc<Inner>, key: &Key) {
        let mut state = self.state();
        let waiting = state.claimed.remove(key).unwrap_or_default();
        self.enqueue(state, engine, waiting);
    }

    /// Sets a job aside for a moment, so that the supervisor can do others while another process compiles this one.
    pub(super) fn defer(&self, rank: Rank, ticket: Ticket) {
        let mut state = self.state();
        state.deferred.push((rank, ticket));
        state.retry_at.get_or_insert(Instant::now() + RETRY_INTERVAL);
    }

    /// Lists a supervisor as idle while it precompiles, unless there is work or another supervisor has these headers.
    pub(super) fn begin_warm_up(&self, waiter: &Arc<Waiter>, affinity: Affinity) -> bool {
        let mut state = self.state();
        let begins = !self.is_closed()
            && state.ready.is_empty()
            && !state.idle.iter().any(|idle| idle.holds(Some(affinity)));
        if begins {
            *lock(&waiter.warming) = Some(affinity);
            state.idle.push(waiter.clone());
        }
        begins
    }

    /// Whether a supervisor that precompiles is needed for a job that would not gain from it.
    pub(super) fn interrupts_warm_up(&self, waiter: &Waiter, affinity: Affinity) -> bool {
        let state = self.state();
        let is_needed = waiter.is_woken.load(Ordering::Relaxed) && !state.ready.is_empty();
        self.is_closed() || is_needed && !state.ready_by_affinity.contains_key(&affinity)
    }

    pub(super) fn end_warm_up(&self, waiter: &Waiter) {
        *lock(&waiter.warming) = None;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Drops what is queued and tells every supervisor to end. Nobody waits for these jobs any more.
    pub(crate) fn close(&self) {
        let mut state = self.state();
        self.is_closed.store(true, Ordering::Relaxed);
        state.ready.clear();
        state.deferred.clear();
        state.idle.drain(..).for_each(|waiter| waiter.wake.notify_one());
    }
}
