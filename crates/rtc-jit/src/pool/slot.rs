//! One supervisor thread: from a ticket to its result, through the cache or its worker.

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
    cache::{Cache, Entry, Key},
    compile::{Request, Reuse},
    engine::Shared,
    toolchain::Route,
};

/// How long a slot waits for another job before it spends its idleness on precompiling headers.
const WARM_UP_DELAY: Duration = Duration::from_millis(10);

pub(super) struct Slot {
    shared: Arc<Shared>,
    waiter: Arc<Waiter>,
    /// Started by the first miss. It must end before this thread does.
    worker: Option<Worker>,
    /// The last request, if its headers are worth precompiling.
    warm_up: Option<Request>,
}

impl Slot {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, waiter: Arc::default(), worker: None, warm_up: None }
    }

    pub(super) fn run(mut self) {
        let shared = self.shared.clone();
        loop {
            let patience = if self.warm_up.is_some() { WARM_UP_DELAY } else { shared.config.idle_timeout };
            match (shared.pool.next(&self.waiter, patience), self.warm_up.take()) {
                (Some((rank, ticket)), _) => self.handle(rank, ticket),
                (None, Some(request)) => self.precompile(request),
                (None, None) if shared.pool.try_leave() => return,
                (None, None) => {}
            }
        }
    }

    fn handle(&mut self, rank: Rank, ticket: Ticket) {
        let shared = self.shared.clone();
        let finished = match (shared.toolchain.route(&ticket.job.task), &shared.cache) {
            _ if ticket.is_cancelled() => Some((ticket, Err(Error::cancelled()))),
            (Err(error), _) => Some((ticket, Err(error.into()))),
            (Ok(route), Some(cache)) => self.through_cache(cache, route, rank, ticket),
            (Ok(route), None) => {
                let result = self.compile(&ticket, route, None);
                Some((ticket, result))
            }
        };
        shared.pool.finish();
        if let Some((ticket, result)) = finished {
            // A waker is the user's code.
            let _ = catch_unwind(AssertUnwindSafe(|| (ticket.done)(result)));
        }
    }

    /// `None` if the job has to wait for another compile of its key.
    fn through_cache(
        &mut self,
        cache: &Cache,
        route: Route,
        rank: Rank,
        ticket: Ticket,
    ) -> Option<(Ticket, Result<Compiled>)> {
        let shared = self.shared.clone();
        let key = ticket.waiting.map_or_else(|| Key::new(&ticket.job.task, &route), |(key, _)| key);
        let find = |ticket: &Ticket| {
            cache.find(&key, &ticket.places).map(|found| shared.hit(found, &ticket.job, &ticket.places))
        };
        if ticket.waiting.is_none()
            && let Ok(compiled) = find(&ticket)
        {
            return Some((ticket, Ok(compiled)));
        }
        let mut ticket = shared.pool.claim(key, rank, ticket)?;
        let claim = cache.claim(&key);
        // The holder may have been stopped, so nobody waits for longer than a compile may take.
        if claim.is_none()
            && ticket.waiting.get_or_insert((key, Instant::now())).1.elapsed() < shared.timeout(&ticket.job)
        {
            shared.pool.defer(rank, ticket);
            shared.pool.release(&shared, &key);
            return None;
        }
        // Whoever had the key before may have stored the result by now.
        let result = find(&ticket).or_else(|reason| match cache.find_shared(&key, &ticket.places) {
            Some(found) => Ok(shared.hit(found, &ticket.job, &ticket.places)),
            None => {
                tracing::debug!(program = ticket.job.name(), %key, reason, "cache miss");
                self.compile(&ticket, route, Some((cache, &key)))
            }
        });
        drop(claim);
        shared.pool.release(&shared, &key);
        Some((ticket, result))
    }

    fn compile(&mut self, ticket: &Ticket, route: Route, store: Option<(&Cache, &Key)>) -> Result<Compiled> {
        let shared = self.shared.clone();
        let _permit = shared.permits.acquire();
        let (expected, spare) = shared.pool.prospects(ticket.affinity, shared.workers());
        let request = Request {
            task: ticket.job.task.clone(),
            places: ticket.places.clone(),
            route,
            threads: if shared.permits.are_shared() { 1 } else { 1 + spare },
            reuse: Reuse { affinity: ticket.affinity, expected, is_warm_up: false },
        };
        let limits = Limits {
            timeout: shared.timeout(&ticket.job),
            memory: ticket.job.memory_limit.unwrap_or_else(|| shared.memory_limit()),
            is_cancelled: &|| ticket.is_cancelled() || shared.pool.is_closed(),
            cancel: Some(ticket.job.cancel.as_ref().unwrap_or(&ticket.cancel)),
        };
        shared.count(|stats| stats.compiles += 1);
        let Response { result, precompiled } = self.ask_worker(&request, &limits)?;
        self.warm_up = (precompiled.wants_warm_up && !shared.permits.are_shared()).then_some(request);

        let mut product = result?;
        shared.count(|stats| stats.precompiled_header_uses += u64::from(product.used_pch));
        product.contents.log = ticket.places.abstract_log(&product.contents.log);
        let entry =
            Entry { dependencies: Arc::new(product.dependencies), contents: Arc::new(product.contents) };
        if let Some((cache, key)) = store.filter(|_| product.is_cacheable) {
            cache.put(key, &entry);
        }
        Ok(Compiled::from_entry(entry, false, &ticket.job, &ticket.places))
    }

    fn ask_worker(&mut self, request: &Request, limits: &Limits) -> Result<Response> {
        self.waiter.set_held([]);
        let mut worker = match self.worker.take().filter(|worker| worker.is_fit(limits.memory)) {
            Some(worker) => worker,
            None => {
                self.shared.count(|stats| stats.workers_started += 1);
                self.shared.launcher.start(self.shared.setup())?
            }
        };
        let answer = worker.run(request, limits)?;
        self.waiter.set_held(answer.precompiled.held.iter().copied());
        self.worker = Some(worker).filter(|worker| worker.is_fit(u64::MAX));
        Ok(answer)
    }

    /// Precompiles the last job's headers, so that the next kernel on them is quick.
    fn precompile(&mut self, mut request: Request) {
        let (shared, waiter) = (self.shared.clone(), self.waiter.clone());
        let Some(affinity) = request.reuse.affinity.filter(|_| self.worker.is_some()) else { return };
        if shared.pool.begin_warm_up(&waiter, affinity) {
            request.reuse.is_warm_up = true;
            let is_cancelled = &|| shared.pool.interrupts_warm_up(&waiter, affinity);
            let limits = Limits {
                timeout: shared.config.timeout,
                memory: shared.memory_limit(),
                is_cancelled,
                cancel: None,
            };
            // Without it the next job is merely as slow as the last.
            let _ = self.ask_worker(&request, &limits);
            shared.pool.end_warm_up(&waiter);
        }
    }
}
