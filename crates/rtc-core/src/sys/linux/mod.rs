//! Linux with glibc, where a library's imports are the entries of its global offset table.

#[cfg(feature = "engine")]
mod copies;
mod early;
mod exit;
mod files;
mod host_state;
mod imports;
mod library;
mod locale;

pub(crate) use exit::{at_exit, wait_first_at_exit};
pub(super) use files::{OpenFiles, identity};
pub(crate) use library::SharedLibrary;
pub(super) use locale::CallScope;
