//! One thread of the pool: from a ticket to its result, through the cache or its worker.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    protocol::Response,
    queue::{Rank, Ticket, Waiter},
    worker::{Limits, Worker},
};
use crate::{
    Compiled, Error, Result,
    cache::{Cache, Entry},
    compile::{Request, Reuse, memory_share},
    engine::{Admitted, Inner},
};

/// How long a supervisor waits for another job before it spends its idleness on precompiling headers.
const WARM_UP_DELAY: Duration = Duration::from_millis(10);

pub(super) struct Supervisor {
    engine: Arc<Inner>,
    waiter: Arc<Waiter>,
    /// Started by the first miss. It must end before this thread does.
    worker: Option<Worker>,
    /// The last request, if its headers are worth precompiling.
    warm_up: Option<Request>,
}

impl Supervisor {
    pub(super) fn new(engine: Arc<Inner>) -> Self {
        Self { engine, waiter: Arc::default(), worker: None, warm_up: None }
    }

    pub(super) fn run(mut self) {
        let engine = self.engine.clone();
        loop {
            let patience = if self.warm_up.is_some() { WARM_UP_DELAY } else { engine.config.idle_timeout };
            match (engine.pool.next(&engine, &self.waiter, patience), self.warm_up.take()) {
                (Some((rank, ticket)), _) => self.handle(rank, ticket),
                (None, Some(request)) => self.precompile(request),
                (None, None) if engine.pool.try_leave() => return,
                (None, None) => {}
            }
        }
    }

    fn handle(&mut self, rank: Rank, ticket: Ticket) {
        let engine = self.engine.clone();
        let finished = match &engine.cache {
            _ if ticket.is_cancelled() => Some((Err(Error::cancelled()), ticket)),
            Some(cache) => self.through_cache(cache, rank, ticket),
            None => Some((unless_it_panics(|| self.compile(&ticket)), ticket)),
        };
        engine.pool.finish();
        if let Some((result, ticket)) = finished {
            ticket.end(result);
        }
    }

    /// `None` if the job has to wait for another compile of its key.
    fn through_cache(
        &mut self,
        cache: &Cache,
        rank: Rank,
        ticket: Ticket,
    ) -> Option<(Result<Compiled>, Ticket)> {
        let (engine, key) = (self.engine.clone(), *ticket.admitted.key());
        if ticket.waiting_since.is_none()
            && let Ok(Ok(compiled)) = unless_it_panics(|| Ok(engine.find(&ticket.admitted)))
        {
            return Some((Ok(compiled), ticket));
        }
        let mut ticket = engine.pool.claim(key, rank, ticket)?;
        let claim = cache.claim(&key);
        // The holder may have been stopped, so nobody waits for longer than a compile may take.
        if claim.is_none()
            && ticket.waiting_since.get_or_insert_with(Instant::now).elapsed()
                < engine.timeout(&ticket.admitted.job)
        {
            engine.pool.defer(rank, ticket);
            engine.pool.release(&engine, &key);
            return None;
        }
        let result = unless_it_panics(|| self.with_claim(cache, &ticket));
        drop(claim);
        engine.pool.release(&engine, &key);
        Some((result, ticket))
    }

    /// Whoever had the key before may have stored the result by now.
    fn with_claim(&mut self, cache: &Cache, ticket: &Ticket) -> Result<Compiled> {
        let (admitted, key) = (&ticket.admitted, ticket.admitted.key());
        let reason = match self.engine.find(admitted) {
            Ok(compiled) => return Ok(compiled),
            Err(reason) => reason,
        };
        if let Some(found) = cache.find_shared(key, &admitted.places) {
            return Ok(self.engine.hit(found, admitted));
        }
        tracing::debug!(program = admitted.job.name(), %key, reason, "cache miss");
        self.compile(ticket)
    }

    fn compile(&mut self, ticket: &Ticket) -> Result<Compiled> {
        let (engine, admitted @ Admitted { job, places, route, .. }) =
            (self.engine.clone(), &ticket.admitted);
        let is_cancelled = &|| {
            engine.pool.sweep();
            ticket.is_cancelled() || engine.pool.is_closed()
        };
        let _permit = engine.permits.acquire(is_cancelled).ok_or_else(Error::cancelled)?;
        let (expected, spare) = engine.pool.prospects(ticket.affinity, engine.workers());
        let mut request = Request {
            task: job.task.clone(),
            places: places.clone(),
            route: route.clone(),
            threads: if engine.permits.are_shared() { 1 } else { 1 + spare },
            reuse: Reuse { affinity: ticket.affinity, expected, is_warm_up: false },
        };
        let limits = Limits {
            started: Instant::now(),
            timeout: engine.timeout(job),
            memory: job.memory_limit.unwrap_or_else(|| engine.memory_limit()),
            is_cancelled,
            cancel: Some(job.cancel.as_ref().unwrap_or(&ticket.cancel)),
        };
        engine.count(|stats| stats.compiles += 1);
        let Response { result, precompiled } = self.ask_with_lent_cores(&mut request, limits)?;
        self.warm_up = (precompiled.wants_warm_up && !engine.permits.are_shared()).then_some(request);

        let mut product = result?;
        engine.count(|stats| stats.precompiled_header_uses += u64::from(product.used_pch));
        product.contents.log = places.abstract_log(&product.contents.log);
        let entry =
            Entry { dependencies: Arc::new(product.dependencies), contents: Arc::new(product.contents) };
        if let Some(cache) = engine.cache.as_ref().filter(|_| product.is_cacheable) {
            cache.put(admitted.key(), &entry);
        }
        Ok(Compiled::from_entry(entry, false, admitted))
    }

    /// Lent cores cost memory, so a job that takes too much with them is run again without.
    fn ask_with_lent_cores(&mut self, request: &mut Request, limits: Limits) -> Result<Response> {
        if let Some(share) =
            memory_share(&request.task, self.engine.toolchain.toolkit.version(), request.threads)
        {
            match self.ask_worker(request, &Limits { memory: limits.memory.min(share), ..limits }) {
                Err(Error::OutOfMemory { .. }) => request.threads = 1,
                answer => return answer,
            }
        }
        self.ask_worker(request, &limits)
    }

    fn ask_worker(&mut self, request: &Request, limits: &Limits) -> Result<Response> {
        self.waiter.set_held([]);
        let mut worker = match self.worker.take().filter(|worker| worker.is_fit(limits.memory)) {
            Some(worker) => worker,
            None => {
                self.engine.count(|stats| stats.workers_started += 1);
                self.engine.launcher.start(self.engine.setup())?
            }
        };
        let answer = worker.run(request, limits)?;
        self.waiter.set_held(answer.precompiled.held.iter().copied());
        self.worker = Some(worker).filter(|worker| worker.is_fit(u64::MAX));
        Ok(answer)
    }

    /// Precompiles the last job's headers, so that the next kernel on them is quick.
    fn precompile(&mut self, mut request: Request) {
        let (engine, waiter) = (self.engine.clone(), self.waiter.clone());
        let Some(affinity) = request.reuse.affinity.filter(|_| self.worker.is_some()) else { return };
        if engine.pool.begin_warm_up(&waiter, affinity) {
            request.reuse.is_warm_up = true;
            let is_cancelled = &|| engine.pool.interrupts_warm_up(&waiter, affinity);
            let limits = Limits {
                started: Instant::now(),
                timeout: engine.config.timeout,
                memory: engine.memory_limit(),
                is_cancelled,
                cancel: None,
            };
            // Without it the next job is merely as slow as the last.
            let _ = self.ask_worker(&request, &limits);
            engine.pool.end_warm_up(&waiter);
        }
    }
}

/// A `tracing` subscriber is the user's code. Should it or ours panic, the job must still end.
fn unless_it_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::Worker("the thread that ran this job panicked".to_owned())))
}
