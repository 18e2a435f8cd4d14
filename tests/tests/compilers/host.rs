//! The calling process is as it was, and lives on.

use std::{
    ffi::CStr,
    mem::zeroed,
    process::Command,
    ptr,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use rtc_core::{
    Artifact, LinkOptions, Linker, NvrtcOptions, Nvvm, NvvmOptions, NvvmProgram, Output, Toolkit, Version,
    compilation_output::Inputs,
};
use rtc_tests::{Need, Project, SM80, Suite, case, in_child, ir, linux_only, ptx, resident_memory};

use crate::compile;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, a_small_stack_is_enough);
    linux_only!(
        "each DLL has a locale of its own",
        suite.on_with(
            Suite::ALL,
            &[
                Need::Program("localedef"),
                Need::Other("programs", std::path::Path::new("/usr/share/i18n/locales/de_DE").exists()),
            ],
            a_decimal_comma_changes_nothing_and_is_kept,
        )
    );
    linux_only!("it is about signals", suite.on(Suite::ALL, signals_and_limits_stay_the_hosts));
    linux_only!(
        "it is about the run path of ELF libraries",
        suite.on_with(
            Suite::ALL,
            &[Need::Program("cc")],
            no_driver_and_nothing_from_the_working_directory_is_loaded,
        )
    );
    suite.on(Suite::ALL, the_process_can_exit_while_threads_compile);
    suite.on(Suite::ALL, any_thread_can_exit_while_a_library_loads);
    linux_only!(
        "it is about pthread keys",
        suite.on(Suite::MODERN, a_linkers_handle_leaves_no_state_on_its_thread)
    );
    suite.on(Suite::ALL, threads_get_the_same_bytes);
    linux_only!(
        "it asks glibc's allocator",
        suite.on_one_by_default(Suite::ALL, two_thousand_compiles_do_not_leak)
    );
}

fn sm80() -> NvrtcOptions {
    NvrtcOptions::new(SM80)
}

type Compile<'a> = Box<dyn Fn(&str) -> rtc_core::Result<Vec<u8>> + Sync + 'a>;

/// Each of the toolkit's compilers, as a function from a float literal to code that adds it.
fn compilers(toolkit: &Toolkit) -> Vec<Compile<'_>> {
    let first = |output: &dyn Output| output.artifacts()[0].as_bytes().to_vec();
    let template = ir(toolkit, "%y = fadd float %x, LITERAL");
    let mut all: Vec<Compile> = vec![
        Box::new(move |literal| {
            Ok(first(&compile(
                toolkit,
                format!(
                    "__global__ void k(float* p) {{ asm(\"add.f32 %0, %0, {literal};\" : \"+f\"(*p)); }}"
                ),
                sm80(),
            )?))
        }),
        Box::new(move |literal| {
            Ok(first(&Nvvm::load(toolkit)?.compile(
                &NvvmProgram::new("k.ll", template.replace("LITERAL", literal)),
                &NvvmOptions::new(SM80.to_virtual()),
            )?))
        }),
    ];
    if let Ok(linker) = Linker::load(toolkit) {
        let options = LinkOptions::new(SM80)
            .raw((toolkit.version() >= Version::new(12, 3)).then_some("-split-compile=2"));
        all.push(Box::new(move |literal| {
            Ok(first(
                &linker
                    .link(&Inputs::new().artifact(Artifact::from_bytes("k.ptx", ptx(literal))?), &options)?,
            ))
        }));
    }
    #[cfg(feature = "nvptx")]
    all.push(Box::new(move |literal| {
        Ok(first(
            &rtc_core::PtxCompiler::linked()?.compile(
                &rtc_core::PtxProgram::new("k.ptx", ptx(literal)),
                &rtc_core::PtxOptions::new(SM80),
            )?,
        ))
    }));
    all
}

fn a_small_stack_is_enough(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let nested =
            format!("__global__ void k(int* p) {{ *p = {}1{}; }}", "(".repeat(1000), ")".repeat(1000));
        let run = || {
            compile(toolkit, case("small-stack/unrolled.cu"), sm80().raw(["-std=c++17"]).define("TAPS", 180))
                .unwrap();
            compile(toolkit, nested, sm80()).unwrap();
        };
        thread::scope(|scope| {
            thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, run).unwrap().join().unwrap()
        });
    });
}

#[cfg(unix)]
fn a_decimal_comma_changes_nothing_and_is_kept(toolkit: &Toolkit) {
    let body = || {
        let all = compilers(toolkit);
        let run = || all.iter().map(|compile| compile("1.5").unwrap()).collect::<Vec<_>>();
        let under_c = run();
        // SAFETY: no other thread is using the locale, and the results are read at once.
        let locale = |name: *const _| unsafe {
            (
                CStr::from_ptr(libc::setlocale(libc::LC_ALL, name)).to_owned(),
                *(*libc::localeconv()).decimal_point as u8,
            )
        };
        let german = locale(c"de_DE.UTF-8".as_ptr());
        assert_eq!(german.1, b',');
        assert!(run() == under_c, "the code differs");
        assert_eq!(locale(ptr::null()), german);
    };
    let output = in_child(body, |command| {
        let project = Project::new(toolkit);
        assert!(
            Command::new("localedef")
                .args(["-i", "de_DE", "-f", "UTF-8"])
                .arg(project.path("de_DE.UTF-8"))
                .status()
                .unwrap()
                .success()
        );
        command.env("LOCPATH", project.path("")).output().unwrap()
    });
    assert!(output.status.success(), "{output:?}");
}

#[cfg(unix)]
fn signals_and_limits_stay_the_hosts(toolkit: &Toolkit) {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
        CAUGHT.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: these calls read and write plain structures, and the handler only counts.
    Suite::isolated(|| unsafe {
        let state = || {
            let actions = (1..32).map(|signal| {
                let mut action: libc::sigaction = zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                (action.sa_sigaction as u64, action.sa_flags as u64)
            });
            let limits = [libc::RLIMIT_STACK, libc::RLIMIT_CPU].map(|resource| {
                let mut limit: libc::rlimit = zeroed();
                libc::getrlimit(resource, &mut limit);
                (limit.rlim_cur, limit.rlim_max)
            });
            actions.chain(limits).collect::<Vec<_>>()
        };
        let action = libc::sigaction {
            sa_sigaction: count as *const () as usize,
            sa_flags: libc::SA_SIGINFO | libc::SA_RESTART,
            ..zeroed()
        };
        libc::sigaction(libc::SIGINT, &action, ptr::null_mut());
        libc::sigaction(libc::SIGTERM, &action, ptr::null_mut());
        libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: 9999, rlim_max: libc::RLIM_INFINITY });
        let before = state();
        let all = compilers(toolkit);
        thread::scope(|scope| {
            let work = scope.spawn(|| {
                for compile in all.iter().cycle().take(3 * all.len()) {
                    compile("1.5").unwrap();
                }
            });
            let mut sent = 0;
            while !work.is_finished() {
                libc::raise(libc::SIGINT);
                libc::raise(libc::SIGTERM);
                sent += 2;
                assert_eq!(state(), before);
                thread::sleep(Duration::from_millis(1));
            }
            assert_eq!(CAUGHT.load(Ordering::Relaxed), sent);
        });
        assert_eq!(state(), before);
    });
}

#[cfg(unix)]
fn no_driver_and_nothing_from_the_working_directory_is_loaded(toolkit: &Toolkit) {
    let body = || {
        for compile in compilers(toolkit) {
            compile("1.5").unwrap();
        }
    };
    let output = in_child(body, |command| {
        let project = Project::new(toolkit);
        let trap = project.write(
            "trap.c",
            "#include <unistd.h>\n__attribute__((constructor)) static void sprung(void) { _exit(42); }",
        );
        project.write("driver/.keep", "");
        for name in ["librt.so.1", "libdl.so.2", "libpthread.so.0", "driver/libcuda.so.1"] {
            assert!(
                Command::new("cc")
                    .args(["-shared", "-fPIC", "-o"])
                    .arg(project.path(name))
                    .arg(&trap)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        command.current_dir(project.path("")).env("LD_LIBRARY_PATH", project.path("driver")).output().unwrap()
    });
    assert!(output.status.success(), "{output:?}");
}

fn the_process_can_exit_while_threads_compile(toolkit: &Toolkit) {
    let body = || {
        let all: &'static [Compile] = compilers(Box::leak(Box::new(toolkit.clone()))).leak();
        for compile in all {
            thread::spawn(move || {
                let error = std::iter::repeat_with(|| compile("1.5")).find_map(Result::err);
                if !matches!(error, Some(rtc_core::Error::Cancelled)) {
                    eprintln!("a compile failed for another reason than the exit: {error:?}");
                }
            });
        }
        thread::sleep(Duration::from_millis(std::env::var("DELAY").unwrap().parse().unwrap()));
    };
    in_child(body, |command| {
        for delay in [0, 3, 10, 25, 60, 150] {
            let output = command.env("DELAY", delay.to_string()).output().unwrap();
            assert!(output.status.success() && output.stderr.is_empty(), "after {delay} ms: {output:?}");
        }
    });
}

fn any_thread_can_exit_while_a_library_loads(toolkit: &Toolkit) {
    let body = || {
        let delay = Duration::from_micros(std::env::var("DELAY").unwrap().parse().unwrap());
        thread::spawn(move || {
            thread::sleep(delay);
            std::process::exit(EXIT_STATUS);
        });
        let _ = (rtc_core::Nvrtc::load(toolkit), Nvvm::load(toolkit), Linker::load(toolkit));
        loop {
            thread::park();
        }
    };
    const EXIT_STATUS: i32 = 7;
    in_child(body, |command| {
        // Wine takes seconds to start each process.
        for delay in (0..40_000).step_by(if cfg!(windows) { 5000 } else { 500 }) {
            let output = command.env("DELAY", delay.to_string()).output().unwrap();
            assert!(output.status.code() == Some(EXIT_STATUS), "after {delay} µs: {output:?}");
        }
    });
}

/// nvJitLink keeps a table of its memory under a key of each thread, and it goes stale if another thread frees that.
#[cfg(unix)]
fn a_linkers_handle_leaves_no_state_on_its_thread(toolkit: &Toolkit) {
    const MOST_KEYS: libc::pthread_key_t = 1024;
    // SAFETY: glibc answers null for a key that does not exist.
    let keys_in_use =
        || (0..MOST_KEYS).filter(|key| !unsafe { libc::pthread_getspecific(*key) }.is_null()).count();
    let linker = Linker::load(toolkit).unwrap();
    let inputs = Inputs::new().artifact(Artifact::from_bytes("k.ptx", ptx("1.5")).unwrap());
    let options = LinkOptions::new(SM80);
    let on_new_thread = move || {
        linker.link(&inputs, &options).unwrap();
        let before = keys_in_use();
        linker.create(&options).unwrap().link(&inputs, &options).unwrap();
        assert_eq!(keys_in_use(), before);
    };
    thread::spawn(on_new_thread).join().unwrap();
}

fn threads_get_the_same_bytes(toolkit: &Toolkit) {
    for compile in compilers(toolkit) {
        let alone = compile("1.5").unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(compile("1.5").unwrap() == alone));
            }
        });
        assert!(compile("2.5").unwrap() != alone, "a second compile gave the first one's result");
    }
}

#[cfg(unix)]
fn two_thousand_compiles_do_not_leak(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let all = compilers(toolkit);
        let run = |count: usize| {
            for index in 0..count {
                let is_good = (index / all.len()).is_multiple_of(2);
                assert_eq!(all[index % all.len()](if is_good { "1.5" } else { "oops" }).is_ok(), is_good);
            }
            // SAFETY: this only returns freed memory to the system.
            unsafe { libc::malloc_trim(0) };
            resident_memory(std::process::id())
        };
        let before = run(100);
        let after = run(2000);
        assert!(after < before + 10_000_000, "memory grew from {before} to {after} bytes");
    });
}
