//! The engine in hosts with habits of their own: signals, forks, open descriptors, dropped privileges.

#[cfg(unix)]
use std::os::fd::AsRawFd;
use std::{io::Read, process::Stdio, time::Duration};

use rtc_jit::{Error, Isolation, Job, Log, PtxOptions, PtxProgram, Toolkit};
use rtc_tests::{
    Need, Project, SM80, Suite, assert_error, busy_worker, children_of, cuda, endless, eventually, in_child,
    is_alive, linux_only, plugin, ptx, stored_value,
};
#[cfg(unix)]
use rtc_tests::{habits, signal};

pub(crate) fn register(suite: &mut Suite) {
    linux_only!("it is about ELF constructors", suite.on(Suite::ONE, the_hosts_constructors_run_once));
    linux_only!("it is about file descriptors", suite.on(Suite::ONE, workers_inherit_no_descriptor));
    linux_only!("it is about signals", suite.on(Suite::ONE, a_profilers_signals_fail_no_job));
    linux_only!("it is about signals", suite.on(&["11.8"], an_ignored_sigchld_fails_no_job));
    linux_only!("it forks", suite.on(Suite::ONE, an_engine_works_in_a_forked_child));
    linux_only!("it stops a process with a signal", suite.on(Suite::ONE, a_stopped_rival_is_not_waited_for));
    suite.on(Suite::ONE, a_working_rival_is);
    linux_only!(
        "it changes its user",
        suite.on_with(Suite::ONE, &[rtc_tests::needs_root()], a_deadline_holds_after_privileges_are_dropped)
    );
    suite.on(Suite::ONE, a_log_is_bounded_and_keeps_its_errors);
    linux_only!("it filters system calls", suite.on(Suite::ONE, the_cache_works_without_file_locks));
    linux_only!("it calls mmap", suite.on(Suite::ONE, a_header_written_through_a_mapping_is_noticed));
    linux_only!("it needs a loop of links", suite.on(Suite::ONE, only_a_real_absence_counts_as_one));
    linux_only!("it filters system calls", suite.on(Suite::ONE, a_kernel_without_statx_serves));
    linux_only!(
        "a DLL copies the environment before it can be hidden",
        suite.on(Suite::ALL, the_environment_does_not_reach_a_compiler_in_process)
    );
    linux_only!(
        "it forks",
        suite.on_with(
            Suite::ONE,
            &[Need::Program("python3"), Need::Other("programs", plugin().is_some())],
            python_extensions_get_workers
        )
    );
}

/// The include is heavy enough for even an engine's first job to leave a paused compiler.
fn storing(value: i64) -> Job {
    cuda(format!("#include <cuda/std/tuple>\n__device__ int value = {value};"))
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

#[cfg(unix)]
fn the_hosts_constructors_run_once(toolkit: &Toolkit) {
    let compile = || drop(Project::new(toolkit).engine().compile(storing(1)).unwrap());
    in_child(compile, |command| {
        let project = Project::new(toolkit);
        let log = project.write("log", "");
        assert!(command.env(CONSTRUCTOR_LOG, &log).output().unwrap().status.success());
        assert_eq!(std::fs::read_to_string(log).unwrap(), "ran\n");
    });
}

#[cfg(unix)]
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
        // The child was a paused compiler, and not a worker that was about to end.
        engine.compile(storing(2)).unwrap();
        assert_eq!(engine.stats().precompiled_header_uses, 1);
    });
}

#[cfg(unix)]
fn a_profilers_signals_fail_no_job(toolkit: &Toolkit) {
    Suite::isolated(|| {
        habits::take_signals_like_a_profiler();
        let project = Project::new(toolkit);
        for value in 0..20 {
            let engine = project.engine();
            assert_eq!(stored_value(&engine.compile(storing(value)).unwrap()), value);
            assert_eq!(stored_value(&engine.submit(storing(100 + value)).wait().unwrap()), 100 + value);
        }
    });
}

#[cfg(unix)]
fn an_ignored_sigchld_fails_no_job(toolkit: &Toolkit) {
    Suite::isolated(|| {
        habits::ignore_children();
        let through_ptxas = Job::ptx(PtxProgram::new("k.ptx", ptx("1.0")), PtxOptions::new(SM80));
        let project = Project::new(toolkit);
        for result in project.engine().compile_all([through_ptxas, storing(1), storing(2)]) {
            result.unwrap();
        }
    });
}

#[cfg(unix)]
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

#[cfg(unix)]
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

#[cfg(unix)]
fn a_deadline_holds_after_privileges_are_dropped(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let engine = Project::new(toolkit).config().cache(false).build().unwrap();
        let pending = engine.submit(endless().timeout(Duration::from_secs(3)));
        let worker = busy_worker(std::process::id());
        // SAFETY: this only changes the rights of a process that runs one test.
        assert_eq!(unsafe { libc::setuid(65534) }, 0);
        std::assert_matches!(pending.wait(), Err(Error::TimedOut { .. }));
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

#[cfg(unix)]
fn the_cache_works_without_file_locks(toolkit: &Toolkit) {
    Suite::isolated(|| {
        habits::refuse_file_locks();
        let project = Project::new(toolkit);
        let is_cached = || project.engine().compile(storing(1)).unwrap().is_cached();
        assert_eq!([is_cached(), is_cached()], [false, true]);
    });
}

#[cfg(unix)]
fn a_header_written_through_a_mapping_is_noticed(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let header = project.write("v.h", "1");
    project.write("k.cu", "#include <stdint.h>\n__device__ int value =\n#include \"v.h\"\n;");
    let file = std::fs::File::options().read(true).write(true).open(header).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: this is a new mapping of the file's one byte.
    let digit = unsafe { libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    let engine = project.engine();
    for value in 2..5 {
        // SAFETY: the mapping is never unmapped.
        unsafe { digit.cast::<u8>().write_volatile(b'0' + value) };
        // Only the first write changes the file's times, which are trusted once they are this old.
        std::thread::sleep(Duration::from_millis(80));
        for engine in [&engine, &project.engine()] {
            assert_eq!(stored_value(&engine.compile(project.job("k.cu", &[])).unwrap()), i64::from(value));
        }
    }
}

fn project_with_two_headers(toolkit: &Toolkit) -> Project {
    let project = Project::new(toolkit);
    project.write("first/v.h", "#define V 1");
    project.write("second/v.h", "#define V 2");
    project.write("k.cu", "#include <v.h>\n__device__ int value = V;");
    project
}

#[cfg(unix)]
fn only_a_real_absence_counts_as_one(toolkit: &Toolkit) {
    let project = project_with_two_headers(toolkit);
    let compile = || project.engine().compile(project.job("k.cu", &["first", "second"]));
    std::fs::remove_file(project.path("first/v.h")).unwrap();
    assert_eq!(stored_value(&compile().unwrap()), 2);
    // A link to itself gives an error, as a failing disk or a lost server does.
    project.link("first/v.h", "v.h");
    assert_error!(compile(), "first/v.h", "cannot read this header");
}

#[cfg(unix)]
fn a_kernel_without_statx_serves(toolkit: &Toolkit) {
    Suite::isolated(|| {
        habits::fail_system_call(libc::SYS_statx, None, libc::ENOSYS);
        let project = project_with_two_headers(toolkit);
        let compile = || project.engine().compile(project.job("k.cu", &["first", "second"])).unwrap();
        assert_eq!(
            [compile(), compile()].map(|output| (stored_value(&output), output.is_cached())),
            [(1, false), (1, true)]
        );
    });
}

fn the_environment_does_not_reach_a_compiler_in_process(toolkit: &Toolkit) {
    let compile_both_ways = || {
        let compile = |isolation| {
            let engine = Project::new(toolkit).config().cache(false).isolation(isolation).build().unwrap();
            engine
                .compile(cuda("extern \"C\" __global__ void k(float* p) { *p = sinf(*p); }"))
                .unwrap()
                .ptx()
                .unwrap()
                .clone()
        };
        assert_eq!(compile(Isolation::InProcess).as_text(), compile(Isolation::Workers).as_text());
    };
    in_child(compile_both_ways, |command| {
        for version in ["nvvm-latest", "nvvm70"] {
            let output = command.env("NV_NVVM_VERSION", version).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    });
}

#[cfg(unix)]
fn python_extensions_get_workers(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let copies = ["one/libplugin.so", "other folder/libplugin.so"].map(|name| {
        let path = project.write(name, "");
        std::fs::copy(plugin().unwrap(), &path).unwrap();
        path
    });
    let mut python = std::process::Command::new("python3");
    python.arg(project.write("host.py", include_str!("../../examples/plugin.py"))).args(copies);
    let output = python.env("RTC_TOOLKIT", toolkit.root()).env_remove("RTC_WORKER").output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "started\ndone\n",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
