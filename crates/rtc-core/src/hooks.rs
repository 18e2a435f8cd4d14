//! Ways to take part in a running compile.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// What a caller can attach to one compile.
#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    /// Stops the compile early. It needs NVRTC or nvPTXCompiler from CUDA 12.8 or later.
    pub cancel: Option<&'a Cancel>,
    /// Answers NVRTC's requests for files in place of the disk.
    pub files: Option<&'a dyn Files>,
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
