//! A worker process as the engine sees it.

use std::{
    collections::HashSet,
    io,
    os::{
        fd::OwnedFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::ExitStatus,
    sync::{Arc, Mutex},
};

use rtc_core::lock;
use serde::{Deserialize, Serialize};

use super::{Channel, Handles, WorkerProgram, files::MemoryFile, resources};

/// A child of the engine's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ProcessId(pub(super) i32);

impl ProcessId {
    /// Stops it or lets it go on, alone or with the group that it leads.
    pub(crate) fn set_suspended(self, is_suspended: bool, with_group: bool) {
        let signal = if is_suspended { libc::SIGSTOP } else { libc::SIGCONT };
        if with_group {
            self.signal_group(signal);
        }
        self.signal(signal);
    }

    fn signal_group(self, signal: i32) {
        if self.is_child() {
            // SAFETY: this only sends a signal, to the group that our child leads.
            unsafe { libc::killpg(self.0, signal) };
        }
    }

    /// A host that ignores `SIGCHLD` or reaps all children can have freed the number for another process.
    fn is_child(self) -> bool {
        wait(libc::P_PID, self.0, libc::WNOHANG | libc::WNOWAIT).is_ok()
    }

    /// Says whether the signal was sent.
    fn signal(self, signal: i32) -> bool {
        // SAFETY: this only sends a signal.
        self.is_child() && unsafe { libc::kill(self.0, signal) } == 0
    }
}

/// Waits for a child to end. `None` if none has and `flags` say not to block.
fn wait(kind: libc::idtype_t, id: i32, flags: i32) -> io::Result<Option<(ProcessId, ExitStatus)>> {
    // SAFETY: `siginfo_t` is plain data, and after `waitid` it describes a child or is still zero.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while libc::waitid(kind, id as libc::id_t, &mut info, libc::WEXITED | flags) != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        let status = if info.si_code == libc::CLD_EXITED { info.si_status() << 8 } else { info.si_status() };
        Ok((info.si_pid() != 0).then(|| (ProcessId(info.si_pid()), ExitStatus::from_raw(status))))
    }
}

/// A spawned worker and all that were forked from it. Dropping it kills and reaps those that are left.
pub(crate) struct ProcessGroup {
    id: i32,
    /// The members that a [`Process`] will reap.
    known: Mutex<HashSet<ProcessId>>,
}

impl ProcessGroup {
    /// Reaps the forks that ended before the engine took them over.
    pub(crate) fn reap_strays(&self) {
        let known = lock(&self.known);
        while let Ok(Some((ended, _))) = wait(libc::P_PGID, self.id, libc::WNOHANG | libc::WNOWAIT)
            && !known.contains(&ended)
        {
            let _ = wait(libc::P_PID, ended.0, libc::WNOHANG);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let has_members = wait(libc::P_PGID, self.id, libc::WNOHANG | libc::WNOWAIT).is_ok();
        // SAFETY: this only sends a signal, to a group that holds a child of ours.
        if has_members && unsafe { libc::killpg(self.id, libc::SIGKILL) } == 0 {
            while wait(libc::P_PGID, self.id, 0).is_ok() {}
        }
    }
}

/// A running worker. Dropping it kills it. It also dies with the thread that spawned the first of its group.
pub(crate) struct Process {
    id: ProcessId,
    group: Arc<ProcessGroup>,
    pub(crate) channel: Channel,
    printed: MemoryFile,
    /// The other members of its group are programs that it runs.
    owns_group: bool,
    /// How it ended, once it has been reaped.
    status: Option<String>,
}

impl Process {
    pub(crate) fn spawn(program: &WorkerProgram) -> io::Result<Self> {
        let (own_end, workers_end) = UnixStream::pair()?;
        let channel = Channel::to_worker(own_end.into())?;
        let printed = MemoryFile::new()?;
        let child = program
            .command()?
            .stdin(OwnedFd::from(workers_end))
            .stdout(printed.file().try_clone()?)
            .stderr(printed.file().try_clone()?)
            // Ctrl-C is for the host to handle.
            .process_group(0)
            .spawn()?;
        let id = ProcessId(child.id() as i32);
        let group = Arc::new(ProcessGroup { id: id.0, known: Mutex::new([id].into()) });
        Ok(Self { id, group, channel, printed, owns_group: false, status: None })
    }

    pub(crate) fn is_fork(&self) -> bool {
        self.id.0 != self.group.id
    }

    /// Takes over a process that this one has forked.
    pub(crate) fn adopt(&self, id: ProcessId, handles: Handles) -> io::Result<Self> {
        let channel = Channel::to_worker(handles.socket)?;
        lock(&self.group.known).insert(id);
        Ok(Self {
            id,
            group: self.group.clone(),
            channel,
            printed: handles.printed.into(),
            owns_group: false,
            status: None,
        })
    }

    /// Makes the programs that it runs count as its own. It must be alone in its group: no fork, and never forked from.
    pub(crate) fn count_its_programs(&mut self) {
        self.owns_group = !self.is_fork();
    }

    pub(crate) fn id(&self) -> ProcessId {
        self.id
    }

    pub(crate) fn group(&self) -> &Arc<ProcessGroup> {
        &self.group
    }

    pub(crate) fn owns_group(&self) -> bool {
        self.owns_group
    }

    /// The bytes that it holds in memory, with the programs that it runs.
    pub(crate) fn resident_memory(&self) -> u64 {
        if self.owns_group {
            resources::resident_memory_of_tree(self.id.0)
        } else {
            resources::resident_memory(self.id.0)
        }
    }

    /// The end of what it has printed since the last call.
    pub(crate) fn take_printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.take_tail(8192)).trim_end().to_owned()
    }

    /// Kills it, with any program that it runs, and says how it ended. One that had ended keeps its own status.
    pub(crate) fn end(&mut self) -> String {
        let status = self.status.get_or_insert_with(|| {
            if self.owns_group {
                self.id.signal_group(libc::SIGKILL);
            }
            let ended =
                if self.id.signal(libc::SIGKILL) { wait(libc::P_PID, self.id.0, 0) } else { Ok(None) };
            lock(&self.group.known).remove(&self.id);
            ended.ok().flatten().map_or_else(|| "ended".to_owned(), |(_, status)| status.to_string())
        });
        status.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
