//! Why a toolkit is not available.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    Component, IoError, Version,
    package::{INSTALLABLE, Package},
};

/// Why a toolkit, or a part of one, is not available.
#[derive(Clone, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The search found nothing.
    #[error(
        "no CUDA toolkit was found. Tried:\n{}Run `rtc toolkit install`, or set RTC_TOOLKIT to a toolkit's folder.",
        .0.iter().map(|tried| format!("  {tried}\n")).collect::<String>()
    )]
    NotFound(Vec<Tried>),
    /// The toolkit lacks one of its files.
    #[error("CUDA {version} at {} has no {component}: {}", root.display(), Package::of(*component, *version).remedy(*version, root))]
    Missing {
        /// The file.
        component: Component,
        /// The toolkit's version.
        version: Version,
        /// The toolkit's folder.
        root: PathBuf,
    },
    /// The text is not a version.
    #[error("`{0}` is not a version such as 13.0")]
    BadVersion(String),
    /// There are no pinned wheels for this version.
    #[error("CUDA {0} cannot be installed; choose one of {list}", list = installable())]
    NotInstallable(Version),
    /// Installing failed.
    #[error("the toolkit could not be installed: {0}")]
    Install(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: IoError,
    },
    /// NVIDIA has no compilers for this system.
    #[error("{0}")]
    Unsupported(String),
}

#[cfg(feature = "search")]
impl Error {
    pub(crate) fn io(path: &std::path::Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::Io { path: path.to_owned(), source: error.into() }
    }
}

/// The same as `Display`, because `unwrap` and `main` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn installable() -> String {
    INSTALLABLE.map(|version| version.to_string()).join(", ")
}

/// A place where the search looked in vain.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tried {
    /// The folder or the environment variable.
    pub place: String,
    /// What was wrong with it.
    pub reason: String,
}

impl fmt::Display for Tried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.reason)
    }
}
