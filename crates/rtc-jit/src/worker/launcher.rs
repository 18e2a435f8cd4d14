//! Which program the workers run, and how the first of them is started.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use super::protocol;
use crate::{
    Error, Isolation, Result,
    frontend::Setup,
    sys::{self, Process, variable},
};

const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// Where the compilers run.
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
            (Isolation::Workers, Some(program)) if !sys::is_privileged() => Ok(Self::Program(program.into())),
            (Isolation::Workers, _) => sys::own_executable().map(Self::OwnExecutable).map_err(|why| {
                Error::Worker(format!(
                    "this executable cannot be its own compile worker: {why}. Name the `rtc` program with RTC_WORKER or \
                     `Isolation::Program`, or choose `Isolation::InProcess`"
                ))
            }),
        }
    }

    pub(super) fn program(&self) -> Option<&Path> {
        match self {
            Self::OwnExecutable(program) | Self::Program(program) => Some(program),
            Self::InProcess => None,
        }
    }
}

/// Checks that a program which has just been spawned is a worker of this release, and sets it up.
pub(super) fn greet(spawned: io::Result<Process>, program: &Path, setup: &Setup) -> Result<Process> {
    let failed =
        |why: &str| Error::Worker(format!("cannot start {} as a compile worker: {why}", program.display()));
    let mut process = spawned.map_err(|error| failed(&error.to_string()))?;
    let channel = &mut process.channel;
    if channel.is_ready(GREETING_TIMEOUT)
        && channel.receive().is_ok_and(|(frame, _)| frame == protocol::greeting())
        && protocol::send(channel, setup, None).is_ok()
    {
        return Ok(process);
    }
    let version = env!("CARGO_PKG_VERSION");
    let why =
        format!("it did not answer as rtc {version} does ({})\n{}", process.end(), process.take_printed());
    Err(failed(why.trim_end()))
}
