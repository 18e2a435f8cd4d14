//! A worker process as the engine sees it.

use std::{
    fs::File,
    io::{self, Seek},
    mem,
    os::windows::{
        fs::FileExt,
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
        process::ExitStatusExt,
    },
    process::ExitStatus,
    ptr,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use windows_sys::Win32::{
    Foundation::HANDLE,
    System::{
        JobObjects::*,
        Pipes::CreatePipe,
        ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS},
        SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX},
        Threading::*,
    },
};

use super::{Channel, Handles, WorkerProgram, check};

/// A child of the engine's process. The number is not given to another while its [`Process`] lives.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ProcessId(u32);

impl ProcessId {
    /// Windows has no documented way to stop a process. One of the idle class runs only on a core that is free.
    pub(crate) fn set_suspended(self, is_suspended: bool, _with_group: bool) {
        let Ok(process) = self.open(PROCESS_SET_INFORMATION) else { return };
        // SAFETY: both handles are open.
        unsafe {
            let class =
                if is_suspended { IDLE_PRIORITY_CLASS } else { GetPriorityClass(GetCurrentProcess()) };
            SetPriorityClass(process.as_raw_handle(), class);
        }
    }

    fn open(self, rights: u32) -> io::Result<OwnedHandle> {
        // SAFETY: the handle is new.
        unsafe { owned(OpenProcess(rights, 0, self.0)) }
    }
}

/// A job object with a worker and the programs that it runs. They all end when it is closed, as it is when the
/// host ends in any way.
pub(crate) struct ProcessGroup(OwnedHandle);

impl ProcessGroup {
    fn new() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the handle is new, and the structure is the one that goes with this class.
        unsafe {
            let job = owned(CreateJobObjectW(ptr::null(), ptr::null()))?;
            check(SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            ))?;
            Ok(Self(job))
        }
    }

    fn members(&self) -> impl Iterator<Item = ProcessId> {
        // Two 32-bit counts, and then the list.
        let mut list = [0usize; 64];
        // SAFETY: the buffer has that size.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicProcessIdList,
                list.as_mut_ptr().cast(),
                size_of_val(&list) as u32,
                ptr::null_mut(),
            )
        };
        list.into_iter().skip(1).take_while(|id| *id != 0).map(|id| ProcessId(id as u32))
    }

    /// A process that has ended leaves nothing behind here.
    pub(crate) fn reap_strays(&self) {}
}

/// A running worker. Dropping it kills it.
pub(crate) struct Process {
    id: ProcessId,
    handle: OwnedHandle,
    group: Arc<ProcessGroup>,
    pub(crate) channel: Channel,
    printed: File,
    runs_programs: bool,
}

impl Process {
    pub(crate) fn spawn(program: &WorkerProgram) -> io::Result<Self> {
        let (workers_orders, orders) = pipe()?;
        let (reports, workers_reports) = pipe()?;
        let printed = tempfile::tempfile()?;
        // SAFETY: the handle is new.
        let connected = unsafe { owned(CreateEventW(ptr::null(), 1, 0, ptr::null())) }?;
        let handles = [
            workers_orders.as_raw_handle(),
            workers_reports.as_raw_handle(),
            printed.as_raw_handle(),
            connected.as_raw_handle(),
        ];
        let connection =
            format!("{} {}", std::process::id(), handles.map(|it| it.addr().to_string()).join(" "));
        let group = ProcessGroup::new()?;
        let (id, handle) = start(program, &connection, &group)?;

        // The pipes can tell that the worker has gone only once it holds their far ends alone.
        let process = handle.try_clone()?;
        let connect = move || {
            let either = [connected.as_raw_handle(), process.as_raw_handle()];
            // SAFETY: both handles are open.
            unsafe { WaitForMultipleObjects(2, either.as_ptr(), 0, INFINITE) };
            drop((workers_orders, workers_reports));
            reports
        };
        let channel = Channel::new(orders, connect, || ())?;
        Ok(Self { id, handle, group: Arc::new(group), channel, printed, runs_programs: false })
    }

    pub(crate) fn adopt(&self, _: ProcessId, handles: Handles) -> io::Result<Self> {
        match handles {}
    }

    pub(crate) fn is_fork(&self) -> bool {
        false
    }

    /// Makes the programs that it runs count as its own.
    pub(crate) fn count_its_programs(&mut self) {
        self.runs_programs = true;
    }

    pub(crate) fn id(&self) -> ProcessId {
        self.id
    }

    pub(crate) fn group(&self) -> &Arc<ProcessGroup> {
        &self.group
    }

    pub(crate) fn owns_group(&self) -> bool {
        self.runs_programs
    }

    /// The bytes that it holds in memory, with the programs that it runs.
    pub(crate) fn resident_memory(&self) -> u64 {
        if !self.runs_programs {
            return working_set(self.handle.as_raw_handle());
        }
        let members = self.group.members().flat_map(|member| member.open(PROCESS_QUERY_LIMITED_INFORMATION));
        members.map(|member| working_set(member.as_raw_handle())).sum()
    }

    /// The end of what it has printed since the last call.
    pub(crate) fn take_printed(&self) -> String {
        let size = self.printed.metadata().map_or(0, |file| file.len());
        let mut tail = vec![0; size.min(8192) as usize];
        let length = self.printed.seek_read(&mut tail, size.saturating_sub(8192)).unwrap_or(0);
        let _ = self.printed.set_len(0).and_then(|()| (&self.printed).rewind());
        String::from_utf8_lossy(&tail[..length]).replace('\r', "").trim_end().to_owned()
    }

    /// Kills it, with any program that it runs, and says how it ended. One that had ended keeps its own status.
    pub(crate) fn end(&mut self) -> String {
        let mut status = 0;
        // SAFETY: both handles are open.
        unsafe {
            TerminateJobObject(self.group.0.as_raw_handle(), 1);
            WaitForSingleObject(self.handle.as_raw_handle(), 10_000);
            GetExitCodeProcess(self.handle.as_raw_handle(), &mut status);
        }
        ExitStatus::from_raw(status).to_string()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// Starts a process that is in `group` from its first moment.
fn start(
    program: &WorkerProgram,
    connection: &str,
    group: &ProcessGroup,
) -> io::Result<(ProcessId, OwnedHandle)> {
    // A console of its own keeps Ctrl-C for the host to handle.
    const FLAGS: u32 = CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    let mut command_line = program.command_line();
    let environment = program.environment(connection)?;
    let job = group.0.as_raw_handle();
    let mut attribute_space = [0usize; 32];
    let mut startup =
        STARTUPINFOEXW { lpAttributeList: attribute_space.as_mut_ptr().cast(), ..Default::default() };
    startup.StartupInfo.cb = size_of_val(&startup) as u32;
    startup.StartupInfo.dwFlags = STARTF_FORCEOFFFEEDBACK;
    let attributes = startup.lpAttributeList;
    let mut started = PROCESS_INFORMATION::default();
    // SAFETY: the list has room for its one attribute, all buffers outlive the calls, and the handles are new.
    unsafe {
        check(InitializeProcThreadAttributeList(attributes, 1, 0, &mut size_of_val(&attribute_space)))?;
        let in_job = check(UpdateProcThreadAttribute(
            attributes,
            0,
            PROC_THREAD_ATTRIBUTE_JOB_LIST as usize,
            (&raw const job).cast(),
            size_of::<HANDLE>(),
            ptr::null_mut(),
            ptr::null(),
        ));
        let created = in_job.and_then(|()| {
            check(CreateProcessW(
                ptr::null(),
                command_line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                0,
                FLAGS,
                environment.as_ptr().cast(),
                ptr::null(),
                (&raw const startup).cast(),
                &mut started,
            ))
        });
        DeleteProcThreadAttributeList(attributes);
        created?;
        drop(owned(started.hThread));
        Ok((ProcessId(started.dwProcessId), owned(started.hProcess)?))
    }
}

/// The reading and the writing end of a new pipe.
fn pipe() -> io::Result<(File, File)> {
    let mut ends = [ptr::null_mut(); 2];
    let [reading, writing] = &mut ends;
    // SAFETY: on success both handles are new.
    unsafe {
        check(CreatePipe(reading, writing, ptr::null(), 1 << 20))?;
        Ok((File::from_raw_handle(*reading), File::from_raw_handle(*writing)))
    }
}

/// # Safety
/// The handle must be null, for a call that failed, or have no other owner.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: by the contract above.
    check(i32::from(!handle.is_null())).map(|()| unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn working_set(process: HANDLE) -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the structure has that size.
    unsafe { K32GetProcessMemoryInfo(process, &mut counters, size_of_val(&counters) as u32) };
    counters.WorkingSetSize as u64
}

/// The bytes of memory that this process holds.
pub(crate) fn own_private_memory() -> u64 {
    // SAFETY: it has no precondition.
    working_set(unsafe { GetCurrentProcess() })
}

/// The bytes that this process and its children can still use.
pub(crate) fn free_memory() -> u64 {
    // SAFETY: the structure is plain data, and states its size.
    unsafe {
        let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..mem::zeroed() };
        if GlobalMemoryStatusEx(&mut status) == 0 { u64::MAX } else { status.ullAvailPhys }
    }
}
