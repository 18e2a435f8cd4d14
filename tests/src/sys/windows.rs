//! Looking at processes, and ending them, on Windows.

use std::{
    mem::zeroed,
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
};

pub(crate) use std::os::windows::fs::symlink_file as symlink;

use windows_sys::Win32::{
    Foundation::{FILETIME, HANDLE, WAIT_TIMEOUT},
    System::{Diagnostics::ToolHelp::*, ProcessStatus::*, Threading::*},
};

/// How the engine describes a worker that [`kill`] has ended.
pub const KILLED: &str = "exit code: 137";
/// How it describes one whose stack has overflowed.
pub const STACK_OVERFLOW: &str = "exit code: 0xc00000fd";

fn with_process<T>(process: u32, act: impl FnOnce(HANDLE) -> T) -> Option<T> {
    // SAFETY: the handle is new, and is owned only if there is one.
    let handle = unsafe {
        let handle = OpenProcess(PROCESS_ALL_ACCESS, 0, process);
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))?
    };
    Some(act(handle.as_raw_handle()))
}

/// Whether a process exists and has not ended.
pub fn is_alive(process: u32) -> bool {
    // SAFETY: the handle is open.
    with_process(process, |handle| unsafe { WaitForSingleObject(handle, 0) }) == Some(WAIT_TIMEOUT)
}

/// Ends a process that the test started, at once.
pub fn kill(process: u32) {
    // SAFETY: the handle is open.
    with_process(process, |handle| unsafe { TerminateProcess(handle, 137) });
}

/// The hundredths of a second for which a process has computed.
pub(crate) fn user_time(process: u32) -> Option<u64> {
    let mut times = [FILETIME::default(); 4];
    let [created, ended, kernel, user] = &mut times;
    // SAFETY: the handle is open, and four times are written.
    with_process(process, |handle| unsafe { GetProcessTimes(handle, created, ended, kernel, user) })?;
    Some((u64::from(user.dwHighDateTime) << 32 | u64::from(user.dwLowDateTime)) / 100_000)
}

/// The living children of a process, apart from the hosts of consoles.
pub fn children_of(parent: u32) -> Vec<u32> {
    let mut children = Vec::new();
    // SAFETY: the handle is new, and the entry is plain data that states its size.
    unsafe {
        let list = OwnedHandle::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
        let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..zeroed() };
        let mut has_more = Process32FirstW(list.as_raw_handle(), &mut entry);
        while has_more != 0 {
            let is_console = String::from_utf16_lossy(&entry.szExeFile).starts_with("conhost.exe");
            if entry.th32ParentProcessID == parent && !is_console && is_alive(entry.th32ProcessID) {
                children.push(entry.th32ProcessID);
            }
            has_more = Process32NextW(list.as_raw_handle(), &mut entry);
        }
    }
    children
}

/// The bytes that a process holds in memory.
pub fn resident_memory(process: u32) -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the handle is open, and the structure has that size.
    with_process(process, |handle| unsafe { K32GetProcessMemoryInfo(handle, &mut counters, size) });
    counters.WorkingSetSize as u64
}

/// A file name of these bytes, read as Latin-1.
pub fn name_of_bytes(bytes: &[u8]) -> std::ffi::OsString {
    bytes.iter().map(|&byte| char::from(byte)).collect::<String>().into()
}
