//! Things that host programs and their machines do, for tests that run in a process of their own.

use std::{ffi::c_int, ptr};

/// Interrupts the process a thousand times a second, with a handler that restarts no call.
pub fn take_signals_like_a_profiler() {
    extern "C" fn sample(_: c_int) {}
    let millisecond = libc::timeval { tv_sec: 0, tv_usec: 1000 };
    let timer = libc::itimerval { it_interval: millisecond, it_value: millisecond };
    // SAFETY: the handler does nothing, and `sigaction` is plain data.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = sample as *const () as usize;
        assert_eq!(libc::sigaction(libc::SIGALRM, &action, ptr::null_mut()), 0);
        assert_eq!(libc::setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()), 0);
    }
}

/// Has the kernel reap this process's children, so that their exit statuses are lost.
pub fn ignore_children() {
    // SAFETY: this only sets a signal's disposition.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// Makes every lock that this thread or a later one asks for fail, as on Lustre.
pub fn refuse_file_locks() {
    fail_system_call(libc::SYS_fcntl, Some(libc::F_OFD_SETLK), libc::ENOLCK);
}

/// Makes a system call fail with `error` in this thread and all that it starts: always, or for one second argument.
pub fn fail_system_call(number: libc::c_long, second_argument: Option<c_int>, error: c_int) {
    const SYSTEM_CALL: u32 = 0;
    const SECOND_ARGUMENT: u32 = 24;
    let statement =
        |code: u32, skip_if_false, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let load = |offset| statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, offset);
    let skip_unless = |value, count| statement(libc::BPF_JMP | libc::BPF_JEQ, count, value);
    let mut filter = [
        load(SYSTEM_CALL),
        skip_unless(number as u32, 3),
        load(SECOND_ARGUMENT),
        second_argument.map_or(load(SECOND_ARGUMENT), |argument| skip_unless(argument as u32, 1)),
        statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | error as u32),
        statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the filter is valid, and only restricts this process.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
    }
}
