//! A system for which NVIDIA has no compilers. No engine can be made here, and whatever would need the system
//! returns an error that says so.

use std::{
    fmt,
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Forked, Locking,
    stamp::{Stamp, Status},
};

pub(crate) const CAN_FORK: bool = false;
pub(crate) const NO_NVCC: Option<&str> = rtc_core::toolkit::UNSUPPORTED;
pub(crate) const TARGET_FACTS: &str = "";
pub(crate) const HOST_COMPILER_MACROS: &[&str] = &[];

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, rtc_core::toolkit::UNSUPPORTED.unwrap_or_default()))
}

macro_rules! worker_entry {
    ($serve:path) => {
        const _: fn($crate::sys::Channel) = $serve;
    };
}
pub(crate) use worker_entry;

/// It is a private field, so that code outside this module is not found unreachable.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Never {}

/// Declares a type that has no values, so that none of its methods can be called.
macro_rules! never_made {
    ($($name:ident { $(fn $method:ident($($argument:ty),*) -> $result:ty;)* })*) => {$(
        #[derive(Clone, Copy, Serialize, Deserialize)]
        pub(crate) struct $name(Never);

        impl $name {
            $(pub(crate) fn $method(&self, $(_: $argument),*) -> $result { match self.0 {} })*
        }
    )*};
}

never_made! {
    Handles {}
    Channel {
        fn begin_frame(u64, Option<&Handles>) -> io::Result<io::Sink>;
        fn receive() -> io::Result<(Vec<u8>, Option<Handles>)>;
        fn end_process_when_closed() -> ();
        fn is_ready(Duration) -> bool;
        fn is_closed(Duration) -> bool;
    }
    Folder {
        fn stamp(&[u8]) -> io::Result<Option<Stamp>>;
        fn lacks(&[u8]) -> bool;
    }
    RangeLock {
        fn file() -> &File;
        fn show_heartbeat(u8) -> ();
    }
    TouchedPages {
        fn is_recorded() -> bool;
        fn record() -> ();
        fn fault_in(usize) -> ();
    }
    ProcessId {
        fn set_suspended(bool, bool) -> ();
    }
    ProcessGroup {
        fn reap_strays() -> ();
    }
}

impl Folder {
    pub(crate) const TOP: &str = "/";

    pub(crate) fn open(_: &Path) -> io::Result<Self> {
        unsupported()
    }
}

impl RangeLock {
    pub(crate) fn try_take(_: &Path, _: u64) -> io::Result<Locking> {
        unsupported()
    }
}

impl TouchedPages {
    pub(crate) fn new() -> io::Result<Self> {
        unsupported()
    }
}

pub(crate) struct Process {
    pub(crate) channel: Channel,
}

impl Process {
    pub(crate) fn spawn(_: &WorkerProgram) -> io::Result<Self> {
        unsupported()
    }

    pub(crate) fn adopt(&self, _: ProcessId, _: Handles) -> io::Result<Self> {
        match self.channel.0 {}
    }

    pub(crate) fn is_fork(&self) -> bool {
        false
    }

    pub(crate) fn count_its_programs(&mut self) {}

    pub(crate) fn id(&self) -> ProcessId {
        match self.channel.0 {}
    }

    pub(crate) fn group(&self) -> &Arc<ProcessGroup> {
        match self.channel.0 {}
    }

    pub(crate) fn owns_group(&self) -> bool {
        match self.channel.0 {}
    }

    pub(crate) fn resident_memory(&self) -> u64 {
        match self.channel.0 {}
    }

    pub(crate) fn take_printed(&self) -> String {
        match self.channel.0 {}
    }

    pub(crate) fn end(&mut self) -> String {
        match self.channel.0 {}
    }
}

#[derive(Clone)]
pub(crate) struct WorkerProgram(PathBuf);

impl WorkerProgram {
    pub(crate) fn at(executable: PathBuf) -> Self {
        Self(executable)
    }

    pub(crate) fn own() -> Result<Self, &'static str> {
        Err(rtc_core::toolkit::UNSUPPORTED.unwrap_or_default())
    }
}

impl fmt::Display for WorkerProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

pub(super) fn status(_: &Path, _: bool) -> Status {
    unsupported()
}

pub(super) fn status_of_open(_: &File) -> Status {
    unsupported()
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(str::from_utf8(bytes).unwrap_or_default())
}

pub(crate) fn split_path(path: &[u8], working_dir: &[u8]) -> (Vec<u8>, Vec<u8>) {
    (working_dir.to_vec(), path.to_vec())
}

pub(crate) fn is_program(_: &Path) -> bool {
    false
}

pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub(crate) fn real_path(_: &File) -> io::Result<PathBuf> {
    unsupported()
}

pub(crate) fn create_dir(_: &Path, _: bool) -> io::Result<()> {
    unsupported()
}

pub(crate) fn touch(_: &File, _: &Path) -> io::Result<()> {
    unsupported()
}

pub(crate) fn credentials() -> (u32, u32) {
    (0, 0)
}

pub(crate) fn is_privileged() -> bool {
    false
}

pub(crate) fn free_memory() -> u64 {
    u64::MAX
}

pub(crate) fn own_private_memory() -> u64 {
    0
}

pub(crate) fn fork_sibling() -> io::Result<Forked> {
    unsupported()
}

pub(crate) fn exit_at_once() -> ! {
    std::process::abort()
}

pub(crate) fn with_programs_in<T>(_: &Path, work: impl FnOnce() -> T) -> io::Result<T> {
    Ok(work())
}

pub(crate) fn wait_for_file_clock(_: std::time::SystemTime) {}

pub(crate) fn copy_small_heap() {}

pub(crate) fn with_stack(_: usize, work: impl FnOnce() + Send) {
    work()
}
