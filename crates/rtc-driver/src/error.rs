//! Why a compile, a load or a launch failed.

use std::{fmt, sync::Arc};

use cudarc::driver::DriverError;

use crate::driver::Driver;

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Unlike cudarc's errors, these print without a driver.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The compiler rejected the program, the toolkit is absent, an image is damaged or a name is unknown.
    #[error(transparent)]
    Core(#[from] rtc_core::Error),
    /// The compile crashed, timed out or found no worker. The method `engine` tells which.
    #[error(transparent)]
    Engine(Arc<dyn std::error::Error + Send + Sync>),
    /// There is no usable NVIDIA driver.
    #[error("no NVIDIA driver or GPU is available: {0}")]
    NoDriver(String),
    /// The driver refused a call.
    #[error("{call} failed: {message}")]
    Driver {
        /// What was being done.
        call: &'static str,
        /// The `CUresult`.
        code: u32,
        /// Its description and name.
        message: String,
    },
    /// The GPU, the driver and the toolkits do not fit together.
    #[error("{0}")]
    NoTarget(String),
    /// The code cannot run on this GPU or driver.
    #[error("cannot load {program}: {reason}")]
    Load {
        /// The program's name.
        program: String,
        /// Why not, with the driver's log if it wrote one.
        reason: String,
    },
    /// The Rust types do not match the kernel's parameters, or the variable.
    #[error("{name}: {reason}")]
    Signature {
        /// The kernel or variable.
        name: String,
        /// What differs.
        reason: String,
    },
    /// The grid, block, cluster or shared memory is beyond a limit.
    #[error("cannot launch {kernel}: {reason}")]
    Launch {
        /// The kernel.
        kernel: String,
        /// The limit that it broke.
        reason: String,
    },
}

/// The same as `Display`, because `unwrap` and `main` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// The compiler's log and status, if the compiler rejected the program.
    pub fn failure(&self) -> Option<&rtc_core::Failure> {
        if let Self::Core(error) = self { error.failure() } else { None }
    }

    /// The engine's own error, such as `TimedOut` or `Crashed`, if it is one.
    #[cfg(feature = "jit")]
    pub fn engine(&self) -> Option<&rtc_jit::Error> {
        if let Self::Engine(error) = self { error.downcast_ref() } else { None }
    }

    pub(crate) fn driver(call: &'static str, code: u32) -> Self {
        let message = Driver::get().map_or_else(|_| format!("error {code}"), |driver| driver.describe(code));
        Self::Driver { call, code, message }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::driver("a call through cudarc", error.0 as u32)
    }
}

#[cfg(feature = "jit")]
impl From<rtc_jit::Error> for Error {
    fn from(error: rtc_jit::Error) -> Self {
        match error {
            rtc_jit::Error::Core(error) => Self::Core(error),
            other => Self::Engine(Arc::new(other)),
        }
    }
}
