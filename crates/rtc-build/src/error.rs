//! Why a build failed.

use std::{fmt, io, path::PathBuf};

/// Why a build failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no toolkit, or the settings are unusable.
    #[error(transparent)]
    Engine(#[from] rtc_jit::Error),
    /// Files were rejected: one error for each.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Rejected(Vec<rtc_jit::Error>),
    /// An output could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The build is set up wrongly.
    #[error("{0}")]
    Usage(String),
}

/// The same as `Display`, because `unwrap` and `main` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
