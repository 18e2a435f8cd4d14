//! The supervisor's side of one worker.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use rtc_core::hooks::Cancel;

use super::protocol::{self, Response};
use crate::{
    Error, Isolation, Result,
    compile::{PchReport, Request, Runner, Setup},
    os::variable,
    os::{self, Process},
};

/// How often a running job's deadline, memory and cancellation are looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// A worker that holds this much between jobs is replaced: the libraries leak, and freed memory is kept.
const RETIRE_ABOVE: u64 = 1 << 30;

/// How workers are started.
pub(crate) enum Launcher {
    OwnExecutable(PathBuf),
    Program(PathBuf),
    InProcess,
}

impl Launcher {
    pub(crate) fn new(isolation: Isolation) -> Result<Self> {
        match (isolation, variable("RTC_WORKER")) {
            (Isolation::InProcess, _) => Ok(Self::InProcess),
            (Isolation::Program(program), _) => Ok(Self::Program(program)),
            (Isolation::Workers, Some(program)) if !os::is_privileged() => Ok(Self::Program(program.into())),
            (Isolation::Workers, _) => os::own_executable().map(Self::OwnExecutable).map_err(|why| {
                Error::Worker(format!(
                    "this executable cannot be its own compile worker: {why}. Name the `rtc` program with RTC_WORKER or \
                     `Isolation::Program`, or choose `Isolation::InProcess`"
                ))
            }),
        }
    }

    pub(super) fn start(&self, setup: Setup) -> Result<Worker> {
        let (Self::OwnExecutable(program) | Self::Program(program)) = self else {
            return Ok(Worker::InProcess(Box::new(Runner::new(setup))));
        };
        let failed = |why: String| {
            Error::Worker(format!("cannot start {} as a compile worker: {why}", program.display()))
        };
        let mut process = Process::spawn(program).map_err(|error| failed(error.to_string()))?;
        let greeting =
            process.channel.is_ready(GREETING_TIMEOUT).then(|| process.channel.receive().ok()).flatten();
        if greeting != Some(protocol::greeting()) || protocol::send(&mut process.channel, &setup).is_err() {
            let (status, printed) = (process.end(), process.take_printed());
            let version = env!("CARGO_PKG_VERSION");
            return Err(failed(
                format!("it did not answer as rtc {version} does ({status})\n{printed}")
                    .trim_end()
                    .to_owned(),
            ));
        }
        Ok(Worker::Process(process))
    }
}

/// What ends a job early.
pub(super) struct Limits<'a> {
    pub(super) started: Instant,
    pub(super) timeout: Duration,
    pub(super) memory: u64,
    pub(super) is_cancelled: &'a dyn Fn() -> bool,
    /// For a compile in this process, which cannot be watched from outside.
    pub(super) cancel: Option<&'a Cancel>,
}

pub(super) enum Worker {
    Process(Process),
    InProcess(Box<Runner>),
}

impl Worker {
    /// After an error the worker is unusable.
    pub(super) fn run(&mut self, request: &Request, limits: &Limits) -> Result<Response> {
        let process = match self {
            Self::InProcess(runner) => {
                return Ok(Response {
                    result: runner.run(request, limits.cancel),
                    precompiled: PchReport::default(),
                });
            }
            Self::Process(process) => process,
        };
        let program = || request.task.name();
        let sent = protocol::send(&mut process.channel, request);
        while sent.is_ok() && !process.channel.is_ready(WATCH_INTERVAL.min(limits.timeout)) {
            if (limits.is_cancelled)() {
                return Err(Error::cancelled());
            } else if limits.started.elapsed() > limits.timeout {
                return Err(Error::TimedOut { program: program(), limit: limits.timeout });
            } else if process.resident_memory() > limits.memory {
                return Err(Error::OutOfMemory { program: program(), limit: limits.memory });
            }
        }
        match sent.and_then(|()| protocol::receive(&mut process.channel)) {
            Ok(Response { mut result, precompiled }) => {
                let printed = process.take_printed();
                if let Err(rtc_core::Error::Compile(failure)) = &mut result
                    && !printed.is_empty()
                {
                    failure.log += &format!("\n{printed}");
                }
                Ok(Response { result, precompiled })
            }
            Err(_) => Err(Error::Crashed {
                program: program(),
                status: process.end(),
                printed: process.take_printed(),
            }),
        }
    }

    /// Whether it can take a job that may use `memory` bytes. An idle worker has nothing to say unless it has died.
    pub(super) fn is_fit(&self, memory: u64) -> bool {
        match self {
            Self::Process(process) => {
                !process.channel.is_ready(Duration::ZERO)
                    && process.resident_memory() <= RETIRE_ABOVE.min(memory / 2)
            }
            Self::InProcess(_) => true,
        }
    }
}
