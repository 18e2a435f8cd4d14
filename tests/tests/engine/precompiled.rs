//! Precompiled headers change nothing but the time.

use rtc_jit::{CudaProgram, Engine, Job, Log, NvrtcOptions, Output, Toolkit};
use rtc_tests::{Project, SM80, Suite, machine_code, stored_value, workload};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::MODERN, a_sweep_shares_one_and_gets_the_same_code);
    suite.on(Suite::MODERN, other_programs_on_the_same_headers_share_one);
    suite.on(Suite::MODERN, a_macro_that_a_header_sees_is_not_moved_past_it);
    suite.on(Suite::MODERN, an_edited_header_is_not_served_from_one);
    suite.on(Suite::ONE, the_second_kernel_on_heavy_headers_finds_one_ready);
}

fn engine(project: &Project, precompiled_headers: bool) -> Engine {
    project.config().cache(false).workers(1).precompiled_headers(precompiled_headers).build().unwrap()
}

/// Compiles a batch with and without, compares all that comes out, and counts the reuses.
fn same_either_way(project: &Project, jobs: impl Iterator<Item = Job> + Clone) -> u64 {
    let (with, without) = (engine(project, true), engine(project, false));
    for (ours, plain) in with.compile_all(jobs.clone()).into_iter().zip(without.compile_all(jobs)) {
        let all = |result: rtc_jit::Result<rtc_jit::Compiled>| {
            let output = result.map_err(|error| error.to_string())?;
            // NVRTC 13.5 can list CUB's unused variables in another order, so the lines of PTX are sorted.
            let mut ptx: Vec<_> =
                output.ptx().unwrap().as_text().unwrap().lines().map(str::to_owned).collect();
            ptx.sort();
            let code =
                output.inspect().unwrap().kernels.first().map(|_| machine_code(output.cubin().unwrap()));
            Ok::<_, String>((output.headers_read(), output.log().to_owned(), ptx, code))
        };
        assert_eq!(all(ours), all(plain));
    }
    assert_eq!(without.stats().precompiled_header_uses, 0);
    with.stats().precompiled_header_uses
}

fn sweep(program: &CudaProgram, options: NvrtcOptions, count: u32) -> impl Iterator<Item = Job> + Clone {
    (1..=count).map(move |salt| Job::cuda(program.clone(), options.clone().define("SALT", salt)))
}

fn a_sweep_shares_one_and_gets_the_same_code(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    for (name, count) in [("tiny", 6), ("half", 3), ("cub", 2)] {
        let program = CudaProgram::new("k.cu", workload(name));
        assert_eq!(
            same_either_way(&project, sweep(&program, NvrtcOptions::new(SM80), count)),
            u64::from(count - 1),
            "{name}"
        );
    }
    let program = CudaProgram::new(
        "k.cu",
        workload("half").to_owned()
            + "__global__ void w() { int unused; assert(SALT != __LINE__); }\n#if SALT == 3\nbroken\n#endif",
    );
    assert_eq!(same_either_way(&project, sweep(&program, NvrtcOptions::new(SM80).line_info(true), 4)), 2);
}

fn other_programs_on_the_same_headers_share_one(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("common.h", "#include <cuda_fp16.h>\nnamespace { __device__ int hidden; }\nstatic __device__ int twice(int x) { return 2 * x + hidden++; }");
    let job = |n: usize| {
        let source = format!(
            "{}#include \"common.h\"\n__global__ void k{n}(int* p) {{ *p = twice({n}); }}",
            "// a comment\n".repeat(n)
        );
        Job::cuda(
            CudaProgram::new(project.path(&format!("file{n}.cu")).to_str().unwrap(), source),
            NvrtcOptions::new(SM80),
        )
    };
    assert_eq!(same_either_way(&project, (0..3).map(job)), 2);
    project.write(
        "common.h",
        "__device__ int twice(int x) { return __BASE_FILE__[x] * printf(__BASE_FILE__); }",
    );
    same_either_way(&project, (0..3).map(job));
}

fn a_macro_that_a_header_sees_is_not_moved_past_it(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    for header in [
        "constexpr int seen = SALT;",
        "#if SALT > 1\nconstexpr int seen = 5;\n#else\nconstexpr int seen = 6;\n#endif",
        "#undef SALT\n#define SALT 9\nconstexpr int seen = 0;",
        "#define JOIN(a, b) a##b\nconstexpr int seen = JOIN(SA, LT);",
        "#define TEXT(x) #x\n#define EXPANDED(x) TEXT(x)\n#define NAMED(a, b) EXPANDED((a##b))\nconstexpr int seen = NAMED(SA, LT)[1];",
        "#define IS_2 2\n#define IS(x) IS_##x\n#define EXPANDED(x) IS(x)\n#define NAMED(a, b) EXPANDED(a##b)\n#if NAMED(SA, LT)\nconstexpr int seen = 1;\n#else\nconstexpr int seen = 0;\n#endif",
        "#warning from the header\nconstexpr int seen = 0;",
    ] {
        project.write("h.h", header);
        let program = CudaProgram::from_file(
            project.write("k.cu", "#include \"h.h\"\n__device__ int value = seen * 100 + SALT;"),
        )
        .unwrap();
        same_either_way(&project, sweep(&program, NvrtcOptions::new(SM80), 4));
    }
}

fn an_edited_header_is_not_served_from_one(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.config().workers(1).build().unwrap();
    project.write("second/outer.h", "#include <gain.h>");
    let program = CudaProgram::from_file(
        project.write("k.cu", "#include <outer.h>\n__device__ int value = GAIN + SALT;"),
    )
    .unwrap();
    let options =
        NvrtcOptions::new(SM80).include_dir(project.path("first")).include_dir(project.path("second"));
    for (round, (file, gain)) in
        [("second/gain.h", 100), ("second/gain.h", 200), ("first/gain.h", 300)].into_iter().enumerate()
    {
        project.write(file, format!("#define GAIN {gain}"));
        let values: Vec<_> = engine
            .compile_all(sweep(&program, options.clone(), 4))
            .iter()
            .map(|output| stored_value(output.as_ref().unwrap()))
            .collect();
        assert_eq!(values, [1, 2, 3, 4].map(|salt| gain + salt));
        assert!(engine.stats().precompiled_header_uses > round as u64);
    }
    // The header now sets the macro that was moved past it.
    project.write("first/gain.h", "#define GAIN 0\n#undef SALT\n#define SALT 64");
    assert_eq!(stored_value(&engine.compile(Job::cuda(program, options.define("SALT", 1))).unwrap()), 64);
}

fn the_second_kernel_on_heavy_headers_finds_one_ready(toolkit: &Toolkit) {
    let engine = Project::new(toolkit).config().cache(false).build().unwrap();
    let program = CudaProgram::new("k.cu", workload("cub"));
    let mut jobs = sweep(&program, NvrtcOptions::new(SM80), 9);
    let needed = jobs.position(|job| {
        engine.compile(job).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(300));
        engine.stats().precompiled_header_uses > 0
    });
    assert_eq!((needed, engine.stats().workers_started), (Some(1), 1));
}
