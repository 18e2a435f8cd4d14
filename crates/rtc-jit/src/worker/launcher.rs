//! Which program the workers run, and how the first of them is started.

use std::time::Duration;

use super::protocol;
use crate::{
    Error, Isolation, Result,
    sys::{self, Process, WorkerProgram, variable},
};

const CURE: &str =
    "Name the `rtc` program with RTC_WORKER or `Isolation::Program`, or choose `Isolation::InProcess`";
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// Where the compilers run.
pub(crate) enum Launcher {
    /// In processes that run this very code: this executable, or this shared library inside its host.
    OwnCode(WorkerProgram),
    Program(WorkerProgram),
    InProcess,
}

impl Launcher {
    pub(crate) fn new(isolation: Isolation) -> Result<Self> {
        match (isolation, variable("RTC_WORKER")) {
            (Isolation::InProcess, _) => Ok(Self::InProcess),
            (Isolation::Program(program), _) => Ok(Self::Program(WorkerProgram::at(program))),
            (Isolation::Workers, Some(program)) if !sys::is_privileged() => {
                Ok(Self::Program(WorkerProgram::at(program.into())))
            }
            (Isolation::Workers, _) => WorkerProgram::own().map(Self::OwnCode).map_err(|why| {
                Error::Worker(format!("this program cannot start compile workers: {why}. {CURE}"))
            }),
        }
    }

    pub(super) fn program(&self) -> Option<&WorkerProgram> {
        match self {
            Self::OwnCode(program) | Self::Program(program) => Some(program),
            Self::InProcess => None,
        }
    }
}

pub(super) fn cannot_start(program: &WorkerProgram, why: &str) -> Error {
    Error::Worker(format!("cannot start {program} as a compile worker: {why}\n{CURE}"))
}

/// Checks that a program which has been spawned is a worker of this release.
pub(super) fn await_greeting(mut process: Process, program: &WorkerProgram) -> Result<Process> {
    let channel = &mut process.channel;
    if channel.is_ready(GREETING_TIMEOUT)
        && channel.receive().is_ok_and(|(frame, _)| frame == protocol::greeting())
    {
        return Ok(process);
    }
    let version = env!("CARGO_PKG_VERSION");
    let why =
        format!("it did not answer as rtc {version} does ({})\n{}", process.end(), process.take_printed());
    Err(cannot_start(program, why.trim_end()))
}
