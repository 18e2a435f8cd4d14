//! How a process that has this crate, linked or preloaded, becomes a worker before its `main`.

use std::{
    ffi::{CStr, c_char, c_int},
    os::fd::AsFd,
};

use rustix::process::{self, Resource, Rlimit, Signal};

use super::Channel;

/// A worker's `argv[0]`. Its only argument is its parent's process ID. So no user's argument or variable can turn a
/// program into a worker by accident.
pub(super) const WORKER_NAME: &str = "rtc-worker";

pub(crate) type Initialiser = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char);

/// Makes the executable run `$serve`, a `fn(Channel)`, in place of `main` when it is started as a worker.
macro_rules! worker_entry {
    ($serve:path) => {
        // The priority puts it before the executable's other constructors, which must not run again in a worker.
        #[used]
        #[unsafe(link_section = ".init_array.00000")]
        static WORKER_ENTRY: $crate::sys::Initialiser = {
            use std::ffi::{c_char, c_int};
            unsafe extern "C" fn enter(
                count: c_int,
                arguments: *const *const c_char,
                _: *const *const c_char,
            ) {
                // SAFETY: glibc passes `main`'s arguments to every initialiser.
                unsafe { $crate::sys::enter_if_worker(count, arguments, $serve) }
            }
            enter
        };
    };
}
pub(crate) use worker_entry;

/// Returns only if this process is no worker.
///
/// # Safety
/// `arguments` must point to `count` terminated strings.
pub(crate) unsafe fn enter_if_worker(count: c_int, arguments: *const *const c_char, serve: fn(Channel)) {
    // SAFETY: by the contract above.
    let argument = |index| unsafe { CStr::from_ptr(*arguments.add(index)) }.to_str().unwrap_or_default();
    if count != 2 || argument(0) != WORKER_NAME || argument(1).parse::<u32>().is_err() {
        return;
    }
    // A setuid program would compile, and so read files, with rights that its caller lacks.
    let is_served = !is_privileged() && prepare(argument(1)).map(serve).is_ok();
    // SAFETY: neither `main` nor the host's exit handlers may run in a worker.
    unsafe { libc::_exit(c_int::from(!is_served)) }
}

/// The user and the group whose rights this process has.
pub(crate) fn credentials() -> (u32, u32) {
    (process::geteuid().as_raw(), process::getegid().as_raw())
}

/// Whether this is a setuid, setgid or capability-bearing program.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: `getauxval` has no precondition.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

fn prepare(parent: &str) -> std::io::Result<Channel> {
    // The signal comes when the parent's spawning thread ends, which that thread does only after this process.
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if process::getppid().map(|pid| pid.to_string()).as_deref() != Some(parent) {
        return Err(std::io::Error::other("the parent is gone"));
    }
    // A crash is an ordinary result here, and when memory runs out the kernel should pick this process.
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // SAFETY: these only set a signal's default, the process's name and the allocator's tuning. Keeping freed memory saves each
    // compile from faulting it in again.
    unsafe {
        // A host that ignores this signal would pass that on, and a program's exit status would be lost.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::prctl(libc::PR_SET_NAME, c"rtc-worker".as_ptr());
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 30);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TOP_PAD, 64 << 20);
    }
    close_inherited_descriptors()?;
    super::program::stop_preloading_self();
    let channel = Channel::to_engine(std::io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(channel)
}

/// A worker that kept the host's pipes and locks open would keep them from ever ending.
fn close_inherited_descriptors() -> std::io::Result<()> {
    let entries = std::fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<c_int> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: the host's code never runs in a worker, and ours has opened nothing yet.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
