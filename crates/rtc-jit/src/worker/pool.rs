//! The processes that have no job, and the thread that starts and ends processes.
//!
//! Linux kills a worker when the thread that spawned it ends, so one thread that lives as long as the
//! engine spawns them all. It also reaps them, which takes longer than a small compile.

use std::{
    io,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use super::{eviction::PausedCompilers, fork_server::ForkServer};
use crate::{
    frontend::{headers::Digest, nvrtc::pause::ParsedPrefix},
    lock,
    sys::{self, Process, ProcessGroup, WorkerProgram},
};

const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);
/// How long a worker that ends by itself may take to do so.
const EXIT_PATIENCE: Duration = Duration::from_millis(200);

pub(super) struct PausedCompiler {
    pub(super) parsed: ParsedPrefix,
    pub(super) server: ForkServer,
}

/// The processes that wait for work, each with the time when it was last used.
#[derive(Default)]
pub(super) struct IdleProcesses {
    /// The effective user and group that the host had when these processes were started.
    credentials: (u32, u32),
    pub(super) template: Option<(Arc<ForkServer>, Instant)>,
    pub(super) paused: PausedCompilers<Arc<PausedCompiler>>,
    /// Workers that can take any job that does not pause.
    pub(super) idle: Vec<(Process, Instant)>,
    /// Where there is no fork: workers that parse some headers ahead of the next job on them, oldest first.
    pub(super) ahead: Vec<(Digest, Process, Instant)>,
}

enum Command {
    Spawn(WorkerProgram, Sender<io::Result<Process>>),
    /// Reaps a worker that is about to end by itself.
    Reap(Process),
    /// Ends the processes that a value holds.
    Drop(Box<dyn Send>),
}

pub(super) struct Pool {
    unused: Arc<Mutex<IdleProcesses>>,
    commands: Sender<Command>,
}

impl Pool {
    pub(super) fn start(idle_timeout: Duration) -> io::Result<Self> {
        let unused = Arc::<Mutex<IdleProcesses>>::default();
        let (commands, queued) = mpsc::channel();
        let shared = unused.clone();
        thread::Builder::new()
            .name("rtc-pool".to_owned())
            .spawn(move || run_pool_thread(&shared, &queued, idle_timeout))?;
        Ok(Self { unused, commands })
    }

    /// Once the host has dropped its privileges, no process that still has them is given a job.
    pub(super) fn unused(&self) -> MutexGuard<'_, IdleProcesses> {
        let mut unused = lock(&self.unused);
        let credentials = sys::credentials();
        if unused.credentials != credentials {
            self.discard(std::mem::replace(
                &mut *unused,
                IdleProcesses { credentials, ..IdleProcesses::default() },
            ));
        }
        unused
    }

    pub(super) fn spawn(&self, program: &WorkerProgram) -> io::Result<Process> {
        let (reply, replied) = mpsc::channel();
        let _ = self.commands.send(Command::Spawn(program.clone(), reply));
        replied.recv().map_err(io::Error::other)?
    }

    pub(super) fn reap(&self, process: Process) {
        let _ = self.commands.send(Command::Reap(process));
    }

    pub(super) fn discard(&self, processes: impl Send + 'static) {
        let _ = self.commands.send(Command::Drop(Box::new(processes)));
    }
}

/// Runs until the [`Pool`] is dropped.
fn run_pool_thread(unused: &Mutex<IdleProcesses>, commands: &Receiver<Command>, idle_timeout: Duration) {
    let mut groups: Vec<Weak<ProcessGroup>> = Vec::new();
    let mut last_upkeep = Instant::now();
    loop {
        // Without processes there is no upkeep, so the thread wakes seldom.
        let patience = if groups.is_empty() { idle_timeout.max(UPKEEP_INTERVAL) } else { UPKEEP_INTERVAL };
        match commands.recv_timeout(patience) {
            Ok(Command::Spawn(program, reply)) => {
                let spawned = Process::spawn(&program);
                groups.extend(spawned.iter().map(|process| Arc::downgrade(process.group())));
                let _ = reply.send(spawned);
            }
            Ok(Command::Reap(process)) => {
                // This waits for the process to end by itself. It is then dropped, which kills and reaps it.
                let _has_ended = process.channel.is_closed(EXIT_PATIENCE);
            }
            Ok(Command::Drop(processes)) => drop(processes),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if last_upkeep.elapsed() >= UPKEEP_INTERVAL {
            last_upkeep = Instant::now();
            end_needless(unused, idle_timeout);
            groups.retain(|group| group.upgrade().inspect(|group| group.reap_strays()).is_some());
        }
    }
}

/// Ends the processes that have waited too long, have died, or no longer fit in memory.
fn end_needless(unused: &Mutex<IdleProcesses>, idle_timeout: Duration) {
    let free = sys::free_memory();
    let now = Instant::now();
    let is_old = |last_used: &Instant| now.duration_since(*last_used) >= idle_timeout;
    let mut unused = lock(unused);
    let template = unused.template.take_if(|(template, last_used)| is_old(last_used) || template.has_ended());
    let is_needless = |(worker, last_used): &mut (Process, Instant)| {
        is_old(last_used) || worker.channel.is_closed(Duration::ZERO)
    };
    let idle: Vec<_> = unused.idle.extract_if(.., is_needless).collect();
    let ahead: Vec<_> = unused.ahead.extract_if(.., |(_, _, started)| is_old(started)).collect();
    let paused = [
        unused.paused.remove_if(|compiler| compiler.server.has_ended()),
        unused.paused.remove_idle(idle_timeout, now),
        unused.paused.remove_excess(free),
    ];
    // Ending them is slow, and jobs must not wait for it.
    drop(unused);
    drop((template, idle, ahead, paused));
}
