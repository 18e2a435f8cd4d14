//! A system for which NVIDIA has no libraries. Loading one is an error, so nothing else here is ever reached.

use std::{ffi::c_void, fs::File, io, path::Path};

use crate::{Error, Result};

pub(crate) enum SharedLibrary {}

impl SharedLibrary {
    pub(crate) unsafe fn open(path: &Path) -> Result<Self> {
        let reason = rtc_toolkit::UNSUPPORTED.unwrap_or_default().to_owned();
        Err(Error::Load { path: path.to_owned(), reason })
    }

    pub(crate) fn redirect_imports(&self) -> Result<()> {
        match *self {}
    }

    pub(crate) fn address(&self, _: &str) -> *const c_void {
        match *self {}
    }
}

pub(super) type OpenFiles = ();

pub(super) struct CallScope;

impl CallScope {
    pub(super) fn enter() -> Self {
        Self
    }
}

pub(super) fn identity(_: &File) -> io::Result<(u64, u64)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn at_exit(_: extern "C" fn()) {}

pub(crate) fn wait_first_at_exit() {}
