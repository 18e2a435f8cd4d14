//! Looking at processes, and ending them, on Linux.

use std::fs;

pub(crate) use std::os::unix::fs::symlink;

/// How the engine describes a worker that [`kill`] has ended.
pub const KILLED: &str = "SIGKILL";
/// How it describes one whose stack has overflowed.
pub const STACK_OVERFLOW: &str = "SIGSEGV";

fn status(process: &str, label: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.to_owned())
}

/// The kernel's letter for a process, such as `T` for a stopped one.
pub fn process_state(process: u32) -> Option<String> {
    status(&process.to_string(), "State:")
}

/// Whether a process exists and is not a zombie.
pub fn is_alive(process: u32) -> bool {
    process_state(process).is_some_and(|state| state != "Z")
}

/// Signals a process that the test started, or for a negative number its group. Says whether there was one.
pub fn signal(process: i32, signal: i32) -> bool {
    // SAFETY: this only sends a signal.
    unsafe { libc::kill(process, signal) == 0 }
}

/// Ends a process that the test started, at once.
pub fn kill(process: u32) {
    signal(process as i32, libc::SIGKILL);
}

/// The hundredths of a second for which a process has computed.
pub(crate) fn user_time(process: u32) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(11)?.parse().ok()
}

/// The living children of a process.
pub fn children_of(parent: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    all.filter(|&process| {
        status(&process.to_string(), "PPid:") == Some(parent.to_string()) && is_alive(process)
    })
    .collect()
}

/// The bytes of heap and stack that a process holds.
pub fn resident_memory(process: u32) -> u64 {
    status(&process.to_string(), "RssAnon:").and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) * 1024
}

/// How many bytes this process grows by, at most, while `work` runs.
pub fn peak_memory_of(work: impl FnOnce()) -> u64 {
    const RESET_PEAK: &str = "5";
    // SAFETY: this only returns freed memory to the system.
    unsafe { libc::malloc_trim(0) };
    fs::write("/proc/self/clear_refs", RESET_PEAK).unwrap();
    let peak = || status("self", "VmHWM:").unwrap().parse::<u64>().unwrap() * 1024;
    let before = peak();
    work();
    peak().saturating_sub(before)
}

/// For a test that changes its user.
pub fn needs_root() -> crate::Need {
    // SAFETY: it has no precondition.
    crate::Need::Other("root", unsafe { libc::geteuid() } == 0)
}

/// A file name that need not be UTF-8.
pub fn name_of_bytes(bytes: &[u8]) -> std::ffi::OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec())
}
