//! The engine in hosts with habits of their own: signals, forks, open descriptors, dropped privileges.

use std::{
    io::Read,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    process::Stdio,
    time::Duration,
};

use rtc_jit::{Error, Job, Log, PtxOptions, PtxProgram, Toolkit};
use rtc_tests::{
    Need, Project, SM80, Suite, assert_error, busy_worker, children_of, cuda, endless, eventually, in_child,
    is_alive, ptx, signal, stored_value,
};

pub(crate) fn register(suite: &mut Suite) {
    let is_root = std::fs::metadata("/proc/self").is_ok_and(|me| me.uid() == 0);
    suite.on(Suite::ONE, the_hosts_constructors_run_once);
    suite.on(Suite::ONE, workers_inherit_no_descriptor);
    suite.on(Suite::ONE, a_profilers_signals_fail_no_job);
    suite.on(&["11.8"], an_ignored_sigchld_fails_no_job);
    suite.on(Suite::ONE, an_engine_works_in_a_forked_child);
    suite.on(Suite::ONE, a_stopped_rival_is_not_waited_for);
    suite.on(Suite::ONE, a_working_rival_is);
    suite.on_with(Suite::ONE, &[Need::Other("root", is_root)], a_deadline_holds_after_privileges_are_dropped);
    suite.on(Suite::ONE, a_log_is_bounded_and_keeps_its_errors);
    suite.on(Suite::ONE, the_cache_works_without_file_locks);
}

fn storing(value: i64) -> Job {
    cuda(format!("#include <stdint.h>\n__device__ int value = {value};"))
}

/// Workers get the variables that begin with `LD_`.
const CONSTRUCTOR_LOG: &str = "LD_RTC_TEST_CONSTRUCTOR_LOG";

#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn append_to_log() {
        if let Some(path) = std::env::var_os(CONSTRUCTOR_LOG) {
            std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "ran\n").unwrap();
        }
    }
    append_to_log
};

fn the_hosts_constructors_run_once(toolkit: &Toolkit) {
    let compile = || drop(Project::new(toolkit).engine().compile(storing(1)).unwrap());
    in_child(compile, |command| {
        let project = Project::new(toolkit);
        let log = project.write("log", "");
        assert!(command.env(CONSTRUCTOR_LOG, &log).output().unwrap().status.success());
        assert_eq!(std::fs::read_to_string(log).unwrap(), "ran\n");
    });
}

fn workers_inherit_no_descriptor(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        // SAFETY: these only make the pipe inheritable and not blocking.
        unsafe {
            libc::fcntl(writer.as_raw_fd(), libc::F_SETFD, 0);
            libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
        }
        let engine = Project::new(toolkit).config().cache(false).build().unwrap();
        engine.compile(storing(1)).unwrap();
        drop(writer);
        assert!(!children_of(std::process::id()).is_empty());
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    });
}

fn a_profilers_signals_fail_no_job(toolkit: &Toolkit) {
    Suite::isolated(|| {
        extern "C" fn sample(_: libc::c_int) {}
        let every = libc::timeval { tv_sec: 0, tv_usec: 1000 };
        // SAFETY: the handler does nothing. Without `SA_RESTART`, it interrupts every wait.
        unsafe {
            let action = libc::sigaction { sa_sigaction: sample as *const () as usize, ..std::mem::zeroed() };
            libc::sigaction(libc::SIGALRM, &action, std::ptr::null_mut());
            libc::setitimer(
                libc::ITIMER_REAL,
                &libc::itimerval { it_interval: every, it_value: every },
                std::ptr::null_mut(),
            );
        }
        let project = Project::new(toolkit);
        for value in 0..20 {
            let engine = project.engine();
            assert_eq!(stored_value(&engine.compile(storing(value)).unwrap()), value);
            assert_eq!(stored_value(&engine.submit(storing(100 + value)).wait().unwrap()), 100 + value);
        }
    });
}

fn an_ignored_sigchld_fails_no_job(toolkit: &Toolkit) {
    Suite::isolated(|| {
        // SAFETY: this only changes a signal's disposition, in a process that runs one test.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let through_ptxas = Job::ptx(PtxProgram::new("k.ptx", ptx("1.0")), PtxOptions::new(SM80));
        let project = Project::new(toolkit);
        for result in project.engine().compile_all([through_ptxas, storing(1), storing(2)]) {
            result.unwrap();
        }
    });
}

fn an_engine_works_in_a_forked_child(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        let engine = project.config().workers(2).build().unwrap();
        engine.compile(storing(1)).unwrap();
        let earlier = engine.submit(endless());
        busy_worker(std::process::id());
        // SAFETY: the child ends without returning, and the parent only waits for it.
        let status = unsafe {
            let child = libc::fork();
            if child == 0 {
                let outputs = engine.compile_all([storing(1), storing(2)]);
                let are_right = outputs.iter().flatten().map(stored_value).eq([1, 2]);
                let is_refused = earlier.wait().is_err();
                drop(engine);
                libc::_exit(i32::from(!(are_right && is_refused)));
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert_eq!(status, 0);
        assert!(!earlier.is_ready());
        assert_eq!(stored_value(&engine.compile(storing(3)).unwrap()), 3);
    });
}

/// Runs `wait` while another process compiles [`endless`] into the project's cache.
fn with_rival(toolkit: &Toolkit, wait: impl FnOnce(&Project, u32)) {
    let compile =
        || drop(rtc_jit::Engine::config().toolkit(toolkit.clone()).build().unwrap().compile(endless()));
    in_child(compile, |command| {
        let project = Project::new(toolkit);
        let mut rival =
            command.env("RTC_CACHE_DIR", project.path("cache")).stdout(Stdio::null()).spawn().unwrap();
        busy_worker(rival.id());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| wait(&project, rival.id())));
        rival.kill().and_then(|()| rival.wait()).unwrap();
        outcome.unwrap();
    });
}

fn a_stopped_rival_is_not_waited_for(toolkit: &Toolkit) {
    with_rival(toolkit, |project, rival| {
        let engine = project.engine();
        let _waiting = engine.submit(endless());
        signal(rival as i32, libc::SIGSTOP);
        eventually("the job is compiled here", || engine.stats().compiles == 1);
    });
}

fn a_working_rival_is(toolkit: &Toolkit) {
    with_rival(toolkit, |project, _| {
        let engine = project.engine();
        let _waiting = engine.submit(endless());
        std::thread::sleep(Duration::from_secs(6));
        assert_eq!(engine.stats().compiles, 0);
    });
}

fn a_deadline_holds_after_privileges_are_dropped(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let engine = Project::new(toolkit).config().cache(false).build().unwrap();
        let pending = engine.submit(endless().timeout(Duration::from_secs(3)));
        let worker = busy_worker(std::process::id());
        // SAFETY: this only changes the rights of a process that runs one test.
        assert_eq!(unsafe { libc::setuid(65534) }, 0);
        assert!(matches!(pending.wait(), Err(Error::TimedOut { .. })));
        eventually("the worker ends", || !is_alive(worker));
    });
}

fn a_log_is_bounded_and_keeps_its_errors(toolkit: &Toolkit) {
    let engine = Project::new(toolkit).config().cache(false).build().unwrap();
    let one_line: String = (0..800).map(|n| format!("__global__ void k{n}() {{ int unused; }} ")).collect();
    let output = engine.compile(Job::cuda(
        rtc_jit::CudaProgram::new("k.cu", &one_line),
        rtc_jit::NvrtcOptions::new(SM80.to_virtual()),
    ));
    let log = output.as_ref().unwrap().log();
    assert!(log.len() < 3 << 20 && log.contains("the log had"), "{} bytes", log.len());
    assert_error!(engine.compile(cuda(one_line + "\nint last = undeclared;")), "undeclared");
}

/// Makes every lock that this thread or a later one asks for fail, as on Lustre.
fn refuse_file_locks() {
    let statement = |code: u32, skip_if_true, skip_if_false, k| libc::sock_filter {
        code: code as u16,
        jt: skip_if_true,
        jf: skip_if_false,
        k,
    };
    let load = |offset| statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, offset);
    let skip_unless = |value, count| statement(libc::BPF_JMP | libc::BPF_JEQ, 0, count, value);
    const SYSTEM_CALL: u32 = 0;
    const SECOND_ARGUMENT: u32 = 24;
    let mut filter = [
        load(SYSTEM_CALL),
        skip_unless(libc::SYS_fcntl as u32, 3),
        load(SECOND_ARGUMENT),
        skip_unless(libc::F_OFD_SETLK as u32, 1),
        statement(libc::BPF_RET, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOLCK as u32),
        statement(libc::BPF_RET, 0, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the filter is valid, and only restricts this process, which runs one test.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
    }
}

fn the_cache_works_without_file_locks(toolkit: &Toolkit) {
    Suite::isolated(|| {
        refuse_file_locks();
        let project = Project::new(toolkit);
        let is_cached = || project.engine().compile(storing(1)).unwrap().is_cached();
        assert_eq!([is_cached(), is_cached()], [false, true]);
    });
}
