//! Paused compilers serve what clients really bring, and change nothing but the time.

use std::time::Duration;

use rtc_core::{Nvrtc, options::Standard};
use rtc_jit::{Arch, CudaProgram, Engine, Job, Log, NvrtcOptions, Output, Toolkit};
use rtc_tests::{
    Project, SM80, STREAM, Suite, assert_same, case, children_of, eventually, linux_only, machine_code,
    stored_value, workload,
};

pub(crate) fn register(suite: &mut Suite) {
    linux_only!("it counts forks", suite.on_one_by_default(Suite::ALL, a_sweep_parses_its_headers_once));
    linux_only!("it counts forks", suite.on(Suite::ONE, the_first_job_pauses_only_after_heavy_headers));
    linux_only!("it counts forks", suite.on_one_by_default(Suite::ALL, a_stream_keeps_every_header_set));
    linux_only!("it counts forks", suite.on(Suite::ALL, name_expressions_and_file_names_may_differ));
    linux_only!("it counts forks", suite.on(Suite::ALL, what_precedes_the_includes_keeps_its_meaning));
    linux_only!(
        "it counts forks",
        suite.on_one_by_default(Suite::ALL, a_macro_that_a_header_sees_has_its_value_there)
    );
    suite.on(Suite::ONE, a_warning_quotes_the_right_line_of_a_header);
    linux_only!("it counts forks", suite.on(Suite::ALL, an_edited_header_is_parsed_again));
    linux_only!("it counts forks", suite.on(Suite::ONE, headers_before_an_edited_one_are_not));
    suite.on(Suite::ONE, unusual_sources_get_a_plain_compile);
    linux_only!("it counts forks", suite.on(Suite::ONE, killed_and_idle_compilers_cost_no_job));
    linux_only!(
        "NVRTC measures PTX with a function that can be replaced only there",
        suite.on(Suite::ALL, the_toolkits_unused_variables_are_left_out)
    );
    suite.on(Suite::ONE, a_variable_that_a_name_expression_names_stays);
}

fn engine(project: &Project, pauses: bool) -> Engine {
    project.config().cache(false).workers(2).precompiled_headers(pauses).build().unwrap()
}

/// An engine's first job pauses only after heavy headers.
pub(crate) fn past_first_job(engine: Engine) -> Engine {
    engine.compile(rtc_tests::cuda("")).unwrap();
    engine
}

/// Compiles jobs one at a time with and without pauses, compares all that comes out, and counts the reuses.
fn reuses(project: &Project, jobs: impl IntoIterator<Item = Job>) -> u64 {
    let jobs = Vec::from_iter(jobs);
    let pausing = past_first_job(engine(project, true));
    for (job, plain) in jobs.iter().zip(engine(project, false).compile_all(jobs.clone())) {
        assert_same(&pausing.compile(job.clone()), &plain, job);
    }
    pausing.stats().precompiled_header_uses
}

fn sweep(program: &CudaProgram, options: &NvrtcOptions, count: u32) -> Vec<Job> {
    (1..=count).map(|salt| Job::cuda(program.clone(), options.clone().define("SALT", salt))).collect()
}

fn the_first_job_pauses_only_after_heavy_headers(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("k.cu", "#include \"a.h\"\n__device__ int value = SALT;");
    for (comment_lines, expected_reuses) in [(1, 1), (100_000, 2)] {
        project.write("a.h", "// a line\n".repeat(comment_lines));
        let engine = engine(&project, true);
        for job in sweep(&CudaProgram::from_file(project.path("k.cu")).unwrap(), &NvrtcOptions::new(SM80), 3)
        {
            engine.compile(job).unwrap();
        }
        assert_eq!(engine.stats().precompiled_header_uses, expected_reuses);
    }
}

fn a_sweep_parses_its_headers_once(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let options = NvrtcOptions::new(SM80);
    for (name, count) in [("tiny", 6), ("half", 6), ("cub", 2)] {
        let jobs = sweep(&CudaProgram::new("k.cu", workload(name)), &options, count);
        let pausing = engine(&project, true);
        for (ours, plain) in
            pausing.compile_all(jobs.clone()).into_iter().zip(engine(&project, false).compile_all(jobs))
        {
            assert_same(&ours, &plain, name);
        }
        assert_eq!(pausing.stats().precompiled_header_uses, u64::from(count - 1), "{name}");
    }
    let source = workload("half").to_owned()
        + "__global__ void w() { int unused; assert(SALT != __LINE__); }\n#if SALT == 3\nbroken\n#endif";
    for options in [options.clone().line_info(true), options.debug(true)] {
        assert_eq!(reuses(&project, sweep(&CudaProgram::new("k.cu", &source), &options, 4)), 2);
    }
}

fn a_stream_keeps_every_header_set(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let round = |salt| {
        STREAM.iter().map(move |(name, source)| {
            Job::cuda(
                CudaProgram::new(format!("{name}.cu"), source),
                NvrtcOptions::new(Arch::sm(90)).define("SALT", salt),
            )
        })
    };
    // Of the twelve kernels, four have the very headers of an earlier one.
    assert!(reuses(&project, round(2).chain(round(3))) >= 4 + 12);
}

fn name_expressions_and_file_names_may_differ(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let source = "#include <cuda_fp16.h>\ntemplate <class T, int N> __global__ void fill(T* p) { int idle; p[N] = T(); }";
    let job = |(name, size): (&str, u32)| {
        let program = CudaProgram::new(name, source)
            .name_expression(format!("fill<float, {size}>"))
            .name_expression(format!("fill<__half, {size}>"));
        Job::cuda(program, NvrtcOptions::new(SM80))
    };
    assert_eq!(reuses(&project, [("a.cu", 1), ("a.cu", 2), ("b.cu", 3), ("kernel_7", 4)].map(job)), 3);

    // An internal symbol holds its file's name, so each name needs a compiler of its own.
    project.write("common.h", "namespace\n{ __device__ int hidden; }");
    let job = |name| {
        let source = "#include \"common.h\"\n__global__ void k() { ++hidden; }";
        Job::cuda(CudaProgram::new(project.path(name).to_str().unwrap(), source), NvrtcOptions::new(SM80))
    };
    assert_eq!(reuses(&project, ["a.cu", "b.cu", "a.cu", "b.cu"].map(job)), 2);
}

fn what_precedes_the_includes_keeps_its_meaning(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("h.h", case("reused-headers/h.h"));
    let job = |name: &str, source: &str, options: &NvrtcOptions| {
        Job::cuda(CudaProgram::new(project.path(name).to_str().unwrap(), source), options.clone())
    };
    let engine = engine(&project, true);
    let stores = |job: Job, number: &str| {
        let output = engine.compile(job).unwrap();
        assert!(output.ptx().unwrap().as_text().unwrap().contains(&format!(", {number};")), "{number}");
    };
    let options = NvrtcOptions::new(SM80);
    let line = case("reused-headers/line.cu");
    for name in ["a.cu", "b.cu", "c.cu"] {
        stores(job(name, &line, &options), "111");
        stores(job(name, &format!("//\n//\n{line}"), &options), "222");
        for quiet in [false, true] {
            let options = options.clone().define("cudaStreamNonBlocking", 11).disable_warnings(quiet);
            stores(job(name, &case("reused-headers/define.cu"), &options), "1");
        }
        // Without its comment, this file is the start of `q.cu`.
        let start = case("reused-headers/p.cu").split_once('\n').unwrap().1.to_owned();
        engine.compile(job("p.cu", &start, &options)).unwrap();
    }
    let warned = engine.compile(job("q.cu", &case("reused-headers/q.cu"), &options)).unwrap();
    assert!(warned.log().contains("q.cu(3)") && !warned.log().contains("p.cu"), "{}", warned.log());
}

fn a_macro_that_a_header_sees_has_its_value_there(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    for (header, expected_reuses) in [
        ("// SALT\n#ifndef SALT\n#define SALT 0\n#endif\nconstexpr int seen = 0;", 3),
        ("#undef SALT\n#define SALT 9\nconstexpr int seen = 0;", 3),
        ("constexpr int seen = SALT;", 1),
        ("#if SALT > 1\nconstexpr int seen = 5;\n#else\nconstexpr int seen = 6;\n#endif", 1),
        ("#define JOIN(a, b) a##b\nconstexpr int seen = JOIN(SA, LT);", 1),
        (
            "#define TEXT(x) #x\n#define EXPANDED(x) TEXT(x)\n#define NAMED(a, b) EXPANDED((a##b))\nconstexpr int seen = NAMED(SA, LT)[1];",
            1,
        ),
        (
            "#define IS_2 2\n#define IS(x) IS_##x\n#define EXPANDED(x) IS(x)\n#define NAMED(a, b) EXPANDED(a##b)\n#if NAMED(SA, LT)\nconstexpr int seen = 1;\n#else\nconstexpr int seen = 0;\n#endif",
            1,
        ),
    ] {
        project.write("h.h", header);
        let path = project.write("k.cu", "#include \"h.h\"\n__device__ int value = seen * 100 + SALT;");
        let mut jobs = sweep(&CudaProgram::from_file(path).unwrap(), &NvrtcOptions::new(SM80), 3);
        jobs.push(jobs[0].clone());
        assert_eq!(reuses(&project, jobs), expected_reuses, "{header}");
    }
}

fn a_warning_quotes_the_right_line_of_a_header(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write(
        "a.h",
        "// one\n// two\n// three\ntemplate <int BLOCK> struct Q { static const unsigned v = -BLOCK; };",
    );
    project.write("b.h", "#define BLOCK SALT\nconst int z = Q<300>::v;");
    let program =
        CudaProgram::from_file(project.write("k.cu", "#include \"a.h\"\n#include \"b.h\"\n")).unwrap();
    let reuses = reuses(&project, sweep(&program, &NvrtcOptions::new(SM80), 2));
    // Windows parses ahead only while it reports enough free memory, so there the equal logs are all that is sure.
    assert!(reuses == 1 || cfg!(windows), "{reuses}");
}

fn an_edited_header_is_parsed_again(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.config().workers(1).build().unwrap();
    project.write("second/outer.h", "#include <gain.h>");
    let path = project.write("k.cu", "#include <outer.h>\n__device__ int value = GAIN + SALT;");
    let program = CudaProgram::from_file(path).unwrap();
    let options =
        NvrtcOptions::new(SM80).include_dir(project.path("first")).include_dir(project.path("second"));
    for (round, (file, gain)) in
        (1..).zip([("second/gain.h", 100), ("second/gain.h", 200), ("first/gain.h", 300)])
    {
        project.write(file, format!("#define GAIN {gain}"));
        let outputs = engine.compile_all(sweep(&program, &options, 4));
        let values: Vec<_> = outputs.iter().map(|output| stored_value(output.as_ref().unwrap())).collect();
        assert_eq!(values, [1, 2, 3, 4].map(|salt| gain + salt));
        assert!(engine.stats().precompiled_header_uses >= 3 * round);
    }
}

fn headers_before_an_edited_one_are_not(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = engine(&project, true);
    project.write("k.cu", "#include <cuda/std/tuple>\n#include \"gain.h\"\n__device__ int value = GAIN;");
    for gain in 1..=3 {
        project.write("gain.h", format!("#define GAIN {gain}"));
        assert_eq!(stored_value(&engine.compile(project.job("k.cu", &[])).unwrap()), gain);
    }
    assert_eq!((engine.stats().precompiled_header_uses, engine.stats().workers_started), (2, 1));
}

fn unusual_sources_get_a_plain_compile(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let job = |source: &str| {
        rtc_tests::cuda(format!("#include <stdint.h>\n{source}\n__device__ int value = __LINE__;"))
    };
    let long = "// padding\n".repeat(40_000);
    let own_ptx = format!(
        "__device__ char text[] = R\"({}\n.global .u8 _ZN4cuda3std3__41xE;\n{})\";",
        rtc_core::hooks::PTX_BANNER,
        " ".repeat(600)
    );
    let sources = [
        "",
        &long,
        "int __rtc_late_0;",
        "#ifndef AGAIN\n#define AGAIN\n#define value first\n#include __FILE__\n#undef value\n#endif",
        "#include <a/*b>\n#if 0 // */\n",
        "\x0b#line 100\n#include <limits.h>",
        "/* not closed",
        "#if 1",
        "__device__ char date[] = __DATE__;",
        &own_ptx,
    ];
    reuses(&project, sources.map(job));
    let engine = past_first_job(engine(&project, true));
    engine.compile(job("")).unwrap();
    for byte in [0, 0xff] {
        let cut_short = rtc_tests::cuda(
            [b"#include <stdint.h>\n// caf", &[byte][..], b"\n__device__ int value;"].concat(),
        );
        rtc_tests::assert_error!(engine.compile(cut_short), "line 2 holds");
    }
    let size = |output: rtc_jit::Compiled| output.inspect().unwrap().variable("text").unwrap().size;
    assert!(size(engine.compile(job(&own_ptx)).unwrap()) > 670);
}

#[cfg(unix)]
fn killed_and_idle_compilers_cost_no_job(toolkit: &Toolkit) {
    Suite::isolated(|| {
        let project = Project::new(toolkit);
        let engine = project.config().cache(false).idle_timeout(Duration::from_secs(2)).build().unwrap();
        let program = CudaProgram::new("k.cu", "#include <cuda_fp16.h>\n__device__ int value = SALT;");
        let mut random = fastrand::Rng::with_seed(1);
        for (salt, job) in (1..).zip(sweep(&program, &NvrtcOptions::new(SM80), 40)) {
            assert_eq!(stored_value(&engine.compile(job).unwrap()), salt);
            for victim in children_of(std::process::id()).into_iter().filter(|_| random.u8(..4) == 0) {
                rtc_tests::kill(victim);
            }
        }
        assert!((10..39).contains(&engine.stats().precompiled_header_uses), "{:?}", engine.stats());
        eventually("no process is left, not even a dead one", || {
            // SAFETY: this only asks whether there is a child.
            unsafe {
                libc::waitid(
                    libc::P_ALL,
                    0,
                    &mut std::mem::zeroed(),
                    libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
                ) != 0
            }
        });
    });
}

fn the_toolkits_unused_variables_are_left_out(toolkit: &Toolkit) {
    let own = "__device__ int unused = 1; __constant__ float table[4]; namespace cuda { __device__ int count; }\n\
        template <int N> struct Size { static constexpr int value = N; }; static_assert(Size<3>::value == 3, \"\");";
    let program = CudaProgram::new("k.cu", format!("#include <cuda/barrier>\n{}{own}", workload("barrier")));
    let options = NvrtcOptions::new(SM80).define("SALT", 2).default_device(true).standard(Standard::Cpp17);
    let direct = toolkit.include_dirs().iter().fold(options.clone(), NvrtcOptions::include_dir);
    let theirs = Nvrtc::load(toolkit).unwrap().compile(&program, &direct).unwrap();
    let ours = Project::new(toolkit).engine().compile(Job::cuda(program, options)).unwrap();
    assert_eq!(machine_code(ours.cubin().unwrap()), machine_code(theirs.cubin().unwrap()));

    let symbols = |output: &dyn Output| {
        Vec::from_iter(output.inspect().unwrap().variables.into_iter().map(|variable| variable.symbol))
    };
    let kept = symbols(&ours);
    let all = symbols(&theirs);
    assert!(all.len() > 500 && kept.len() < 30, "{} of {}: {kept:?}", kept.len(), all.len());
    let is_users = |symbol: &&String| {
        ["unused", "table", "_ZN4cuda5countE"].contains(&symbol.as_str()) || symbol.starts_with("_ZN4Size")
    };
    assert_eq!(Vec::from_iter(kept.iter().filter(is_users)), Vec::from_iter(all.iter().filter(is_users)));
    assert!(kept.iter().filter(is_users).count() >= 3);
}

fn a_variable_that_a_name_expression_names_stays(toolkit: &Toolkit) {
    let expression = "&cuda::std::true_type::value";
    let program = CudaProgram::new("k.cu", "#include <cuda/std/type_traits>\n").name_expression(expression);
    let output = Project::new(toolkit).engine().compile(Job::cuda(program, NvrtcOptions::new(SM80))).unwrap();
    output.inspect().unwrap().variable(output.lowered_name(expression).unwrap()).unwrap();
}
