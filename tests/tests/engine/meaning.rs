//! A program has one meaning under NVRTC, and what NVRTC cannot do is said truly.

use std::process::Command;

use rtc_core::{
    Artifact, LinkOptions, Nvrtc, NvvmOptions, NvvmProgram, options::Standard, toolkit::Component,
};
use rtc_jit::{Arch, Compiled, CudaProgram, Engine, Inputs, Job, Log, NvrtcOptions, Toolkit, Version};
use rtc_tests::{Need, Project, SM80, Suite, assert_error, case, linux_only, stored_value};

use crate::paused::past_first_job;

pub(crate) fn register(suite: &mut Suite) {
    linux_only!(
        "it expects the types and macros of GCC",
        suite.on(Suite::ALL, programs_mean_what_they_mean_to_nvcc)
    );
    linux_only!(
        "it expects the types and macros of GCC",
        suite.on(Suite::ALL, a_program_that_nvrtc_accepts_keeps_its_integers)
    );
    linux_only!(
        "it expects the types and macros of GCC",
        suite.on(Suite::ONE, the_hosts_integers_after_libcudacxx_take_one_pass)
    );
    suite.on(Suite::ALL, the_containers_with_the_hosts_layout_work);
    suite.on(Suite::ALL, device_code_for_nvcc_compiles);
    suite.on_one_by_default(Suite::ALL, what_nvrtc_lacks_gets_true_help);
    linux_only!(
        "it expects the types and macros of GCC",
        suite.on(Suite::ONE, a_test_of_the_compiler_gets_a_warning_wherever_the_project_lies)
    );
    suite.on_with(&["13.0"], &[Need::Program("g++")], symbols_are_those_of_nvcc);
    suite.on_with(&["13.0"], &[Need::Program("g++")], a_header_implies_the_names_that_it_does_under_nvcc);
    suite.on_with(&["13.0"], &[Need::Program("g++")], a_kernel_can_call_the_builtins_that_it_can_under_nvcc);
    suite.on(Suite::ALL, a_kernel_cannot_call_the_hosts_functions);
}

pub(crate) const NVCC: &str = "the nvcc front end (`Job::nvcc`, or `--nvcc`)";

pub(crate) fn options() -> NvrtcOptions {
    NvrtcOptions::new(Arch::sm(90).to_virtual())
}

pub(crate) fn engine(toolkit: &Toolkit) -> Engine {
    Engine::config().toolkit(toolkit.clone()).cache(false).build().unwrap()
}

pub(crate) fn compile(engine: &Engine, source: &str, options: NvrtcOptions) -> rtc_jit::Result<Compiled> {
    engine.compile(Job::cuda(CudaProgram::new("k.cu", source), options))
}

pub(crate) fn ptx_of(engine: &Engine, source: &str, options: NvrtcOptions) -> String {
    let output = compile(engine, source, options).unwrap_or_else(|error| panic!("{source}\n{error}"));
    output.ptx().unwrap().as_text().unwrap().to_owned()
}

/// The value of `out`, or the first constant in the kernel.
pub(crate) fn result_in(ptx: &str) -> i64 {
    let after = match ptx.split_once(".u32 out = ") {
        Some((_, after)) => after,
        None => ptx.split_once(".entry").unwrap().1.split_once("%r1, ").expect(ptx).1,
    };
    after.split(';').next().unwrap().parse().expect(ptx)
}

fn programs_mean_what_they_mean_to_nvcc(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    for (name, expected, warns_of) in [
        ("meaning/pow.cu", 8, None),
        ("meaning/byte_order.cu", 1234, None),
        ("meaning/int_fast.cu", 10000, None),
        ("meaning/layouts.cu", 120801, None),
        ("meaning/int64.cu", 64, None),
        ("names/offsetof.cu", 8, None),
        ("meaning/platform.cu", 8, Some("__NVCC__")),
        // These keep NVRTC's meaning.
        ("meaning/gnuc_packed.cu", 8, Some("__GNUC__")),
        ("meaning/fast_math_macro.cu", 2, Some("__USE_FAST_MATH__")),
    ] {
        let output = compile(&engine, &case(name), options()).unwrap();
        assert_eq!(result_in(output.ptx().unwrap().as_text().unwrap()), expected, "{name}");
        match warns_of {
            Some(word) => assert!(output.log().contains(word) && output.log().contains(NVCC), "{name}"),
            None => assert_eq!(output.log(), "", "{name}"),
        }
    }
    let is_big =
        "#if BYTE_ORDER == BIG_ENDIAN\n__device__ int out = 1;\n#else\n__device__ int out = 2;\n#endif";
    let is_wide = "#if 1 && \\\n ULONG_MAX > 0xffffffff\n__device__ int out = 8;\n#else\n__device__ int out = 4;\n#endif";
    let fallback = |name: &str, value: &str| {
        format!("#ifndef {name}\n#define {name} {value}\n#endif\n__device__ int out = sizeof({name});")
    };
    for (source, expected, warning) in [
        ("__device__ int out = CLOCKS_PER_SEC + __WORDSIZE;", 1_000_064, ""),
        (&format!("#include <cstdlib>\n{is_big}"), 2, ""),
        (
            "template <int N> constexpr int log2_of = __builtin_ctz(N);\n__device__ int out = log2_of<32>;",
            5,
            "",
        ),
        (&format!("#include <climits>\n{is_wide}"), 8, ""),
        (&format!("#include <cuda/std/climits>\n{is_wide}"), 8, ""),
        (&fallback("M_PI", "3.14159265358979323846"), 8, ""),
        (&fallback("INT_MAX", "0x7fffffff"), 4, ""),
        (&fallback("MAXFLOAT", "3.402823466e+38f"), 4, ""),
        (&format!("#ifdef M_PI\n#undef M_PI\n#endif\n{}", fallback("M_PI", "3.14f")), 4, ""),
        (
            "namespace std { template <> struct numeric_limits<dim3> { enum { digits = 3 }; }; }\n__device__ int out = std::numeric_limits<dim3>::digits;",
            3,
            "",
        ),
        ("#define TWO_PI (2 * M_PI)\n__device__ int out = decltype(M_PI)(TWO_PI);", 6, ""),
        ("constexpr int next(decltype(INT_MAX) x) { return ++x; }\n__device__ int out = next(1);", 2, ""),
        // These keep NVRTC's meaning.
        (is_big, 1, "<endian.h>"),
        (is_wide, 4, "<limits.h>"),
        (&fallback("M_PI", "3.14159265f"), 4, "<math.h>"),
        (&fallback("INFINITY", "(1e+30f)"), 4, "<math.h>"),
        (
            "typedef struct { float x, y, z; } __align__(16) A; __device__ int out = sizeof(A);",
            12,
            "its size may differ",
        ),
    ] {
        let output = compile(&engine, source, options()).unwrap();
        assert_eq!(result_in(output.ptx().unwrap().as_text().unwrap()), expected, "{source}");
        assert!(
            output.log().contains(warning) && output.log().is_empty() == warning.is_empty(),
            "{}",
            output.log()
        );
    }
}

fn a_program_that_nvrtc_accepts_keeps_its_integers(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    let is_long = "template <class T> constexpr int is_long = 1; template <> constexpr int is_long<unsigned long> = 2;\n\
        __device__ int value = is_long<uint64_t>;";
    let value_after = |start: &str| {
        stored_value(
            &compile(&engine, &format!("{start}\n{is_long}"), options())
                .unwrap_or_else(|error| panic!("{start}\n{error}")),
        )
    };
    let alone =
        toolkit.include_dirs().iter().fold(options().standard(Standard::Cpp17), NvrtcOptions::include_dir);
    for header in ["cuda/std/cstdint", "cuda_pipeline_primitives.h", "cuda_awbarrier_primitives.h"] {
        let include = format!("#include <{header}>");
        let program = CudaProgram::new("k.cu", format!("{include}\n{is_long}"));
        let plain =
            Nvrtc::load(toolkit).unwrap().compile(&program, &alone.clone().default_device(true)).unwrap();
        assert_eq!(value_after(&include), stored_value(&plain));
        assert_eq!(value_after(&format!("{include}\n#include <cstdint>")), 2);
        assert_eq!(value_after(&format!("{include}\n#if 1\n#include <cstdint>\n#endif")), 2);
        assert_eq!(value_after(&format!("#include <cstdint>\n{include}")), 2);
    }
    assert_eq!(
        value_after("#include <cuda/std/cstdint>\nconstexpr bool same = std::is_same<int, int>::value;"),
        1
    );
    let own =
        "#ifdef __CUDACC_RTC__\ntypedef long long int64_t; typedef unsigned long long uint64_t;\n#endif";
    assert_eq!(value_after(&format!("{own}\n#include <type_traits>")), 1);
}

fn the_hosts_integers_after_libcudacxx_take_one_pass(toolkit: &Toolkit) {
    let engine = past_first_job(engine(toolkit));
    let source =
        "#include <cuda/std/cstdint>\n#include <cstdint>\n__device__ int value = sizeof(int_fast16_t) + N;";
    for n in 1..=2 {
        assert_eq!(stored_value(&compile(&engine, source, options().define("N", n)).unwrap()), 8 + n);
    }
    assert_eq!(engine.stats().precompiled_header_uses, 1);
}

fn the_containers_with_the_hosts_layout_work(toolkit: &Toolkit) {
    let output = compile(&engine(toolkit), &case("meaning/containers.cu"), options()).unwrap();
    assert_eq!(output.log(), "");
    assert_eq!(result_in(output.ptx().unwrap().as_text().unwrap()), 63);
}

fn device_code_for_nvcc_compiles(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    for name in ["min", "mixed_math", "long_double", "posix_header", "extension", "relaxed_constexpr"] {
        ptx_of(&engine, &case(&format!("names/{name}.cu")), options());
    }
    ptx_of(&engine, "__global__ void k() { __asm__ __volatile__(\"membar.gl;\"); }", options());
    let of_nvcc = options().raw(["--expt-relaxed-constexpr", "--extended-lambda"]);
    ptx_of(&engine, &case("names/relaxed_constexpr.cu"), of_nvcc);
    let launch = ptx_of(&engine, &case("names/dependent_launch.cu"), options());
    assert!(launch.contains("griddepcontrol.wait") && launch.contains("griddepcontrol.launch_dependents"));
    let builtins: String = case("names/gnu_builtins.cu").split_inclusive('\n').take(4).chain(["}"]).collect();
    let builtins = ptx_of(&engine, &builtins, options());
    assert!(builtins.contains("clz.b32") && builtins.contains("popc.b32"));
    // CUDA 11 has no C++20.
    if toolkit.version().major > 11 {
        ptx_of(&engine, &case("names/compare.cu"), options().standard(Standard::Cpp20));
    }
}

fn what_nvrtc_lacks_gets_true_help(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    for source in [
        "__global__ void k(int* p) { typeof(*p) q = *p; }",
        "#include <vector>\nint main() { std::vector<int> sizes(32); }",
        "#include <dlfcn.h>",
        "#include <type_traits>\nnamespace std { template <> struct is_floating_point<dim3> {}; }",
        "__device__ int number = __COUNTER__;",
        "__global__ void k(int* p) { register int x = *p; }",
        "#include <algorithm>\nvoid f(int* p) { std::random_shuffle(p, p + 4); }",
    ] {
        assert_error!(compile(&engine, source, options()), NVCC);
    }
    // The help rests on the source line, which CUDA 11 does not quote.
    if toolkit.version().major > 11 {
        assert_error!(compile(&engine, &case("names/gnu_builtins.cu"), options()), NVCC);
        for source in [
            "__global__ void k(float2* p) { *p = (float2){1, 2}; }",
            "__global__ void k(int2* p) { int2 v{.x = 1, .y = 2}; }",
            "__global__ void k() { int a[4] = {[1] = 2}; }",
            "struct A { int a; int b[0]; };",
            "__global__ void k(int* p) { *p = __builtin_ctz(*p); }",
            "constexpr int bits = 32 - __builtin_clz(255);",
            "#include <thrust/device_vector.h>",
        ] {
            assert_error!(compile(&engine, source, options()), NVCC);
        }
        for declaration in ["std::vector<int> sizes;", "S(std::vector<int>& sizes) : B(1) {}"] {
            let source =
                format!("#include <vector>\nstruct B {{ B(int); }};\nstruct S : B {{ {declaration} }};");
            let error = compile(&engine, &source, options()).unwrap_err().to_string();
            assert!(error.contains("this is host code") && !error.contains("GCC"), "{error}");
        }
        for declaration in ["struct P { ::std::pair<int, int> p; };", "typedef std::pair <int, int> P;"] {
            let source = format!("{declaration}\n__device__ int out = sizeof(P);");
            assert_eq!(result_in(&ptx_of(&engine, &source, options())), 8);
        }
        let sum =
            "#include <cub/cub.cuh>\nvoid total(int* p, size_t n) { cub::DeviceReduce::Sum(p, n, p, p, 8); }";
        assert_error!(compile(&engine, sum, options()), NVCC);
    }
    let typo = compile(&engine, "__global__ void k(int* p) { *p = cube(2) }", options());
    assert!(!typo.unwrap_err().to_string().contains("help"));

    let table = case("names/const_table.cu");
    assert_error!(compile(&engine, &table, options()), "`constexpr`");
    ptx_of(&engine, &table.replace("const Row", "constexpr Row"), options());

    let launch = case("names/device_launch.cu");
    assert_error!(compile(&engine, &launch, NvrtcOptions::new(SM80)), "relocatable", "--cudadevrt");
    if toolkit.version() >= Version::new(12, 9) {
        let object = compile(&engine, &launch, NvrtcOptions::new(SM80).relocatable(true)).unwrap();
        let link = Job::link(Inputs::new().output(&object), LinkOptions::new(SM80));
        assert_error!(engine.compile(link), "linked with the device runtime (--cudadevrt)");
        let module = NvvmProgram::new("tally.ll", case("names/atomic_fadd.ll"));
        assert_error!(engine.compile(Job::nvvm(module, NvvmOptions::new(SM80))), "llvm.nvvm.atomic.load.add");
    }
}

fn a_test_of_the_compiler_gets_a_warning_wherever_the_project_lies(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    for folder in ["here", "there"] {
        let write = |name: &str, text: &str| project.write(&format!("{folder}/{name}"), text);
        write(
            "k.cu",
            "#include \"own.h\"\n#include <library.h>\n#if defined(__NVCC__) || defined(__CUDACC__)\n#endif",
        );
        let header = write("own.h", "// #ifdef __NVCC__\n#if 0 || \\\n  __GNUC__ > 4\n#endif");
        write("include/library.h", "#include \"config.h\"\n#ifdef __NVCC__\n#endif");
        write("include/config.h", "#ifdef __CUDACC_RTC__\n#endif");
        let output =
            engine.compile(project.job(&format!("{folder}/k.cu"), &[&format!("{folder}/include")])).unwrap();
        let [warning] = &output.diagnostics()[..] else { panic!("{}", output.log()) };
        assert_eq!((warning.file.as_deref(), warning.line), (header.to_str(), Some(3)));
        assert!(warning.message.contains("__GNUC__"));
    }
    assert_eq!(project.entries().len(), 1);
}

fn symbols_are_those_of_nvcc(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let nvcc = Command::new(toolkit.path(Component::Nvcc).unwrap())
        .args(["-cubin", "-rdc=true", "-arch=sm_80", "-o"])
        .args([project.path("lib.cubin"), project.write("lib.cu", case("meaning/link_lib.cu"))])
        .status();
    assert!(nvcc.unwrap().success());
    let engine = project.engine();
    let user =
        compile(&engine, &case("meaning/link_use.cu"), NvrtcOptions::new(SM80).relocatable(true)).unwrap();
    let library = Artifact::from_file(project.path("lib.cubin")).unwrap();
    engine.compile(Job::link(Inputs::new().output(&user).artifact(library), LinkOptions::new(SM80))).unwrap();
}

/// What nvcc says of a file named `k.cu`.
fn errors_of_nvcc(toolkit: &Toolkit, source: &str, options: &[&str]) -> String {
    let project = Project::new(toolkit);
    let nvcc = Command::new(toolkit.path(Component::Nvcc).unwrap())
        .args(options)
        .args(["-ptx", "-o"])
        .args([project.path("k.ptx"), project.write("k.cu", source)])
        .output();
    String::from_utf8(nvcc.unwrap().stderr).unwrap()
}

fn a_kernel_can_call_the_builtins_that_it_can_under_nvcc(toolkit: &Toolkit) {
    let builtins = include_str!("../../../crates/rtc-jit/headers/rtc/builtins.h");
    let kernels: Vec<_> = builtins
        .split(" __builtin_")
        .skip(1)
        .map(|declaration| {
            let (name, parameters) = declaration.split_once('(').unwrap();
            let argument = if parameters.starts_with(')') { "" } else { "*p" };
            let store = if name == "trap" { "" } else { "*p =" };
            format!("__global__ void k_{name}(float* p) {{ {store} __builtin_{name}({argument}); }}\n")
        })
        .collect();
    let errors = errors_of_nvcc(toolkit, &kernels.concat(), &[]);
    assert!(errors.contains("__builtin_trap"), "{errors}");
    let engine = engine(toolkit);
    for (kernel, line) in kernels.iter().zip(1..) {
        let nvcc_takes_it = !errors.contains(&format!("k.cu({line}): error"));
        assert_eq!(compile(&engine, kernel, options()).is_ok(), nvcc_takes_it, "{kernel}");
    }
}

fn a_header_implies_the_names_that_it_does_under_nvcc(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    let uses = [
        "uint32_t(1)",
        "intptr_t(1)",
        "UINT8_MAX",
        "FLT_MAX",
        "sizeof(std::ostream*)",
        "sizeof(std::allocator<int>*)",
        "sizeof(std::FILE*)",
        "sizeof(std::strlen(\"\"))",
        "sizeof(std::time_t)",
        "sizeof(std::max_align_t)",
        "sizeof(half)",
    ];
    let line = |(index, used)| format!("__device__ double use{index} = {used};\n");
    let headers = "cmath cstdio stdlib.h limits cfloat stdint.h vector map iosfwd string chrono unistd.h cuda.h \
        cuda_fp16.h cooperative_groups.h type_traits";
    for header in headers.split_whitespace() {
        let include = format!("#include <{header}>\n");
        let all_uses: String = uses.iter().enumerate().map(line).collect();
        let errors = errors_of_nvcc(toolkit, &format!("{include}{all_uses}"), &[]);
        for (index, used) in uses.iter().enumerate() {
            let nvcc_takes_it = !errors.contains(&format!("k.cu({}): error", index + 2));
            let result = compile(&engine, &format!("{include}{}", line((index, used))), options());
            assert_eq!(result.is_ok(), nvcc_takes_it, "{used} after <{header}>");
        }
    }
    // The host's versions of these are empty before C++20.
    for header in ["span", "ranges"] {
        let source = format!("#include <{header}>\n__device__ int size = sizeof(std::max_align_t);");
        assert_eq!(errors_of_nvcc(toolkit, &source, &["-std=c++20"]), "");
        ptx_of(&engine, &source, options().standard(Standard::Cpp20));
    }
}

fn a_kernel_cannot_call_the_hosts_functions(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    let kernel = |before: &str, call: &str| format!("{before}\n__global__ void k(int* p) {{ *p = {call}; }}");
    for (before, call, name) in [
        ("#include <cstdlib>", "rand()", "rand"),
        ("", "strlen((char*)p)", "strlen"),
        ("#include <string>", "((std::string*)p)->size()", "std::string::size"),
    ] {
        for options in [options(), NvrtcOptions::new(SM80)] {
            assert_error!(compile(&engine, &kernel(before, call), options), "only the host has", name, NVCC);
        }
    }
    assert_error!(compile(&engine, &kernel("", "cudaDeviceReset()"), options()), "cudaDeviceReset", NVCC);
    // NVRTC alone accepts the first, and another module may define the function for the second.
    ptx_of(&engine, &kernel("extern \"C\" __device__ int rand();", "rand()"), options());
    ptx_of(&engine, &kernel("#include <cstdlib>", "rand()"), options().relocatable(true));
}
