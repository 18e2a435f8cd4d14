//! Exit statuses, and the errors that lead to them.

use std::fmt::Display;

use rtc_jit::{
    Log,
    core::{
        self,
        diagnostics::{Diagnostic, Severity},
    },
};

/// The exit status. Of several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Done = 0,
    Rejected = 1,
    Usage = 2,
    Environment = 3,
}

pub(crate) type Result<T> = std::result::Result<T, Problem>;

/// An error as messages for the user. At least one of them is an error.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) status: Status,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Problem {
    pub(crate) fn new(status: Status, message: impl Display) -> Self {
        Self { status, diagnostics: vec![Diagnostic::new(Severity::Error, message.to_string())] }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(Status::Usage, message)
    }

    pub(crate) fn environment(message: impl Display) -> Self {
        Self::new(Status::Environment, message)
    }
}

impl From<rtc_jit::Error> for Problem {
    fn from(error: rtc_jit::Error) -> Self {
        let Some(failure) = error.failure() else {
            return match error {
                rtc_jit::Error::Core(core::Error::InvalidOption(_)) => Self::usage(error),
                _ if error.is_environment() => Self::environment(error),
                _ => Self::new(Status::Rejected, error),
            };
        };
        let mut diagnostics = failure.diagnostics();
        if !diagnostics
            .iter()
            .any(|diagnostic| diagnostic.severity == Severity::Error && diagnostic.line.is_some())
        {
            diagnostics.push(Diagnostic::new(Severity::Error, failure.summary()));
        }
        Self { status: Status::Rejected, diagnostics }
    }
}

impl From<core::Error> for Problem {
    fn from(error: core::Error) -> Self {
        rtc_jit::Error::from(error).into()
    }
}

impl From<core::toolkit::Error> for Problem {
    fn from(error: core::toolkit::Error) -> Self {
        match error {
            core::toolkit::Error::NotInstallable(_) => Self::usage(error),
            _ => Self::environment(error),
        }
    }
}
