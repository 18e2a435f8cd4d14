//! Why a call failed.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    ArtifactKind, Code, Library, Log, Version,
    diagnostics::{self, Diagnostic},
};

/// The result of a call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The toolkit, or the part of it that is needed, is absent.
    #[error(transparent)]
    Toolkit(#[from] rtc_toolkit::Error),
    /// A library could not be opened.
    #[error("cannot load {}: {reason}", path.display())]
    Load {
        /// The library's file.
        path: PathBuf,
        /// What the loader said.
        reason: String,
    },
    /// The loaded library is too old for what was asked.
    #[error("{feature} needs {library} from CUDA {needs} or later, and this one is from {found}")]
    TooOld {
        /// The library.
        library: Library,
        /// The option or function.
        feature: String,
        /// The first release that has it.
        needs: Version,
        /// The loaded release.
        found: Version,
    },
    /// An option is malformed, or is one that the library would not survive.
    #[error("{0}")]
    InvalidOption(String),
    /// An input was refused before the library saw it.
    #[error("{name}: {reason}")]
    InvalidInput {
        /// The program or file.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
    /// An input could not be read.
    #[error("{name}: {source}")]
    Read {
        /// The file or stream.
        name: String,
        /// What the system said.
        source: rtc_toolkit::IoError,
    },
    /// The library rejected the program.
    #[error(transparent)]
    Compile(Box<Failure>),
    /// A call other than the compile itself failed.
    #[error("{function} failed: {code}")]
    Call {
        /// The C function.
        function: String,
        /// What it returned.
        code: Code,
    },
    /// The compile was cancelled, or the process is exiting.
    #[error("the compile was cancelled")]
    Cancelled,
    /// The output does not hold this kind of artifact.
    #[error("{program} was compiled to {}, not to {kind}", list(.available))]
    NoArtifact {
        /// The program.
        program: String,
        /// What was asked for.
        kind: ArtifactKind,
        /// What there is.
        available: Vec<ArtifactKind>,
    },
    /// There is no kernel, variable or name expression of this name.
    #[error("{0}")]
    NotFound(String),
    /// The caller's buffer cannot hold the artifact.
    #[error("the artifact has {needed} bytes, and the buffer only {given}")]
    BufferTooSmall {
        /// The artifact's size.
        needed: usize,
        /// The buffer's size.
        given: usize,
    },
    /// The operating system refused a thread, a file or memory.
    #[error("{0}")]
    System(String),
}

/// The same as `Display`, because `unwrap` and `main` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn list(kinds: &[ArtifactKind]) -> String {
    let names: Vec<_> = kinds.iter().map(ToString::to_string).collect();
    if names.is_empty() { "nothing".to_owned() } else { names.join(" and ") }
}

impl Error {
    pub(crate) fn invalid(name: &str, reason: impl fmt::Display) -> Self {
        Self::InvalidInput { name: name.to_owned(), reason: reason.to_string() }
    }

    /// Makes the error for a failure to read the input `name`.
    pub fn reading(name: &str) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::Read { name: name.to_owned(), source: error.into() }
    }

    /// The compiler's log and status, if the compiler rejected the program.
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Compile(failure) = self { Some(failure) } else { None }
    }

    /// Whether the machine is at fault, and not the input.
    pub fn is_environment(&self) -> bool {
        matches!(self, Self::Toolkit(_) | Self::Load { .. } | Self::TooOld { .. } | Self::System(_))
    }
}

/// A library's rejection of a program. It prints as a compiler's messages do.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The program's name.
    pub program: String,
    /// The library that rejected it.
    pub library: Library,
    /// Its status. `None` where it logged errors and still claimed success, as nvJitLink does.
    pub code: Option<Code>,
    /// Its log, followed by anything that it printed.
    pub log: String,
    /// Advice that needs more than the log to give.
    pub hints: Vec<String>,
}

impl Failure {
    /// A rejection by a program, which has no status code.
    #[doc(hidden)]
    pub fn new(program: &str, library: Library, log: String) -> Self {
        Self { program: program.to_owned(), library, code: None, log, hints: Vec::new() }
    }
}

impl Log for Failure {
    fn log(&self) -> &str {
        &self.log
    }

    fn hints(&self) -> &[String] {
        &self.hints
    }

    fn diagnostics(&self) -> Vec<Diagnostic> {
        diagnostics::with_advice(self, Some(self.library))
    }
}

impl Failure {
    /// One line with the library, the program and the status.
    pub fn summary(&self) -> String {
        let code = self.code.as_ref().map_or(String::new(), |code| format!(": {code}"));
        format!("{} rejected {}{code}", self.library, self.program)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        #[cfg(feature = "text")]
        let messages = &diagnostics::Renderer::plain().render(&self.diagnostics());
        #[cfg(not(feature = "text"))]
        let messages = &self.log;
        match messages.trim_end() {
            "" => Ok(()),
            messages => write!(f, "\n{messages}"),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Compile(Box::new(failure))
    }
}
