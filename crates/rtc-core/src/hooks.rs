//! Ways to take part in a running compile.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// What a caller can attach to one compile. The default is nothing.
#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    pub(crate) cancel: Option<&'a Cancel>,
    pub(crate) files: Option<&'a dyn Files>,
}

impl<'a> Hooks<'a> {
    /// Lets a flag stop the compile early. It needs CUDA 12.8 or later.
    pub fn cancel_with(self, cancel: &'a Cancel) -> Self {
        Self { cancel: Some(cancel), ..self }
    }

    /// Answers NVRTC's requests for files in place of the disk.
    pub fn files(self, files: &'a dyn Files) -> Self {
        Self { files: Some(files), ..self }
    }
}

/// A flag that stops the compiles that were given it. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A flag that is not yet set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the flag for good.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the flag is set.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A file system for one NVRTC compile. It sees every header that the preprocessor looks for, found or not.
pub trait Files: Sync {
    /// Says what is at `path`, which is spelled as the compiler built it. A panic counts as [`Lookup::Missing`].
    fn lookup(&self, path: &Path, access: Access) -> Lookup;
}

/// What the compiler wants with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// To know whether it exists and which file it is.
    Status,
    /// To read it.
    Read,
    /// To write it.
    Write,
}

/// The answer to [`Files::lookup`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookup {
    /// Nothing is there.
    Missing,
    /// A file with this content is there.
    Memory {
        /// The content.
        bytes: Arc<[u8]>,
        /// Device and inode. Two paths with one identity are one file to `#pragma once`.
        identity: (u64, u64),
    },
    /// The compiler is to use this path on disk.
    Disk(PathBuf),
}
