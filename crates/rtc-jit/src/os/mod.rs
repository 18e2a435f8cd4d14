//! All that is specific to Linux.

mod entry;
mod files;
mod process;
mod resources;

pub(crate) use entry::{is_privileged, own_executable};
pub(crate) use files::{
    Folder, MemoryFile, RangeLock, Stamp, create_dir, open_regular, path_bytes, path_from_bytes,
    temporary_file,
};
pub(crate) use process::{Channel, Process};
pub(crate) use resources::free_memory;

/// An environment variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
