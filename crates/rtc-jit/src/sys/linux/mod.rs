//! Linux with glibc.

mod channel;
mod entry;
mod files;
mod fork;
mod pages;
mod process;
mod program;
mod resources;
mod subprocesses;

pub(crate) use channel::{Channel, Handles};
pub(crate) use entry::{Initialiser, credentials, enter_if_worker, is_privileged, worker_entry};
pub(crate) use files::{
    Folder, Locking, RangeLock, Stamp, create_dir, is_program, open_regular, path_bytes, path_from_bytes,
    real_path, temporary_file, was_moved_since,
};
pub(crate) use fork::{Forked, exit_at_once, fork_sibling};
pub(crate) use pages::TouchedPages;
pub(crate) use process::{Process, ProcessGroup, ProcessId};
pub(crate) use program::WorkerProgram;
pub(crate) use resources::{free_memory, own_private_memory};
pub(crate) use subprocesses::with_programs_in;
