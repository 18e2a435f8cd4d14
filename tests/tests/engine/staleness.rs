//! Whatever changes the code is noticed, and whatever does not is still a hit.

use std::{fs, thread, time::Duration};

use rtc_jit::{CudaProgram, Isolation, Job, Log, NvrtcOptions, Output, Toolkit, Version};
use rtc_tests::{Need, Project, SM80, Suite, assert_error, cuda, eventually, stored_value, toolkit};

use crate::paused::past_first_job;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, every_kind_of_change_is_noticed);
    suite.on(Suite::ONE, an_edit_during_the_compile_is_not_lost);
    suite.on(Suite::ONE, what_does_not_matter_is_still_a_hit);
    suite.on(&["13.0", "13.5"], a_path_that_reaches_the_code_is_not_shared);
    suite.on(&["13.0", "13.5"], relative_paths_follow_the_working_directory);
    suite.on(Suite::ONE, a_compile_in_another_working_directory_is_not_kept);
    suite.on(Suite::ONE, the_clock_is_never_cached);
    suite.on(Suite::ONE, a_file_that_an_option_names_is_a_dependency);
    suite.on_with(
        Suite::ONE,
        &[Need::Toolkit(Version::new(13, 5))],
        options_names_and_the_toolkit_are_in_the_key,
    );
    suite.on(Suite::ONE, input_past_the_limits_is_refused);
}

/// Lets files grow old enough for their stamps to be trusted, which is the case that could go wrong.
fn settle() {
    thread::sleep(Duration::from_millis(80));
}

/// Builds a project whose `value` is 1, changes it, and expects 2: from the same engine and from a new one.
fn notices(
    toolkit: &Toolkit,
    source: &str,
    raw: &[&str],
    set_up: impl Fn(&Project),
    change: impl Fn(&Project),
) {
    for new_engine in [false, true] {
        let project = Project::new(toolkit);
        let root = project.path("").display().to_string();
        let options = NvrtcOptions::new(SM80.to_virtual())
            .include_dir(project.path("first"))
            .include_dir(project.path("second"));
        let program = CudaProgram::from_file(
            project
                .write("src/k.cu", format!("{}\n__device__ int value = V;", source.replace("ROOT/", &root))),
        );
        let job =
            Job::cuda(program.unwrap(), options.raw(raw.iter().map(|word| word.replace("ROOT/", &root))));
        set_up(&project);
        settle();
        // The engine that stays must also have a paused compiler that goes stale.
        let engine = if new_engine { project.engine() } else { past_first_job(project.engine()) };
        assert_eq!(stored_value(&engine.compile(job.clone()).unwrap()), 1, "{source}");
        assert!(engine.compile(job.clone()).unwrap().is_cached(), "{source}");
        change(&project);
        assert_eq!(
            stored_value(&if new_engine { project.engine() } else { engine }.compile(job).unwrap()),
            2,
            "{source}"
        );
    }
}

fn define(name: &'static str, value: u32) -> impl Fn(&Project) {
    move |project| drop(project.write(name, format!("#define V {value}")))
}

fn every_kind_of_change_is_noticed(toolkit: &Toolkit) {
    let edit = |source, raw, name| notices(toolkit, source, raw, define(name, 1), define(name, 2));
    edit("#define NAME(x) <x.h>\n#include NAME(v)", &[], "second/v.h");
    edit("#include \"ROOT/far/v.h\"", &[], "far/v.h");
    edit("", &["-include", "ROOT/far/v.h"], "far/v.h");
    edit("#include <v.h>", &["-I", "ROOT/far"], "far/v.h");

    let nested = |project: &Project| {
        project.write("src/outer.h", "#include \"../inner/v.h\"");
        define("inner/v.h", 1)(project);
    };
    let keeping_size_and_time = |project: &Project| {
        let time = project.path("inner/v.h").metadata().unwrap().modified().unwrap();
        define("inner/v.h", 2)(project);
        fs::File::open(project.path("inner/v.h")).unwrap().set_modified(time).unwrap();
    };
    notices(toolkit, "#include \"outer.h\"", &[], nested, keeping_size_and_time);
    notices(
        toolkit,
        "#include <deep/er/v.h>",
        &[],
        define("second/deep/er/v.h", 1),
        define("first/deep/er/v.h", 2),
    );
    notices(toolkit, "#include \"v.h\"", &[], define("second/v.h", 1), define("src/v.h", 2));
    notices(
        toolkit,
        "#include <cmath>\n#ifndef V\n#define V 1\n#endif",
        &[],
        |_| (),
        define("second/cmath", 2),
    );
    let asks = "#if __has_include(<extra.h>)\n#define V 2\n#else\n#define V 1\n#endif";
    notices(toolkit, asks, &[], |_| (), define("second/extra.h", 0));

    // The rest needs symbolic links, which few users of Windows may make.
    if cfg!(windows) {
        return;
    }
    for (link, before, after) in [("first/v.h", "../one/v.h", "../two/v.h"), ("first", "one", "two")] {
        let set_up = |project: &Project| {
            define("one/v.h", 1)(project);
            define("two/v.h", 2)(project);
            project.link(link, before);
        };
        notices(toolkit, "#include <v.h>", &[], set_up, |project| project.link(link, after));
    }

    // A copy in place of a link has the same bytes, and is included a second time.
    const COUNTS: &str = "#pragma once\n#ifdef V\n#undef V\n#define V 2\n#else\n#define V 1\n#endif";
    let link = |project: &Project| {
        project.write("src/a.h", COUNTS);
        project.link("src/b.h", "a.h");
    };
    let copy = |project: &Project| {
        fs::remove_file(project.path("src/b.h")).unwrap();
        project.write("src/b.h", COUNTS);
    };
    notices(toolkit, "#include \"a.h\"\n#include \"b.h\"", &[], link, copy);
}

fn an_edit_during_the_compile_is_not_lost(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("k.cu", "#include \"v.h\"\n#include <cub/block/block_reduce.cuh>\n#include \"v.h\"\n__device__ int value = EDITED;");
    let engine = project.engine();
    let replace = |value| project.replace("v.h", format!("#define EDITED {value}"));
    let mut value = 1;
    replace(value);
    let pending = engine.submit(project.job("k.cu", &[]));
    eventually("the compile ends", || {
        value += 1;
        replace(value);
        pending.is_ready()
    });
    // Two contents of the header would have redefined the macro, with a warning.
    assert_eq!(pending.wait().unwrap().log(), "");
    assert_eq!(stored_value(&engine.compile(project.job("k.cu", &[])).unwrap()), value);
}

fn what_does_not_matter_is_still_a_hit(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let lay_out = |root: &str| {
        project.write(&format!("{root}/k.cu"), "#include <lib/v.h>\n#include <cuda_fp16.h>\ntemplate <int N> __global__ void k() { int unused; }");
        project.write(&format!("{root}/b/lib/v.h"), "#warning in a header");
        let options = ["a", "b"]
            .iter()
            .fold(NvrtcOptions::new(SM80), |options, dir| options.include_dir(project.path(root).join(dir)));
        Job::cuda(
            CudaProgram::from_file(project.path(root).join("k.cu")).unwrap().name_expression("k<1>"),
            options,
        )
    };
    let job = lay_out("here");
    let engine = project.engine();
    let fresh = engine.compile(job.clone()).unwrap();
    lay_out("here");
    project.write("here/b/other.h", "");
    project.write("here/a/lib/other.h", "");
    for engine in [engine, project.engine()] {
        let hit = engine.compile(job.clone()).unwrap();
        assert!(hit.is_cached());
        assert_eq!(hit.into_contents(), fresh.clone().into_contents());
    }
    let moved = project.engine().compile(lay_out("there")).unwrap();
    assert!(moved.is_cached() && moved.lowered_name("k<1>").is_ok());
    assert_eq!(moved.log(), fresh.log().replace("/here/", "/there/"));
    assert!(moved.headers_read().contains(&project.path("there/b/lib/v.h")));

    // Both states of a header stay cached.
    project.write("here/b/lib/v.h", "");
    assert!(!project.engine().compile(job).unwrap().is_cached());
    assert!(project.engine().compile(lay_out("here")).unwrap().is_cached());
}

fn a_path_that_reaches_the_code_is_not_shared(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    let absolute = format!(
        "#include \"{}\"\n__device__ int value = V;",
        project.write("a/v.h", "#define V 1").display()
    );
    let sm80 = NvrtcOptions::new(SM80);
    for (source, options) in [
        ("__global__ void k(int* p) { assert(p); }", sm80.clone()),
        ("__global__ void k(int* p) { assert(p); }", sm80.clone().lto(true)),
        ("__device__ int value = sizeof(__FILE__);", sm80.clone()),
        (&format!("{}__device__ int value = sizeof(__FILE__);", "// data\n".repeat(200_000)), sm80.clone()),
        ("__global__ void k(int* p) { *p = 1; }", sm80.clone().line_info(true)),
    ] {
        let run = |dir: &str| {
            engine
                .compile(Job::cuda(
                    CudaProgram::new(project.path(dir).join("k.cu").to_str().unwrap(), source),
                    options.clone(),
                ))
                .unwrap()
        };
        assert_eq!(
            [run("a"), run("bb"), run("a")].map(|output| output.is_cached()),
            [false, false, true],
            "{source:.100}"
        );
    }
    // The copy in the second checkout is not the file that the source names.
    project.write("a/k.cu", &absolute);
    engine.compile(project.job("a/k.cu", &[])).unwrap();
    project.write("b/k.cu", &absolute);
    project.write("b/v.h", "#define V 1");
    project.write("a/v.h", "#define V 2");
    assert_eq!(stored_value(&engine.compile(project.job("b/k.cu", &[])).unwrap()), 2);
}

fn relative_paths_follow_the_working_directory(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        let engine = project.engine();
        let options = NvrtcOptions::new(SM80).include_dir("./include/").pre_include("forced.h");
        let job = Job::cuda(
            CudaProgram::new(
                "src/k.cu",
                "#include \"near.h\"\n#include <far.h>\n__device__ int value = A + B + C;",
            ),
            options,
        );
        // The last folder's name is Latin-1.
        for (dir, [a, b, c]) in [
            (&b"p"[..], [1, 10, 100]),
            (b"q", [2, 10, 100]),
            (b"r", [1, 20, 100]),
            (b"s", [1, 10, 200]),
            (b"t", [1, 10, 100]),
            (b"caf\xE9", [3, 30, 300]),
        ] {
            project.write("new/src/near.h", format!("#define A {a}"));
            project.write("new/include/far.h", format!("#define B {b}"));
            project.write("new/forced.h", format!("#define C {c}"));
            let checkout = project.path("").join(rtc_tests::name_of_bytes(dir));
            fs::rename(project.path("new"), &checkout).unwrap();
            std::env::set_current_dir(checkout).unwrap();
            let output = engine.compile(job.clone()).unwrap();
            assert_eq!((stored_value(&output), output.is_cached()), (a + b + c, dir == b"t"));
        }
    });
}

fn a_compile_in_another_working_directory_is_not_kept(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        let engine = project.config().isolation(Isolation::InProcess).workers(1).build().unwrap();
        let enter = |dir: &str, value: u32| {
            let header = project.write(&format!("{dir}/v.h"), format!("#define V {value}"));
            std::env::set_current_dir(header.parent().unwrap()).unwrap();
        };
        let job = cuda("#include \"v.h\"\n__device__ int value = V;");
        enter("first", 1);
        let queued =
            [cuda("#include <cub/block/block_reduce.cuh>"), job.clone()].map(|job| engine.submit(job));
        enter("second", 2);
        for pending in queued {
            pending.wait().unwrap();
        }
        enter("first", 1);
        assert_eq!(stored_value(&engine.compile(job).unwrap()), 1);
    });
}

fn the_clock_is_never_cached(toolkit: &Toolkit) {
    // The engine searches only some lines of a source of this size.
    let large = format!("{}__device__ char day[] = __DATE__;", "// data\n".repeat(200_000));
    let project = Project::new(toolkit);
    let engine = project.engine();
    project.write("now.h", "#define NOW __TIME__");
    project.write("k.cu", "#include \"now.h\"\n__device__ char now[] = NOW;");
    for job in [cuda("__device__ char day[] = __DATE__;"), cuda(large), project.job("k.cu", &[])] {
        engine.compile(job.clone()).unwrap();
        assert!(!engine.compile(job).unwrap().is_cached());
    }
}

fn options_names_and_the_toolkit_are_in_the_key(first: &Toolkit) {
    let project = Project::new(first);
    let engine = project.engine();
    let sm80 = NvrtcOptions::new(SM80);
    let program = CudaProgram::new("k.cu", "#ifndef V\n#define V 0\n#endif\n__device__ int value = V;");
    let jobs = [
        Job::cuda(program.clone(), sm80.clone()),
        Job::cuda(program.clone(), sm80.clone().define("V", 1).undefine("V")),
        Job::cuda(program.clone(), sm80.clone().undefine("V").define("V", 1)),
        Job::cuda(program.clone(), sm80.clone().with_arch(rtc_jit::Arch::sm(90))),
        Job::cuda(program.clone().name_expression("&value"), sm80.clone()),
        Job::cuda(program.header("a.h", ""), sm80),
    ];
    assert!(jobs.iter().all(|job| !engine.compile(job.clone()).unwrap().is_cached()));
    let other = project.config().toolkit(toolkit("13.5")).build().unwrap().compile(jobs[0].clone()).unwrap();
    assert_eq!((other.is_cached(), other.cubin().unwrap().producer()), (false, Some(Version::new(13, 5))));
}

fn input_past_the_limits_is_refused(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    assert_error!(engine.compile(cuda(vec![b' '; (256 << 20) + 1])), "limit of 256 MiB");
    assert_eq!(engine.stats().workers_started, 0);
    fs::File::create(project.path("huge.h")).unwrap().set_len(1 << 40).unwrap();
    project.write("k.cu", "#if __has_include(\"huge.h\")\n#endif");
    assert_error!(engine.compile(project.job("k.cu", &[])), "huge.h", "limit of 256 MiB");
    assert_error!(engine.compile(cuda("#include \"/dev/zero\"")), "open source file");
}

fn a_file_that_an_option_names_is_a_dependency(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        std::env::set_current_dir(project.path("")).unwrap();
        // A valid file for `--apply-controls` comes only from NVIDIA's tuner. Any option's value is treated alike.
        let options = rtc_jit::PtxOptions::new(SM80).raw(["--entry=k"]);
        let job = Job::ptx(rtc_jit::PtxProgram::new("k.ptx", rtc_tests::ptx("1.0")), options);
        let is_cached = || project.engine().compile(job.clone()).unwrap().is_cached();
        for content in [b"\0\x01", b"\0\x02"] {
            project.write("k", content);
            assert_eq!([is_cached(), is_cached()], [false, true]);
        }
        // The file reaches the assembler as it is, and is not read as a header.
        let options = NvrtcOptions::new(SM80).ptxas_option("--apply-controls=k");
        let error =
            project.engine().compile(Job::cuda(CudaProgram::new("k.cu", "__global__ void k() {}"), options));
        assert!(error.unwrap_err().failure().is_some());
    });
}
