use std::{
    fs, thread,
    time::{Duration, Instant},
};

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

/// Waits for a child of `parent` that has been compiling for a tenth of a second.
pub fn busy_worker(parent: u32) -> u32 {
    let user_ticks = |worker: &u32| {
        let stat = fs::read_to_string(format!("/proc/{worker}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(11)?.parse::<u32>().ok()
    };
    let is_busy = |worker: &u32| {
        let Some(before) = user_ticks(worker).filter(|ticks| *ticks >= 10) else { return false };
        thread::sleep(Duration::from_millis(30));
        user_ticks(worker) > Some(before)
    };
    let mut found = None;
    eventually("a worker compiles", || {
        found = children_of(parent).into_iter().find(is_busy);
        found.is_some()
    });
    found.unwrap()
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

/// Waits until `condition` holds, and panics if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(90), "it never came true that {what}");
        thread::sleep(Duration::from_millis(10));
    }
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
