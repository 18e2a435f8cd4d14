//! Finds a process for each job, and takes it back afterwards.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use once_cell::sync::OnceCell;

use super::{
    Supervision,
    fork_server::{ForkServer, NoFork},
    launcher,
    pool::{PausedCompiler, Pool},
    protocol::{self, Order},
};
use crate::{
    Result,
    error::no_thread,
    frontend::{
        Request, Setup, Task,
        nvrtc::pause::{ParsedPrefix, PausePlan},
    },
    lock,
    sys::{self, Process, WorkerProgram},
};

/// A worker that holds this much between jobs is replaced: the libraries leak, and freed memory is kept.
const RETIRE_ABOVE: u64 = 1 << 30;

/// The most workers that parse ahead, in all and for one set of headers, and the free memory that another needs.
const MOST_AHEAD: usize = 16;
const MOST_AHEAD_ALIKE: usize = 4;
const ROOM_FOR_AHEAD: u64 = 2 << 30;

/// Where in its source the process for a job begins.
pub(super) enum Origin {
    /// At the first line.
    FirstLine,
    /// Where this compiler, of which it is a fork, was paused.
    Paused(Arc<PausedCompiler>),
    /// After the last include, up to which it has parsed an earlier job by itself.
    ParsedAhead,
}

impl Origin {
    pub(super) fn into_paused(self) -> Option<Arc<PausedCompiler>> {
        if let Self::Paused(paused) = self { Some(paused) } else { None }
    }
}

pub(super) struct Processes {
    program: WorkerProgram,
    setup: Setup,
    idle_timeout: Duration,
    /// Started by the first job.
    pool: OnceCell<Pool>,
    /// Held while the template worker is spawned, so that there is only one.
    spawning: Mutex<()>,
    /// False on Windows, and once the system has refused to fork the template worker, as emulators do.
    can_fork: AtomicBool,
    started: AtomicU64,
}

impl Processes {
    pub(super) fn new(program: WorkerProgram, setup: Setup, idle_timeout: Duration) -> Self {
        Self {
            program,
            setup,
            idle_timeout,
            pool: OnceCell::new(),
            spawning: Mutex::new(()),
            can_fork: AtomicBool::new(sys::CAN_FORK),
            started: AtomicU64::new(0),
        }
    }

    pub(super) fn started(&self) -> u64 {
        self.started.load(Ordering::Relaxed)
    }

    pub(super) fn can_fork(&self) -> bool {
        self.can_fork.load(Ordering::Relaxed)
    }

    /// The process that has the least left to parse for a job.
    pub(super) fn take(
        &self,
        request: &Request,
        plan: Option<&PausePlan>,
        supervision: Supervision,
    ) -> Result<(Process, Origin)> {
        let pool = self.pool.get_or_try_init(|| Pool::start(self.idle_timeout)).map_err(no_thread)?;
        if let Some(plan) = plan.filter(|_| self.can_fork()) {
            if let Some((fork, paused)) = self.fork_paused(pool, plan) {
                if (supervision.has_idle_core)() {
                    paused.server.prepare_spare();
                }
                return Ok((fork, Origin::Paused(paused)));
            }
        } else if let Some(worker) = plan.and_then(|plan| self.take_ahead(pool, plan)) {
            return Ok((worker, Origin::ParsedAhead));
        } else if let Some(worker) = take_idle(pool, request, supervision.memory_limit) {
            return Ok((worker, Origin::FirstLine));
        }
        // Many programs compile one job and no more, so the first is spawned directly, without a template worker.
        let is_first = self.started.fetch_add(1, Ordering::Relaxed) == 0;
        let worker = if is_first { self.spawn(pool)? } else { self.start(pool, request)? };
        Ok((worker, Origin::FirstLine))
    }

    fn fork_paused(&self, pool: &Pool, plan: &PausePlan) -> Option<(Process, Arc<PausedCompiler>)> {
        loop {
            let work_left = |compiler: &Arc<PausedCompiler>| plan.includes_left(&compiler.parsed);
            let paused = pool.unused().paused.choose(work_left, Instant::now())?.clone();
            match paused.server.fork(None) {
                Ok(fork) => return Some((fork, paused)),
                Err(_) => self.discard(&paused),
            }
        }
    }

    /// A worker that has compiled nothing yet.
    fn start(&self, pool: &Pool, request: &Request) -> Result<Process> {
        let nvrtc = matches!(*request.task, Task::Cuda { .. }).then_some(&request.builds);
        if self.can_fork() && suits_a_fork(request) {
            let template = self.template(pool)?;
            match template.fork(nvrtc) {
                Ok(fork) => return Ok(fork),
                Err(NoFork::Unsupported) => self.can_fork.store(false, Ordering::Relaxed),
                Err(NoFork::Failed) => {}
            }
            pool.discard(pool.unused().template.take_if(|(current, _)| Arc::ptr_eq(current, &template)));
        }
        self.spawn(pool)
    }

    fn template(&self, pool: &Pool) -> Result<Arc<ForkServer>> {
        let _alone = lock(&self.spawning);
        let current = pool.unused().template.clone();
        let template = match current {
            Some((template, _)) => template,
            None => Arc::new(ForkServer::new(self.spawn(pool)?)),
        };
        pool.unused().template = Some((template.clone(), Instant::now()));
        Ok(template)
    }

    fn spawn(&self, pool: &Pool) -> Result<Process> {
        let failed = |error: std::io::Error| launcher::cannot_start(&self.program, &error.to_string());
        let mut worker = launcher::await_greeting(pool.spawn(&self.program).map_err(failed)?, &self.program)?;
        protocol::send(&mut worker.channel, &self.setup, None).map_err(failed)?;
        Ok(worker)
    }

    /// The worker that is furthest ahead on a plan's headers, if there is one.
    fn take_ahead(&self, pool: &Pool, plan: &PausePlan) -> Option<Process> {
        let key = plan.parse_ahead_group();
        let mut unused = pool.unused();
        let oldest = unused.ahead.iter().position(|(parsed, ..)| *parsed == key)?;
        let (_, worker, _) = unused.ahead.remove(oldest);
        drop(unused);
        launcher::await_greeting(worker, &self.program).ok()
    }

    /// Starts up to `count` workers that parse a request's headers for later jobs. It does not wait for them.
    pub(super) fn parse_ahead(&self, request: &Request, plan: &PausePlan, count: usize) {
        let Some(pool) = self.pool.get() else { return };
        let key = plan.parse_ahead_group();
        let alike = pool.unused().ahead.iter().filter(|(parsed, ..)| *parsed == key).count();
        for _ in (alike..MOST_AHEAD_ALIKE).take(count).take_while(|_| sys::free_memory() > ROOM_FOR_AHEAD) {
            let Ok(mut worker) = pool.spawn(&self.program) else { return };
            let order = Order::ParseAhead(request.clone(), plan.clone());
            if protocol::send(&mut worker.channel, &self.setup, None).is_err()
                || protocol::send(&mut worker.channel, &order, None).is_err()
            {
                return;
            }
            let ahead = &mut pool.unused().ahead;
            ahead.push((key, worker, Instant::now()));
            if ahead.len() > MOST_AHEAD {
                pool.discard(ahead.remove(0));
            }
        }
    }

    /// Takes back a worker that is about to end by itself.
    pub(super) fn reap(&self, worker: Process) {
        if let Some(pool) = self.pool.get() {
            pool.reap(worker);
        }
    }

    pub(super) fn end(&self, worker: Process) {
        if let Some(pool) = self.pool.get() {
            pool.discard(worker);
        }
    }

    /// Takes back a worker that can run another job.
    pub(super) fn keep_idle(&self, worker: Process) {
        match self.pool.get() {
            Some(pool) if worker.resident_memory() <= RETIRE_ABOVE => {
                pool.unused().idle.push((worker, Instant::now()))
            }
            _ => self.end(worker),
        }
    }

    /// Keeps a compiler that a job has left paused, as far as memory allows.
    pub(super) fn keep_paused(
        &self,
        process: Process,
        parsed: ParsedPrefix,
        bytes: u64,
    ) -> Arc<PausedCompiler> {
        let paused = Arc::new(PausedCompiler { parsed, server: ForkServer::new(process) });
        let Some(pool) = self.pool.get() else { return paused };
        let free = sys::free_memory();
        let held = &mut pool.unused().paused;
        // An earlier compiler for the same text may have read headers that have changed since.
        let replaced = held.remove_if(|earlier| earlier.parsed == paused.parsed);
        // It counts twice, because the fork that is made ahead of its next job copies most of its pages.
        held.insert(paused.clone(), 2 * bytes, Instant::now());
        pool.discard((replaced, held.remove_excess(free)));
        paused
    }

    pub(super) fn discard(&self, paused: &Arc<PausedCompiler>) {
        if let Some(pool) = self.pool.get() {
            pool.discard(pool.unused().paused.remove_if(|held| Arc::ptr_eq(held, paused)));
        }
    }
}

/// compute-sanitizer loads a library into every process to follow the programs that it starts. That library does not
/// learn of our forks, and hangs when two of them start programs.
fn suits_a_fork(request: &Request) -> bool {
    !request.builds.runs_programs()
}

/// The most recently used worker that is alive, suits the request, and has room for it under this limit.
fn take_idle(pool: &Pool, request: &Request, memory_limit: u64) -> Option<Process> {
    loop {
        let (worker, _) = {
            let idle = &mut pool.unused().idle;
            let latest = idle.iter().rposition(|(worker, _)| suits_a_fork(request) || !worker.is_fork())?;
            idle.remove(latest)
        };
        // An idle worker has nothing to say unless it has died.
        if !worker.channel.is_ready(Duration::ZERO) && worker.resident_memory() <= memory_limit / 2 {
            return Some(worker);
        }
        pool.discard(worker);
    }
}
