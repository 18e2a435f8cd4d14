//! Linux with glibc.

mod channel;
mod entry;
mod files;
mod fork;
mod pages;
mod process;
mod programs;
mod resources;

pub(crate) use channel::{Channel, Handles};
pub(crate) use entry::{
    Initialiser, credentials, enter_if_worker, is_privileged, own_executable, worker_entry,
};
pub(crate) use files::{
    Folder, Locking, RangeLock, Stamp, create_dir, open_regular, path_bytes, path_from_bytes, temporary_file,
    was_moved_since,
};
pub(crate) use fork::{Forked, exit_at_once, fork_sibling};
pub(crate) use pages::TouchedPages;
pub(crate) use process::{Process, ProcessGroup, ProcessId};
pub(crate) use programs::with_programs_in;
pub(crate) use resources::{free_memory, own_private_memory};
