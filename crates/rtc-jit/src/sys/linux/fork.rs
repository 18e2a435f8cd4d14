//! Forking, which only a worker ever does.

use std::{ffi::CStr, io, os::unix::net::UnixStream};

use rustix::process::{self, Signal};

use super::{Channel, Handles, ProcessId, files::MemoryFile};
use crate::sys::Forked;

/// Copies this process. The copy is a child of the engine's process, as this one is, so the engine can
/// watch, stop and reap each worker by itself, whichever it was forked from.
///
/// Only the calling thread is copied, so no other may be in the middle of anything.
pub(crate) fn fork_sibling() -> io::Result<Forked> {
    if caches_process_id() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let (engines_end, own_end) = UnixStream::pair()?;
    let printed = MemoryFile::new()?;
    let engine = process::getppid();
    // glibc's `fork` has no flags. It would also give the thread a new ID, and NVRTC, which holds a recursive
    // lock during its front end, could then never release that lock.
    // SAFETY: without `CLONE_VM` and with no new stack this is a fork, and a worker has a single thread.
    let forked = unsafe {
        libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0usize, 0usize, 0usize, 0usize)
    };
    if forked < 0 {
        return Err(io::Error::last_os_error());
    }
    if forked > 0 {
        let handles = Handles { socket: engines_end.into(), printed: printed.into_descriptor() };
        return Ok(Forked::Original(ProcessId(forked as i32), handles));
    }
    let printed = printed.into_descriptor();
    let prepared = process::set_parent_process_death_signal(Some(Signal::KILL))
        .and_then(|()| rustix::stdio::dup2_stdout(&printed))
        .and_then(|()| rustix::stdio::dup2_stderr(&printed));
    if prepared.is_err() || process::getppid() != engine {
        exit_at_once();
    }
    Ok(Forked::Copy(Channel::to_engine(own_end.into())))
}

/// Before 2.25, glibc would go on using the original's process ID in the copy.
fn caches_process_id() -> bool {
    // SAFETY: it returns a static, terminated string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    version.strip_prefix("2.").and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor < 25)
}

/// Ends a worker. Neither `main` nor the host's exit handlers may run in it.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(0) }
}
