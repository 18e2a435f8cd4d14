//! Compiling only the kernels that are used.

use std::collections::BTreeSet;

use rtc_core::options::Math;
use rtc_jit::{Compiled, CudaProgram, NvrtcOptions, Output, Toolkit};
use rtc_tests::{Project, SM80, Suite, assert_error, case, machine_code, workload};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::MODERN, only_the_named_kernels_are_built_and_cached);
    suite.on(Suite::MODERN, ptx_of_some_kernels_follows_the_modules_options);
    suite.on(Suite::MODERN, a_family_keeps_its_instructions);
    suite.on_one_by_default(Suite::ALL, a_module_with_state_stays_whole);
}

const MODULE: &str = r#"
#ifdef __CUDACC_RDC__
#error a whole-module compile does not define this
#endif
constexpr int STEP = 1;
extern "C" __global__ void add(float* p) { *p += STEP; }
extern "C" __global__ void add2(float* p) { *p = sinf(p[1]) / p[2]; printf("%f", *p); }
template <int N> __global__ void fill(int* p) { *p = N; }"#;

fn kernels(compiled: &Compiled) -> Vec<String> {
    compiled.inspect().unwrap().kernels.iter().map(|kernel| kernel.name().into_owned()).collect()
}

fn only_the_named_kernels_are_built_and_cached(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let program = CudaProgram::new("k.cu", MODULE).name_expression("fill<2>");
    let open = |options| project.engine().on_demand(program.clone(), options).unwrap();
    let module = open(NvrtcOptions::new(SM80));
    assert_eq!(module.whole_because(), None);
    assert_eq!(kernels(&module.kernels(&["add"]).unwrap()), ["add"]);
    assert_eq!(kernels(&module.kernels(&["add2", "fill< 2 >"]).unwrap()), ["fill<2>", "add2"]);
    assert_error!(module.kernels(&["ad"]), "no kernel `ad`; there are `add`");
    let each = open(NvrtcOptions::new(SM80)).each_kernel();
    assert_eq!(
        each.iter().map(|output| output.as_ref().unwrap().is_cached()).collect::<Vec<_>>(),
        [false, true, false]
    );

    // In one call, whether or not the names are symbols. The ballast makes the survey outlast the front end.
    let ballast =
        "template <int N> __device__ __noinline__ float f(float x) { return f<N - 1>(tanf(x)) / x; }
        template <> __device__ float f<0>(float x) { return x; }
        __global__ void heavy(float* p) { *p = f<150>(*p); }";
    let heavy = program.with_source(format!("{MODULE}{ballast}"));
    for (name, expected) in [("add", Some("add")), ("fill< 2 >", Some("fill<2>")), ("ad", None)] {
        let engine = project.config().cache(false).build().unwrap();
        let compiled = engine.compile_kernels(heavy.clone(), NvrtcOptions::new(SM80), &[name]);
        match expected {
            Some(expected) => assert_eq!(kernels(&compiled.unwrap()), [expected]),
            None => assert_error!(compiled, "no kernel `ad`"),
        }
    }

    let on_cub = CudaProgram::new("k.cu", workload("cub"));
    assert_eq!(
        project
            .engine()
            .on_demand(on_cub, NvrtcOptions::new(SM80).define("SALT", 2))
            .unwrap()
            .whole_because(),
        None
    );

    // The options of the module reach the link.
    let options = NvrtcOptions::new(SM80).math(Math::FAST).max_registers(24);
    let whole = project.engine().compile(rtc_jit::Job::cuda(program.clone(), options.clone())).unwrap();
    let split = open(options).kernels(&["add2"]).unwrap();
    assert_eq!(
        machine_code(split.cubin().unwrap())["add2"].len(),
        machine_code(whole.cubin().unwrap())["add2"].len()
    );
}

fn ptx_of_some_kernels_follows_the_modules_options(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    let source = r#"extern "C" __global__ void other() {}
        extern "C" __global__ void __launch_bounds__(64) math(float* p) { *p = sinf(*p) / sqrtf(p[1]) + p[2] * p[3]; }"#;
    let program = CudaProgram::new("k.cu", source);
    let arithmetic = |compiled: &Compiled| -> BTreeSet<String> {
        let text = String::from_utf8_lossy(compiled.ptx().unwrap().as_bytes());
        let starts = [".maxntid", "sm_", "add.", "mul.", "fma.", "div.", "sqrt.", "rsqrt.", "sin."];
        let is_kept = |word: &&str| starts.iter().any(|start| word.starts_with(start));
        let is_integer = |word: &&str| word.ends_with("s32") || word.ends_with("s64");
        text.split_whitespace().filter(is_kept).filter(|word| !is_integer(word)).map(str::to_owned).collect()
    };
    let plain = NvrtcOptions::new(SM80.to_virtual());
    let mut seen = BTreeSet::new();
    for raw in
        [&[][..], &["--use_fast_math"], &["--fmad=false"], &["--ftz=true", "-maxrregcount=32", "-Xptxas=-O2"]]
    {
        let options = plain.clone().raw(raw.to_vec());
        let whole = engine.compile(rtc_jit::Job::cuda(program.clone(), options.clone())).unwrap();
        let split = engine.compile_kernels(program.clone(), options, &["math"]).unwrap();
        assert_eq!(kernels(&split), ["math"]);
        assert_eq!(arithmetic(&split), arithmetic(&whole), "{raw:?}");
        assert!(seen.insert(arithmetic(&split)), "{raw:?} changed nothing");
    }
}

fn a_family_keeps_its_instructions(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let source = r#"extern "C" __global__ void k() { asm volatile("tcgen05.fence::before_thread_sync;"); }"#;
    let compile = |arch: &str| {
        let options = NvrtcOptions::new(arch.parse().unwrap());
        project.engine().compile_kernels(CudaProgram::new("k.cu", source), options, &["k"]).unwrap()
    };
    assert_eq!(kernels(&compile("sm_100f")), ["k"]);
    assert!(
        String::from_utf8_lossy(compile("compute_100f").ptx().unwrap().as_bytes())
            .contains(".target sm_100f")
    );
}

fn a_module_with_state_stays_whole(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let pair = |shared: &str, first: &str, second: &str| {
        format!(
            "{shared} extern \"C\" {{ __global__ void add(int* p) {{ {first}; }} __global__ void add2(int* p) {{ {second}; }} }}"
        )
    };
    for source in [
        case("module-state/k.cu"),
        pair("namespace cuda { static __device__ char flag; }", "*p = cuda::flag", "cuda::flag = 1"),
        pair("__constant__ int __constants[4];", "*p = __constants[0]", "*p = __constants[1]"),
        pair("__device__ int hidden; __device__ int* way = &hidden;", "*p = *way", "*way = 1"),
        pair(
            "namespace cuda { namespace std { __device__ int n; } }",
            "*p = cuda::std::n",
            "cuda::std::n = 1",
        ),
        pair("extern \"C\" { __device__ int __T1; }", "*p = __T1", "__T1 = 1"),
        pair("static __device__ int flag;", "*p = flag", "flag = 1"),
        pair("__device__ int& count() { static int n; return n; }", "*p = count()", "++count()"),
        pair(
            "__device__ __noinline__ int f() { return 1; }",
            "*(int (**)())p = f",
            "*p = (*(int (**)())p)()",
        ),
    ] {
        let module =
            project.engine().on_demand(CudaProgram::new("k.cu", &source), NvrtcOptions::new(SM80)).unwrap();
        assert!(module.whole_because().is_some(), "{source}");
        let first = module.kernels(&["add"]).unwrap();
        let second = module.kernels(&["add2"]).unwrap();
        assert_eq!((kernels(&first).len(), first.artifacts()), (2, second.artifacts()));
        let engine = project.config().cache(false).build().unwrap();
        let program = CudaProgram::new("k.cu", &source);
        let at_once = engine.compile_kernels(program, NvrtcOptions::new(SM80), &["add"]).unwrap();
        assert_eq!(kernels(&at_once).len(), 2);
    }
}
