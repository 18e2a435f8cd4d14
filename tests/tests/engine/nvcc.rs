//! The nvcc front end gives what nvcc gives, with all that other jobs get.

use std::{fs, path::Path, process::Stdio, thread, time::Duration};

use rtc_core::{diagnostics::Severity, toolkit::Component};
use rtc_jit::{
    Compiled, CudaProgram, Error, Inputs, Job, LinkOptions, Log, NvccOptions, Output, PtxOptions, PtxProgram,
    Toolkit,
};
use rtc_tests::{
    Need, Project, SM80, Suite, assert_error, by_nvcc, case, children_of, eventually, in_child, is_alive,
    machine_code, ptx, stored_value,
};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::WITH_NVCC, files_with_host_code_give_nvccs_kernels);
    suite.on(Suite::WITH_NVCC, templates_are_instantiated_by_name_and_linked);
    suite.on(Suite::WITH_NVCC, a_large_module_is_split);
    suite.on(Suite::WITH_NVCC, lent_cores_leave_nvccs_code_as_it_is);
    suite.on_with(Suite::ONE, &[Need::NVCC], every_kind_of_output_is_cached);
    suite.on_with(Suite::ONE, &[Need::NVCC], only_nvrtcs_errors_point_to_nvcc);
    suite.on(Suite::WITH_NVCC, diagnostics_have_their_places);
    suite.on(Suite::WITH_NVCC, every_change_to_a_header_is_seen);
    suite.on_with(Suite::ONE, &[Need::NVCC], a_header_that_gcc_does_not_report_is_seen);
    suite.on_with(Suite::ONE, &[Need::NVCC], copies_that_get_the_same_time_become_one_file);
    suite.on(Suite::WITH_NVCC, an_include_by_a_macro_is_cached_for_every_kind_of_output);
    suite.on_with(Suite::ONE, &[Need::NVCC], thrusts_equal_headers_do_not_keep_a_result_out_of_the_cache);
    suite.on_with(Suite::ONE, &[Need::NVCC], a_moved_project_hits_unless_its_path_is_in_the_code);
    suite.on_with(Suite::ONE, &[Need::NVCC], the_environment_and_the_host_compiler_count);
    suite.on_with(Suite::ONE, &[Need::NVCC], an_edit_during_the_compile_is_not_cached_over);
    suite.on_with(Suite::ONE, &[Need::NVCC], the_users_text_stays_text);
    suite.on_with(Suite::ONE, &[Need::NVCC], what_the_machine_lacks_is_named_with_its_cure);
    suite.on_with(&["12.9"], &[Need::NVCC], a_toolkit_without_nvcc_says_so);
    suite.on_with(Suite::ONE, &[Need::NVCC], no_fork_starts_nvcc);
    suite.on_with(Suite::ONE, &[Need::NVCC], nothing_outlives_a_stopped_job_or_its_host);
}

fn options() -> NvccOptions {
    NvccOptions::new(SM80)
}

fn file_job(project: &Project, name: &str, options: NvccOptions) -> Job {
    Job::nvcc(CudaProgram::from_file(project.path(name)).unwrap(), options)
}

/// The value that a compile stored, and whether it came from the cache.
fn seen(result: rtc_jit::Result<Compiled>) -> (i64, bool) {
    let output = result.unwrap();
    (stored_value(&output), output.is_cached())
}

/// A host compiler that runs a shell command before each use of gcc.
fn host_compiler(project: &Project, before: &str) -> std::path::PathBuf {
    let path = project.write("bin/gcc", format!("#!/bin/sh\n{before}\nexec /usr/bin/gcc \"$@\"\n"));
    assert!(std::process::Command::new("chmod").arg("+x").arg(&path).status().unwrap().success());
    path
}

fn files_with_host_code_give_nvccs_kernels(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    for name in ["wrapper", "launched_templates", "main", "device_wide", "gcc_only"] {
        let source = case(&format!("host-code/{name}.cu"));
        let path = project.write(&format!("{name}.cu"), &source);
        let ours = engine.submit(Job::nvcc(CudaProgram::from_file(&path).unwrap(), options()));
        let theirs = by_nvcc(toolkit, &path, &["-arch=sm_80"]).unwrap();
        let ours = ours.wait().unwrap();
        assert_eq!(machine_code(ours.cubin().unwrap()), machine_code(theirs), "{name}");
        assert!(
            ours.has_ptx()
                && engine.compile(file_job(&project, &format!("{name}.cu"), options())).unwrap().is_cached()
        );
    }
}

fn templates_are_instantiated_by_name_and_linked(toolkit: &Toolkit) {
    let engine = Project::new(toolkit).config().cache(false).build().unwrap();
    let source = "#include \"shape.h\"\n__constant__ float table[4];\n\
        namespace { template <class T> __global__ void hidden(T* p) { *p = 1; } }\n\
        template <int N> __global__ void fill(float* p) { *p = shape(table[N]); }";
    let expressions = ["fill<2>", "&table", "hidden<char>"];
    let program = CudaProgram::new("k.cu", source).header("shape.h", "__device__ float shape(float);");
    let program = expressions.into_iter().fold(program, CudaProgram::name_expression);
    let shape = CudaProgram::new("shape.cu", "__device__ float shape(float x) { return x * x; }");
    for options in [options().relocatable(true), options().lto(true)] {
        let parts =
            engine.compile_all([&program, &shape].map(|program| Job::nvcc(program.clone(), options.clone())));
        let inputs = parts.iter().fold(Inputs::new(), |inputs, part| inputs.output(part.as_ref().unwrap()));
        let linked = engine.compile(Job::link(inputs, LinkOptions::new(SM80))).unwrap();
        let module = linked.inspect().unwrap();
        assert_eq!(module.kernel("fill<2>").unwrap().symbol, "_Z4fillILi2EEvPf");
        module.kernel("hidden<char>").unwrap();
        assert_eq!(linked.lowered_name("&table").unwrap(), "table");
    }
    let wrong = Job::nvcc(shape.name_expression("absent<1>"), options());
    assert_error!(engine.compile(wrong), "<name expression>", "absent");
}

fn a_large_module_is_split(toolkit: &Toolkit) {
    let engine = Project::new(toolkit).config().cache(false).build().unwrap();
    let program = CudaProgram::new("k.cu", case("host-code/launched_templates.cu"));
    let module = engine.on_demand(program.clone(), options()).unwrap();
    let can_split = toolkit.version() >= rtc_jit::Version::new(12, 9);
    assert_eq!((module.whole_because().is_none(), module.module().kernels.len()), (can_split, 4));
    let picked = module.kernels(&["zero<short>"]).unwrap().inspect().unwrap();
    assert_eq!(picked.kernels.len(), if can_split { 1 } else { 4 });
    let with_static = program.with_source("static __global__ void k() {} void run() { k<<<1, 1>>>(); }");
    engine.compile_kernels(with_static, options(), &["k"]).unwrap().inspect().unwrap().kernel("k").unwrap();
}

fn lent_cores_leave_nvccs_code_as_it_is(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let kernel =
        |n| format!("__global__ void kernel_{n}(float* p) {{ p[{n}] = p[threadIdx.x] / (p[1] + {n}); }}\n");
    let path = project.write("k.cu", (0..24).map(kernel).collect::<String>());
    let cubin_with = |workers| {
        let engine = project.config().cache(false).workers(workers).build().unwrap();
        engine.compile(file_job(&project, "k.cu", options())).unwrap().cubin().unwrap().clone()
    };
    let lent = cubin_with(6);
    assert!(String::from_utf8_lossy(lent.as_bytes()).contains("-split-compile 1 "));
    assert_eq!(lent, cubin_with(1));
    assert_eq!(machine_code(lent), machine_code(by_nvcc(toolkit, &path, &["-arch=sm_80"]).unwrap()));
}

fn diagnostics_have_their_places(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let header = project.write("h.h", "\n#warning from the host\n");
    let compile = |source: &str| {
        let name = project.path("k.cu").to_str().unwrap().to_owned();
        let result = project.engine().compile(Job::nvcc(CudaProgram::new(name, source), options()));
        let diagnostics =
            result.map_or_else(|error| error.failure().unwrap().diagnostics(), |output| output.diagnostics());
        let located = diagnostics.into_iter().filter(|diagnostic| diagnostic.line.is_some());
        Vec::from_iter(located.map(|found| (found.severity, found.file.unwrap().into(), found.line.unwrap())))
    };
    let own = project.path("k.cu");
    let warnings = compile("#include \"h.h\"\n\n__global__ void k() { int unused; }");
    assert_eq!(warnings, [(Severity::Warning, header, 2), (Severity::Warning, own.clone(), 3)]);
    assert_eq!(compile("\n#include <absent.h>"), [(Severity::Error, own.clone(), 2)]);
    assert_eq!(compile("__global__ void k() { absent(); }"), [(Severity::Error, own, 1)]);
}

fn every_change_to_a_header_is_seen(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write(
        "src/k.cu",
        "#include \"gain.h\"\n#include <cstdint>\n#define NAME <named.h>\n#include NAME\n\
         #if __has_include(<optional.h>)\n#define OPTIONAL 1000\n#else\n#define OPTIONAL 0\n#endif\n\
         #ifndef SHADOW\n#define SHADOW 0\n#endif\n__device__ int value = GAIN + NAMED + OPTIONAL + SHADOW;",
    );
    project.write("second/named.h", "#define NAMED 10");
    let options = options().include_dir(project.path("first")).include_dir(project.path("second"));
    let compile = || seen(project.engine().compile(file_job(&project, "src/k.cu", options.clone())));
    for (file, text, value) in [
        ("second/gain.h", "#define GAIN 1", 11),
        ("second/gain.h", "#define GAIN 2", 12),
        ("first/gain.h", "#define GAIN 3", 13),
        ("src/gain.h", "#define GAIN 4", 14),
        ("first/named.h", "#define NAMED 20", 24),
        ("second/optional.h", "", 1024),
        ("second/cstdint", "#include_next <cstdint>\n#define SHADOW 100", 1124),
    ] {
        project.write(file, text);
        assert_eq!([compile(), compile()], [(value, false), (value, true)], "{file}");
    }
    fs::remove_file(project.path("second/optional.h")).unwrap();
    assert_eq!(compile(), (124, false));
}

fn a_header_that_gcc_does_not_report_is_seen(toolkit: &Toolkit) {
    let check = |source: &str, changed: &str| {
        let project = Project::new(toolkit);
        project.write("include/have.h", "#define HAVE __has_include(\"new.h\")");
        // To GCC, files of the same time and content are one.
        for copy in ["src/a.h", "src/b.h"] {
            let file = fs::File::open(project.write(copy, "#pragma once\n#define V 1")).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(1)).unwrap();
        }
        project.write("src/k.cu", format!("#include \"a.h\"\n{source}\n__device__ int value = V;"));
        let options = options().include_dir(project.path("include")).raw(["-x", "cu"]);
        let compile = || seen(project.engine().compile(file_job(&project, "src/k.cu", options.clone()))).0;
        assert_eq!(compile(), 1, "{source}");
        project.write(changed, "#undef V\n#define V 2");
        assert_eq!(compile(), 2, "{source}");
    };
    check("#include \"b.h\"", "src/b.h");
    check("#define COPY \"b.h\"\n#include COPY", "src/b.h");
    check("#define QUOTED(name) #name\n#include QUOTED(b.h)", "src/b.h");
    for test in ["#define HAS(x) __has_include(x)\n#if HAS(\"new.h\")", "#include <have.h>\n#if HAVE"] {
        check(&format!("{test}\n#undef V\n#define V 2\n#endif"), "src/new.h");
    }
}

fn copies_that_get_the_same_time_become_one_file(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("src/a/v.h", "");
    project.write("src/b/v.h", "#define V 1");
    let includes = "#include \"a/all.h\"\n#undef V\n#include \"b/all.h\"";
    project
        .write("src/k.cu", format!("{includes}\n#ifndef V\n#define V 2\n#endif\n__device__ int value = V;"));
    for text in ["_Pragma(\"once\")\n#define V 1", "#pragma once\n#include \"v.h\""] {
        for (times, value) in [([1, 2], 1), ([1, 1], 2)] {
            for (copy, seconds) in ["src/a/all.h", "src/b/all.h"].into_iter().zip(times) {
                let file = fs::File::open(project.write(copy, text)).unwrap();
                file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
            }
            // A file that changed just before the compile would keep its result out of the cache anyway.
            thread::sleep(Duration::from_millis(50));
            let result = project.engine().compile(file_job(&project, "src/k.cu", options()));
            assert_eq!(seen(result), (value, false), "{text}");
        }
    }
}

fn an_include_by_a_macro_is_cached_for_every_kind_of_output(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("device.h", "#pragma once");
    project.write("k.cu", "#define QUOTED(name) #name\n#include QUOTED(device.h)");
    for options in
        [options(), options().lto(true), options().relocatable(true), NvccOptions::new(SM80.to_virtual())]
    {
        let is_cached =
            || project.engine().compile(file_job(&project, "k.cu", options.clone())).unwrap().is_cached();
        assert_eq!([is_cached(), is_cached()], [false, true], "{options:?}");
    }
}

fn thrusts_equal_headers_do_not_keep_a_result_out_of_the_cache(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("k.cu", "#include <thrust/device_vector.h>\n#include <thrust/sort.h>");
    let is_cached = || project.engine().compile(file_job(&project, "k.cu", options())).unwrap().is_cached();
    assert_eq!([is_cached(), is_cached()], [false, true]);
}

fn a_moved_project_hits_unless_its_path_is_in_the_code(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let compile = |folder: &str, gain: i64, more: &str| {
        project.write(&format!("{folder}/include/gain.h"), format!("#define GAIN {gain}"));
        project.write(
            &format!("{folder}/k.cu"),
            format!("#include <gain.h>\n__device__ int value = GAIN;\n{more}"),
        );
        let options = options().include_dir(project.path(&format!("{folder}/include")));
        seen(project.engine().compile(file_job(&project, &format!("{folder}/k.cu"), options)))
    };
    assert_eq!(
        [compile("a", 1, ""), compile("b", 1, ""), compile("c", 2, "")],
        [(1, false), (1, true), (2, false)]
    );
    let checks = "__global__ void k(int* p) { printf(__FILE__); }";
    let checks = format!("#include <cstdio>\n{checks}");
    assert_eq!([compile("a", 1, &checks), compile("b", 1, &checks)], [(1, false); 2]);
}

fn the_environment_and_the_host_compiler_count(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        project.write("k.cu", "#include <system.h>\n__device__ int value = SYSTEM + FLAG;");
        let engine = project.engine();
        let compile = || seen(engine.compile(file_job(&project, "k.cu", options())));
        // SAFETY: this process runs one test, and no job is running.
        let set = |name: &str, value: &Path| unsafe { std::env::set_var(name, value) };
        project.write("one/system.h", "#define SYSTEM 10");
        project.write("two/system.h", "#define SYSTEM 20");
        set("CPLUS_INCLUDE_PATH", &project.path("one"));
        set("NVCC_APPEND_FLAGS", "-DFLAG=1".as_ref());
        assert_eq!([compile(), compile()], [(11, false), (11, true)]);
        set("NVCC_APPEND_FLAGS", "-DFLAG='1 + 1'".as_ref());
        assert_eq!(compile(), (12, false));
        set("CPLUS_INCLUDE_PATH", &project.path("two"));
        assert_eq!(compile(), (22, false));
        project.write("two/system.h", "#define SYSTEM 30");
        assert_eq!(compile(), (32, false));

        set("NVCC_APPEND_FLAGS", "".as_ref());
        for flag in [3, 4] {
            set("NVCC_CCBIN", &host_compiler(&project, &format!("set -- -DFLAG={flag} \"$@\"")));
            assert_eq!([compile(), compile()], [(30 + flag, false), (30 + flag, true)]);
        }
    });
}

/// Under compute-sanitizer, forked workers that start programs hang.
fn no_fork_starts_nvcc(toolkit: &Toolkit) {
    /// The kernel's flag for a process that has not called `exec` since it was forked.
    const IS_FORK: u64 = 0x40;
    let project = Project::new(toolkit);
    let log = project.path("flags");
    // The worker leads the process group, whose number is the fifth field. Its flags are the ninth.
    let note_flags = format!(
        "case \"$*\" in *k.cu*) cut -d' ' -f9 /proc/$(cut -d' ' -f5 /proc/$$/stat)/stat >> {};; esac",
        log.display()
    );
    let options = options().host_compiler(host_compiler(&project, &note_flags));
    project.write("k.cu", "__device__ int value = N;");
    let engine = project.config().workers(3).build().unwrap();
    // These leave forks idle.
    let assemble = |n| Job::ptx(PtxProgram::new("k.ptx", ptx(&format!("{n}.0"))), PtxOptions::new(SM80));
    assert!(engine.compile_all((0..9).map(assemble)).iter().all(Result::is_ok));
    let jobs = (0..3).map(|n| file_job(&project, "k.cu", options.clone().define("N", n)));
    assert!(engine.compile_all(jobs).iter().all(Result::is_ok));
    let flags: Vec<u64> =
        fs::read_to_string(log).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert!(flags.len() >= 3 && flags.iter().all(|flags| flags & IS_FORK == 0), "{flags:x?}");
}

fn an_edit_during_the_compile_is_not_cached_over(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("k.cu", "#include <gain.h>\n__device__ int value = GAIN;");
    let orders = project.path("orders");
    // The orders are carried out once, just after the source has been preprocessed.
    let after = format!(
        "case \"$*\" in *k.cu*) /usr/bin/gcc \"$@\"; touch {0}; sh {0}; rm {0}; exit;; esac",
        orders.display()
    );
    let options = options().host_compiler(host_compiler(&project, &after));
    let options = options.include_dir(project.path("first")).include_dir(project.path("second"));
    let compile = || seen(project.engine().compile(file_job(&project, "k.cu", options.clone())));
    fs::create_dir(project.path("first")).unwrap();
    for (before, edited) in [(1, "second/gain.h"), (3, "first/gain.h")] {
        project.write("second/gain.h", format!("#define GAIN {before}"));
        fs::write(
            &orders,
            format!("echo '#define GAIN {}' > {}", before + 1, project.path(edited).display()),
        )
        .unwrap();
        assert_eq!([compile(), compile()], [(before, false), (before + 1, false)]);
    }

    // This file is only tested for, so the preprocessor does not report it.
    project.write(
        "k.cu",
        "#if __has_include(<flag>)\n__device__ int value = 1;\n#else\n__device__ int value = 2;\n#endif",
    );
    fs::write(&orders, format!("rm {}", project.write("first/flag", "").display())).unwrap();
    assert_eq!([compile(), compile()], [(1, false), (2, false)]);
}

fn the_users_text_stays_text(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    let hostile = "a, b $(exit 1) `exit 1` 'c'";
    project.write(&format!("{hostile}/beside.h"), "#define BESIDE 100");
    project.write(&format!("{hostile}/include/found.h"), "#define FOUND 1000");
    let name = format!("{hostile}/k $x.cu");
    project.write(
        &name,
        "#include \"beside.h\"\n#include <found.h>\n__device__ int value = sizeof(TEXT) + BESIDE + FOUND;",
    );
    let text = format!("\"{hostile} \\\\ ; #\"");
    let options = options().define("TEXT", text).include_dir(project.path(&format!("{hostile}/include")));
    let compile = || seen(engine.compile(file_job(&project, &name, options.clone())));
    let value = 1100 + hostile.len() as i64 + 7;
    assert_eq!([compile(), compile()], [(value, false), (value, true)]);
    let with = |option: &str| engine.compile(file_job(&project, &name, options.clone().raw([option])));
    assert_error!(with("-Xptxas=$(exit)"), "shell");
    assert_error!(with("-o=elsewhere"), "rtc does that");
}

fn what_the_machine_lacks_is_named_with_its_cure(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let with = |compiler: &Path| {
        let result = project
            .engine()
            .compile(Job::nvcc(CudaProgram::new("k.cu", ""), options().host_compiler(compiler)));
        assert!(result.as_ref().is_err_and(Error::is_environment), "{result:?}");
        result
    };
    assert_error!(with("no-such-gcc".as_ref()), "no-such-gcc", "Install g++");
    assert_error!(with(&host_compiler(&project, "exit 1")), "cannot use", "Install g++");
    let from_the_future = host_compiler(&project, "set -- -U__GNUC__ -D__GNUC__=99 \"$@\"");
    assert_error!(with(&from_the_future), "does not support", "NVCC_CCBIN");
}

fn a_toolkit_without_nvcc_says_so(toolkit: &Toolkit) {
    assert!(!toolkit.has(Component::Nvcc));
    let result = Project::new(toolkit).engine().compile(Job::nvcc(CudaProgram::new("k.cu", ""), options()));
    assert_error!(result, "has no nvcc", "rtc toolkit install 13.0");
}

/// Waits until nvcc's optimiser runs below a process, and gives all that run below it.
fn programs_below(root: u32) -> Vec<u32> {
    let mut all = Vec::new();
    eventually("cicc runs", || {
        all = vec![root];
        let mut next = 0;
        while let Some(&parent) = all.get(next) {
            all.extend(children_of(parent));
            next += 1;
        }
        all.iter()
            .any(|process| fs::read(format!("/proc/{process}/comm")).is_ok_and(|name| name == b"cicc\n"))
    });
    all.split_off(1)
}

fn nothing_outlives_a_stopped_job_or_its_host(toolkit: &Toolkit) {
    let body = || {
        let engine = rtc_jit::Engine::config().toolkit(toolkit.clone()).cache(false).build().unwrap();
        let slow = Job::nvcc(
            CudaProgram::new("slow.cu", case("slow-compile/unroll.cu")),
            options().define("ROUNDS", 2000),
        );
        let cancelled = engine.submit(slow.clone());
        let programs = programs_below(std::process::id());
        cancelled.cancel();
        eventually("they end", || !programs.iter().any(|program| is_alive(*program)));
        std::assert_matches!(
            engine.compile(slow.clone().timeout(Duration::from_millis(500))),
            Err(Error::TimedOut { .. })
        );
        std::assert_matches!(
            engine.compile(slow.clone().memory_limit(60 << 20)),
            Err(Error::OutOfMemory { .. })
        );
        let _left_running = engine.submit(slow);
        programs_below(std::process::id());
        fs::write(std::env::temp_dir().with_file_name("ready"), "").unwrap();
        thread::sleep(Duration::from_secs(100));
    };
    in_child(body, |command| {
        let project = Project::new(toolkit);
        fs::create_dir(project.path("tmp")).unwrap();
        let mut host = command.env("TMPDIR", project.path("tmp")).stdout(Stdio::null()).spawn().unwrap();
        eventually("its last job runs", || {
            project.path("ready").exists() || host.try_wait().unwrap().is_some()
        });
        assert!(project.path("ready").exists());
        let programs = programs_below(host.id());
        host.kill().and_then(|()| host.wait()).unwrap();
        eventually("they end", || !programs.iter().any(|program| is_alive(*program)));
        assert_eq!(fs::read_dir(project.path("tmp")).unwrap().count(), 0);
    });
}

fn only_nvrtcs_errors_point_to_nvcc(toolkit: &Toolkit) {
    let engine = Project::new(toolkit).config().cache(false).build().unwrap();
    let launches = case("host-code/launched_templates.cu");
    assert_error!(engine.compile(rtc_tests::cuda(launches)), "the nvcc front end");
    for wrong in ["meaning/host_call.cu", "names/device_launch.cu"] {
        let error = engine.compile(Job::nvcc(CudaProgram::new("k.cu", case(wrong)), options())).unwrap_err();
        assert!(!error.to_string().contains("nvcc front end"), "{error}");
    }
}

fn every_kind_of_output_is_cached(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let program = CudaProgram::new("k.cu", "__global__ void k(int* p) { *p = 1; }");
    let cubin = NvccOptions::new(SM80);
    for options in [
        cubin.clone().lto(true),
        cubin.clone().with_arch(SM80.to_virtual()),
        cubin.clone().raw("-rdc=true"),
        cubin,
    ] {
        let job = Job::nvcc(program.clone(), options.clone());
        let is_cached = || project.engine().compile(job.clone()).unwrap().is_cached();
        assert_eq!([is_cached(), is_cached()], [false, true], "{options:?}");
    }
}
