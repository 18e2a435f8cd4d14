//! An I/O error inside errors that are cloned and sent between processes.

use std::{fmt, io, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

/// An [`io::Error`], which it dereferences to. One from another process keeps its code, and so its kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Serialised", into = "Serialised")]
pub struct IoError(Arc<io::Error>);

#[derive(Serialize, Deserialize)]
enum Serialised {
    Code(i32),
    Message(String),
}

impl From<io::Error> for IoError {
    fn from(error: io::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl From<IoError> for Serialised {
    fn from(error: IoError) -> Self {
        error.raw_os_error().map_or_else(|| Self::Message(error.to_string()), Self::Code)
    }
}

impl From<Serialised> for IoError {
    fn from(error: Serialised) -> Self {
        match error {
            Serialised::Code(code) => io::Error::from_raw_os_error(code).into(),
            Serialised::Message(message) => io::Error::other(message).into(),
        }
    }
}

impl Deref for IoError {
    type Target = io::Error;

    fn deref(&self) -> &io::Error {
        &self.0
    }
}

impl fmt::Display for IoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for IoError {}
