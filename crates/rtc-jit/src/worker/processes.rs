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
    Watch,
    keeper::{Keeper, PausedCompiler},
    launcher,
    protocol::{self, Order},
    template::{NoFork, Template},
};
use crate::{
    Error, Result,
    frontend::{
        Request, Setup, Task,
        nvrtc::pause::{Parsed, PausePlan},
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

pub(super) struct Processes {
    program: WorkerProgram,
    setup: Setup,
    idle_timeout: Duration,
    /// Started by the first job.
    keeper: OnceCell<Keeper>,
    /// Held while the blank worker is spawned, so that there is only one.
    spawning: Mutex<()>,
    /// False on Windows, and once the system has refused to fork the blank worker, as emulators do.
    can_fork: AtomicBool,
    started: AtomicU64,
}

impl Processes {
    pub(super) fn new(program: WorkerProgram, setup: Setup, idle_timeout: Duration) -> Self {
        Self {
            program,
            setup,
            idle_timeout,
            keeper: OnceCell::new(),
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

    /// A process for a job, with the paused compiler that it is a fork of.
    pub(super) fn take(
        &self,
        request: &Request,
        plan: Option<&PausePlan>,
        watch: Watch,
    ) -> Result<(Process, Option<Arc<PausedCompiler>>)> {
        let keeper = self
            .keeper
            .get_or_try_init(|| Keeper::start(self.idle_timeout))
            .map_err(|error| Error::Worker(format!("cannot start a thread: {error}")))?;
        match plan {
            Some(plan) => {
                if let Some((fork, paused)) = self.fork_paused(keeper, plan) {
                    if (watch.has_idle_core)() {
                        paused.template.prepare_spare();
                    }
                    return Ok((fork, Some(paused)));
                }
            }
            None => {
                if let Some(idle) = take_idle(keeper, watch.memory_limit) {
                    return Ok((idle, None));
                }
            }
        }
        // Many programs compile one job and no more, so the first does without the blank worker.
        let is_first = self.started.fetch_add(1, Ordering::Relaxed) == 0;
        Ok((if is_first { self.spawn(keeper) } else { self.start(keeper, request) }?, None))
    }

    fn fork_paused(&self, keeper: &Keeper, plan: &PausePlan) -> Option<(Process, Arc<PausedCompiler>)> {
        loop {
            let work_left = |compiler: &Arc<PausedCompiler>| plan.includes_left(&compiler.parsed);
            let paused = keeper.waiting().paused.choose(work_left, Instant::now())?.clone();
            match paused.template.fork(None) {
                Ok(fork) => return Some((fork, paused)),
                Err(_) => self.discard(&paused),
            }
        }
    }

    /// A worker that has compiled nothing yet.
    fn start(&self, keeper: &Keeper, request: &Request) -> Result<Process> {
        let nvrtc = matches!(*request.task, Task::Cuda { .. }).then_some(&request.versions);
        if self.can_fork() {
            let blank = self.blank(keeper)?;
            match blank.fork(nvrtc) {
                Ok(fork) => return Ok(fork),
                Err(NoFork::Unsupported) => self.can_fork.store(false, Ordering::Relaxed),
                Err(NoFork::Failed) => {}
            }
            keeper.discard(keeper.waiting().blank.take_if(|(current, _)| Arc::ptr_eq(current, &blank)));
        }
        self.spawn(keeper)
    }

    fn blank(&self, keeper: &Keeper) -> Result<Arc<Template>> {
        let _alone = lock(&self.spawning);
        let current = keeper.waiting().blank.clone();
        let blank = match current {
            Some((blank, _)) => blank,
            None => Arc::new(Template::new(self.spawn(keeper)?)),
        };
        keeper.waiting().blank = Some((blank.clone(), Instant::now()));
        Ok(blank)
    }

    fn spawn(&self, keeper: &Keeper) -> Result<Process> {
        let failed = |error: std::io::Error| launcher::cannot_start(&self.program, &error.to_string());
        let mut worker =
            launcher::await_greeting(keeper.spawn(&self.program).map_err(failed)?, &self.program)?;
        protocol::send(&mut worker.channel, &self.setup, None).map_err(failed)?;
        Ok(worker)
    }

    /// The worker that is furthest ahead on a plan's headers, if there is one.
    pub(super) fn take_ahead(&self, plan: &PausePlan) -> Option<Process> {
        let key = plan.sharing_key();
        let mut waiting = self.keeper.get()?.waiting();
        let oldest = waiting.ahead.iter().position(|(parsed, ..)| *parsed == key)?;
        let (_, worker, _) = waiting.ahead.remove(oldest);
        drop(waiting);
        launcher::await_greeting(worker, &self.program).ok()
    }

    /// Starts up to `count` workers that parse a request's headers for later jobs. It does not wait for them.
    pub(super) fn parse_ahead(&self, request: &Request, plan: &PausePlan, count: usize) {
        let Some(keeper) = self.keeper.get() else { return };
        let key = plan.sharing_key();
        let alike = keeper.waiting().ahead.iter().filter(|(parsed, ..)| *parsed == key).count();
        for _ in (alike..MOST_AHEAD_ALIKE).take(count).take_while(|_| sys::free_memory() > ROOM_FOR_AHEAD) {
            let Ok(mut worker) = keeper.spawn(&self.program) else { return };
            let order = Order::ParseAhead(request.clone(), plan.clone());
            if protocol::send(&mut worker.channel, &self.setup, None).is_err()
                || protocol::send(&mut worker.channel, &order, None).is_err()
            {
                return;
            }
            let ahead = &mut keeper.waiting().ahead;
            ahead.push((key, worker, Instant::now()));
            if ahead.len() > MOST_AHEAD {
                keeper.discard(ahead.remove(0));
            }
        }
    }

    /// Takes back a worker that is about to end by itself.
    pub(super) fn reap(&self, worker: Process) {
        if let Some(keeper) = self.keeper.get() {
            keeper.reap(worker);
        }
    }

    pub(super) fn end(&self, worker: Process) {
        if let Some(keeper) = self.keeper.get() {
            keeper.discard(worker);
        }
    }

    /// Takes back a worker that can run another job.
    pub(super) fn keep_idle(&self, worker: Process) {
        match self.keeper.get() {
            Some(keeper) if worker.resident_memory() <= RETIRE_ABOVE => {
                keeper.waiting().idle.push((worker, Instant::now()))
            }
            _ => self.end(worker),
        }
    }

    /// Keeps a compiler that a job has left paused, as far as memory allows.
    pub(super) fn hold(&self, process: Process, parsed: Parsed, bytes: u64) -> Arc<PausedCompiler> {
        let paused = Arc::new(PausedCompiler { parsed, template: Template::new(process) });
        let Some(keeper) = self.keeper.get() else { return paused };
        let free = sys::free_memory();
        let held = &mut keeper.waiting().paused;
        // Of two that have parsed the same text, the later has seen the later headers.
        let replaced = held.remove_if(|earlier| earlier.parsed == paused.parsed);
        // Its spare fork has its own copy of most of its pages.
        held.insert(paused.clone(), 2 * bytes, Instant::now());
        keeper.discard((replaced, held.remove_excess(free)));
        paused
    }

    pub(super) fn discard(&self, paused: &Arc<PausedCompiler>) {
        if let Some(keeper) = self.keeper.get() {
            keeper.discard(keeper.waiting().paused.remove_if(|held| Arc::ptr_eq(held, paused)));
        }
    }
}

/// The most recently used worker that is alive and has room for a job under this limit.
fn take_idle(keeper: &Keeper, memory_limit: u64) -> Option<Process> {
    loop {
        let (worker, _) = keeper.waiting().idle.pop()?;
        // An idle worker has nothing to say unless it has died.
        if !worker.channel.is_ready(Duration::ZERO) && worker.resident_memory() <= memory_limit / 2 {
            return Some(worker);
        }
        keeper.discard(worker);
    }
}
