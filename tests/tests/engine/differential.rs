//! Random sources: a job gives the same bytes and the same log alone, in a batch and after other jobs as
//! in a compile that never pauses.

use fastrand::Rng;
use rtc_jit::{CudaProgram, Job, NvrtcOptions, Toolkit};
use rtc_tests::{Project, SM80, Suite, assert_same, seed};

pub(crate) fn register(suite: &mut Suite) {
    suite.on_one_by_default(Suite::ALL, a_job_gives_the_same_wherever_it_runs);
}

/// Lines for before an include, or for a header. Each `@` becomes a number of its own.
const DECLARATIONS: &[&str] = &[
    "typedef unsigned int u32_@;",
    "template <class T, int N> struct Pack@ { T lane[N]; };",
    "/* #include \"nowhere.h\"\n*/ // and \\\n#include \"nowhere.h\"",
    "constexpr char raw@[] = R\"x(\n#include \"nowhere.h\"\n)x\";",
    "\n\n// blank lines\r\n",
    "__device__ int line@ = __LINE__;",
    "__device__ int counter@ = __COUNTER__;",
    "#define ID@ __LINE__\n#if ID@ % 2\n__device__ int odd@;\n#endif",
    "#pragma pack(2)",
    "#pragma nv_diag_suppress 177",
    "#pragma message(\"a remark\")",
    "#warning a warning",
    "static __device__ int never_called@() { int unused; return 1; }",
    "#define TWICE 1",
    "#ifndef GAIN\n#define GAIN 9\n#endif",
    "#if defined(TILE) && !defined NOTHING\n__device__ int has_tile@;\n#endif",
    "#define DERIVED@ (TILE * 2)",
];

/// The same, but each keeps a compiler from serving some job.
const OBSTACLES: &[&str] = &[
    "__device__ int early@ = TILE;",
    "#if GAIN > 2\n__device__ int large@;\n#endif",
    "#undef TILE\n#define TILE 64",
    "#define GAIN 2",
    "#define JOIN@(a, b) a##b\n__device__ int pasted@ = JOIN@(TI, LE);",
    "#define TEXT@(x) #x\n#define SHOW@(x) TEXT@(x)\n#define J@(a, b) a##b\n__device__ char text@[] = SHOW@(J@(GA, IN));",
    "#pragma push_macro(\"TILE\")\n#undef TILE\n#pragma pop_macro(\"TILE\")",
    "__device__ char file@[] = __FILE__;",
    "__device__ int length@ = sizeof(__BASE_FILE__);",
    "namespace { __device__ int hidden@; }",
    "static __device__ int internal@ = 3;",
    "#line 500 \"elsewhere.cu\"",
    "#li\\\nne 700",
    "#define PASTE@(a, b) a##b\n__device__ int pasted_length@ = sizeof(PASTE@(__FI, LE__));",
    "#if 0\n#include \"nowhere.h\"\n#endif",
    "#include \"nowhere.h\"",
];

const INCLUDES: &[&str] = &[
    "#include \"a.h\"",
    "#include \"b.h\"",
    "#include <c.h>",
    "#include \"in_memory.h\"",
    "#include <cuda_fp16.h>",
    "#include <stdint.h>",
    "#ifdef GAIN\n#include \"a.h\"\n#endif",
    "#define HEADER@ \"b.h\"\n#include HEADER@",
];

/// Lines for after the last include.
const BODIES: &[&str] = &[
    "__global__ void scale@(int* p) { *p = *p * GAIN + TILE + __LINE__; }",
    "__global__ void loop@(int* p) {\n#pragma unroll TILE\nfor (int i = 0; i < 64; ++i) p[i] += i; }",
    "struct Padded@ { char c; long long n; }; __device__ int size@ = sizeof(Padded@);",
    "__global__ void warns@(int* p) { int unused; unsigned u = *p; *p = u < 0; }",
    "static __device__ int unused@() { return TILE; }",
    "#define TWICE 2",
    "#define SAY@(x) #x\n#define ECHO@(x) SAY@(x)\n__device__ char echo@[] = ECHO@(a GAIN+TILE);",
    "__global__ void lambda@(int* p) { auto f = [=](int x) { return x + GAIN; }; *p = f(*p); }",
    "static __device__ __noinline__ int kept@(int x) { return x * 3; } __global__ void calls@(int* p) { *p = kept@(*p); }",
    "__global__ void checks@(int* p) { assert(*p != TILE); }",
    "static_assert(GAIN != 3, \"a variant that cannot be\");",
    "__device__ int needs_header@ = INT_MAX;",
];

const TEMPLATE: &str = "template <class T, int N> __global__ void fill(T* p) { int idle; p[N] = N; }\n";
const INSTANCES: &[&str] =
    &["fill<int, 1>", "fill<float, TILE>", "fill<char,3>", "fill<unsigned int, (7 > 2)>", "fill<no, 1>"];
const NAMES: &[&str] = &["k.cu", "k.cu", "other_kernel.cu", "x"];

struct Generator {
    random: Rng,
    numbered: usize,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn line(&mut self, choices: &[&'static str]) -> String {
        self.numbered += 1;
        self.pick(choices).replace('@', &self.numbered.to_string()) + "\n"
    }

    fn declarations(&mut self) -> String {
        let count = self.random.usize(..3);
        let mut line =
            |_| if self.random.u8(..6) == 0 { self.line(OBSTACLES) } else { self.line(DECLARATIONS) };
        (0..count).map(&mut line).collect()
    }

    fn header(&mut self) -> String {
        format!("#pragma once\n{}", self.declarations())
    }

    /// Jobs that begin alike, and differ in all that a paused compiler leaves open.
    fn family(&mut self, project: &Project, count: usize) -> Vec<Job> {
        let includes = self.random.usize(..4);
        let start: String = (0..includes).map(|_| self.declarations() + &self.line(INCLUDES)).collect();
        let in_memory = self.header();
        let options = NvrtcOptions::new(SM80).include_dir(project.path("include"));
        let options = match self.random.u8(..10) {
            0 => options.debug(true),
            1 | 2 => options.line_info(true),
            3 => options.relocatable(true),
            4 => options.with_arch(SM80.to_virtual()),
            5 => options.disable_warnings(true),
            6 => options.pre_include("b.h").include_dir(project.path("")),
            _ => options,
        };
        let instances = self.random.usize(..3);
        let job = |_| {
            let body: String = (0..self.random.usize(1..4)).map(|_| self.line(BODIES)).collect();
            let last_line = self.pick(&["", "", "// no line break", "#pragma once"]);
            let name = project.path(self.pick(NAMES));
            let mut program =
                CudaProgram::new(name.to_str().unwrap(), format!("{start}{TEMPLATE}{body}{last_line}"))
                    .header("in_memory.h", &in_memory);
            for _ in 0..instances {
                program = program.name_expression(self.pick(INSTANCES));
            }
            let gain = self.pick(&["1", "2", "3", "4 + 1", "(TILE - 1)"]);
            Job::cuda(
                program,
                options.clone().define("GAIN", gain).define("TILE", self.pick(&["4", "8", "64"])),
            )
        };
        (0..count).map(job).collect()
    }
}

fn a_job_gives_the_same_wherever_it_runs(toolkit: &Toolkit) {
    const ROUNDS: usize = 8;
    const FAMILY_SIZE: usize = 5;
    let seed = seed(toolkit);
    let mut generator = Generator { random: Rng::with_seed(seed), numbered: 0 };
    let project = Project::new(toolkit);
    let engine = |pauses| project.config().cache(false).precompiled_headers(pauses).build().unwrap();
    let plain = engine(false);
    let lasting = engine(true);
    let headers = ["a.h", "b.h", "include/c.h"];
    for name in headers {
        project.write(name, generator.header());
    }
    let mut earlier = Vec::new();
    let mut successes = 0;
    for round in 0..ROUNDS {
        project.write(generator.pick(&headers), generator.header());
        let mut jobs = generator.family(&project, FAMILY_SIZE);
        jobs.extend(generator.family(&project, FAMILY_SIZE));
        // These meet the compilers that they left paused before the edit.
        let repeated = std::mem::replace(&mut earlier, jobs.iter().step_by(FAMILY_SIZE).cloned().collect());
        jobs.extend(repeated);
        generator.random.shuffle(&mut jobs);

        let expected = plain.compile_all(jobs.clone());
        let in_batch = engine(true).compile_all(jobs.clone());
        for (index, (job, in_batch)) in jobs.iter().zip(in_batch).enumerate() {
            let mut results = vec![("in a batch", in_batch), ("after others", lasting.compile(job.clone()))];
            results.extend((index < 2).then(|| ("alone", engine(true).compile(job.clone()))));
            for (way, result) in results {
                assert_same(
                    &result,
                    &expected[index],
                    format_args!("seed {seed}, round {round}, {way}: {job:?}"),
                );
            }
        }
        successes += expected.iter().flatten().count() as u64;
    }
    let reuses = lasting.stats().precompiled_header_uses;
    assert!(
        successes >= 20 && reuses >= successes / 6,
        "{reuses} reuses in {successes} successes test too little"
    );
    assert_eq!(plain.stats().precompiled_header_uses, 0);
}
