//! A worker process and the socket to it.

use std::{
    env,
    io::{self, Read, Write},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Child, Command},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process_group},
};

use super::{MemoryFile, entry::WORKER_NAME, resources};

/// Carries frames: a 64-bit length and that many bytes.
pub(crate) struct Channel(UnixStream);

impl Channel {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self(socket)
    }

    /// The standard library sends on sockets without raising `SIGPIPE`.
    pub(crate) fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        self.0.write_all(&(frame.len() as u64).to_le_bytes())?;
        self.0.write_all(frame)
    }

    pub(crate) fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 8];
        self.0.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        // Memory follows the bytes that arrive, not the length that a damaged peer claims.
        let mut frame = Vec::with_capacity(length.min(64 << 20) as usize);
        match (&self.0).take(length).read_to_end(&mut frame)? as u64 == length {
            true => Ok(frame),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Whether something can be received, or the peer has gone, within `timeout`.
    pub(crate) fn is_ready(&self, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).ok();
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], timeout.as_ref()).is_ok_and(|ready| ready > 0)
    }
}

/// A running worker. Dropping it kills it. It also dies with the thread that spawned it.
pub(crate) struct Process {
    child: Child,
    is_reaped: bool,
    pub(crate) channel: Channel,
    printed: MemoryFile,
}

impl Process {
    pub(crate) fn spawn(program: &Path) -> io::Result<Self> {
        /// A worker that stops in the middle of a frame must not hold its supervisor for ever.
        const STALL: Option<Duration> = Some(Duration::from_secs(60));
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(STALL)?;
        ours.set_write_timeout(STALL)?;
        let printed = MemoryFile::new()?;
        // NVIDIA's libraries read variables that would change the code without changing the key.
        let is_harmless = |name: &str| {
            name.starts_with("LD_")
                || name.ends_with("SAN_OPTIONS")
                || ["PATH", "TMPDIR", "TZ", "LLVM_PROFILE_FILE"].contains(&name)
        };
        let child = Command::new(program)
            .arg0(WORKER_NAME)
            .arg(std::process::id().to_string())
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_harmless)))
            // Huge pages for the heap: the compilers touch hundreds of megabytes of it.
            .env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
            .stdin(OwnedFd::from(theirs))
            .stdout(printed.file().try_clone()?)
            .stderr(printed.file().try_clone()?)
            // Ctrl-C is for the host to handle.
            .process_group(0)
            .spawn()?;
        Ok(Self { child, is_reaped: false, channel: Channel(ours), printed })
    }

    pub(crate) fn resident_memory(&self) -> u64 {
        resources::resident_memory(self.child.id())
    }

    /// The end of what it has printed since the last call.
    pub(crate) fn take_printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.take_tail(8192)).trim_end().to_owned()
    }

    /// Kills it, with any `ptxas` that it runs, and says how it ended. One that had ended keeps its own status.
    pub(crate) fn end(&mut self) -> String {
        if !std::mem::replace(&mut self.is_reaped, true) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        self.child.wait().map_or_else(|_| "ended".to_owned(), |status| status.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
