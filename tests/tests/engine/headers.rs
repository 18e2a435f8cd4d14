//! Code written for nvcc, or for NVRTC, compiles as it is.

use std::fs;

use rtc_core::toolkit::Component;
use rtc_jit::{CudaProgram, Job, Log, NvrtcOptions, Toolkit, Version};
use rtc_tests::{
    Need, Project, SM80, Suite, assert_error, case, corpus_dir, cuda, linux_only, stored_value, toolkit,
};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, the_toolkits_headers_need_no_option);
    suite.on(Suite::ALL, standard_headers_mix_with_libcudacxx_in_any_order);
    suite.on_with(&["13.0", "13.5"], &[Need::Corpus], standard_headers_mix_with_cutlass);
    suite.on_one_by_default(Suite::ALL, what_nvcc_shows_without_an_include_is_there);
    suite.on(Suite::ALL, programs_may_declare_the_standard_names_themselves);
    suite.on(Suite::ALL, helpers_for_the_host_do_not_fail_the_compile);
    suite.on(Suite::ALL, includes_resolve_as_in_nvcc);
    suite.on(Suite::ALL, headers_as_people_save_them);
    linux_only!(
        "it makes a toolkit of symbolic links",
        suite.on(&["12.9", "13.5"], absent_headers_come_from_nvrtc_or_their_package_is_named)
    );
    suite.on_with(
        &["12.9"],
        &[Need::Toolkit(Version::new(13, 5))],
        another_releases_headers_are_named_with_the_compiler,
    );
}

const STANDARD_HEADERS: &str = "algorithm array assert.h atomic bit bitset cassert cfloat cinttypes climits cmath compare complex concepts cstddef cstdint cstdio \
    cstdlib cstring ctime float.h functional initializer_list inttypes.h iostream iterator limits limits.h math.h memory new numbers numeric optional \
    ratio span stdbool.h stddef.h stdint.h stdio.h stdlib.h string string.h sys/types.h time.h tuple type_traits utility variant vector";

fn includes<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("#include <{name}>\n")).collect()
}

/// Asserts that each source compiles without a word of complaint.
fn accepts(toolkit: &Toolkit, sources: &[impl AsRef<str>]) {
    let options = NvrtcOptions::new(SM80.to_virtual());
    let jobs =
        sources.iter().map(|source| Job::cuda(CudaProgram::new("k.cu", source.as_ref()), options.clone()));
    let results = Project::new(toolkit).config().cache(false).build().unwrap().compile_all(jobs);
    let complaints = results
        .iter()
        .map(|result| result.as_ref().map_or_else(ToString::to_string, |output| output.log().to_owned()));
    let complaints: Vec<_> = sources
        .iter()
        .zip(complaints)
        .filter(|(_, text)| !text.is_empty())
        .map(|(source, text)| format!("{:.150}\n{text:.700}", source.as_ref()))
        .collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

fn the_toolkits_headers_need_no_option(toolkit: &Toolkit) {
    let cases = [
        "toolkit-headers/half.cu",
        "toolkit-headers/mma.cu",
        "toolkit-headers/cccl.cu",
        "headers-from-other-toolkit/fp8.cu",
        "headers-from-other-toolkit/groups.cu",
    ];
    let curand = "#include <cuda.h>\n#include <cuda_runtime.h>\n#include <cuda_bf16.h>\n#include <curand_kernel.h>\n__global__ void k(curandState* s, float* p) { *p = curand_normal(s); }";
    accepts(
        toolkit,
        &[
            &cases.map(case)[..],
            &[
                curand.to_owned(),
                case("../corpus/cub_sort.cu"),
                case("../corpus/thrust_functor.cu"),
                case("../corpus/thrust_algorithms.cu"),
            ],
        ]
        .concat(),
    );
}

fn standard_headers_mix_with_libcudacxx_in_any_order(toolkit: &Toolkit) {
    let nvidias = "#include <cuda/std/cstdint>\n#include <cuda/std/cmath>\n#include <cuda/std/cfloat>\n#include <cub/block/block_reduce.cuh>\n";
    let uses = r#"
        using namespace std;
        struct Pair { char a; double b; };
        static_assert(offsetof(Pair, b) == 8, "");
        static_assert(INT32_MAX == INT_MAX && is_same<int64_t, cuda::std::int64_t>::value, "");
        namespace std { template <> struct numeric_limits<Pair> { static constexpr int digits = 3; }; }
        __global__ void k(float* p, uint8_t n) {
            array<float, 2> two{p[0], std::sqrt(p[1])};
            auto [low, high] = std::make_tuple(std::min(two[0], two[1]), std::max(p[2], FLT_EPSILON));
            std::swap(low, high);
            *p = std::abs(complex<float>(low, high) * 2.0f) + sqrt(p[3]) + std::pow(n, 2) + std::plus<float>{}(M_PI, numeric_limits<float>::max())
                + std::isnan(p[4]) + std::abs(p[5]) + numeric_limits<Pair>::digits;
            assert(n < UINT8_MAX);
        }"#;
    let forwards = includes(STANDARD_HEADERS.split(' '));
    let backwards = includes(STANDARD_HEADERS.rsplit(' '));
    accepts(
        toolkit,
        &[
            format!("{forwards}#include <cuda/std/cstdint>\n{uses}"),
            format!("{nvidias}{forwards}{uses}"),
            format!("{backwards}{nvidias}{uses}"),
        ],
    );
}

fn standard_headers_mix_with_cutlass(toolkit: &Toolkit) {
    let standard = includes(STANDARD_HEADERS.split(' '));
    let gemm = case("../corpus/cute_gemm.cu");
    let options = NvrtcOptions::new(SM80.to_virtual()).include_dir(corpus_dir().join("cutlass/include"));
    let jobs = [format!("{standard}{gemm}"), format!("{gemm}{standard}")]
        .map(|source| Job::cuda(CudaProgram::new("k.cu", source), options.clone()));
    for result in Project::new(toolkit).engine().compile_all(jobs) {
        result.unwrap();
    }
}

fn what_nvcc_shows_without_an_include_is_there(toolkit: &Toolkit) {
    // Each of these compiles under nvcc 13.0 with no include.
    let expressions = "INFINITY NAN HUGE_VAL M_PI M_PIf INT_MAX CHAR_BIT LLONG_MAX FP_NAN RAND_MAX EOF CLOCKS_PER_SEC int8_t(1) int64_t(1) \
        ssize_t(1) uint(1) ushort(1) std::size_t(1) sizeof(std::byte) sizeof(max_align_t) offsetof(int2,y) std::sqrt(2) sqrt(2) pow(2,*p) std::abs(-1) \
        std::max(1,2) std::is_same<int,int>::value std::numeric_limits<int>::max() std::pair<int,int>().first __int128(1) printf(\"\")";
    let kernel = |body: &str| format!("__global__ void k(float* p) {{ assert(p); {body} }}");
    let each = |expression| format!("*p += double({expression});\n");
    let mut sources: Vec<_> = ["INFINITY", "int32_t(1)", "std::sqrt(2)", "sqrt(2)"]
        .map(|expression| kernel(&each(expression)))
        .into();
    sources.push(kernel(&expressions.split(' ').map(each).collect::<String>()));
    sources.extend(["std-headers/stdint.cu", "std-headers/traits.cu"].map(case));
    sources.push("constexpr float inf = INFINITY, nan_ = NAN; static_assert(inf > 1e38f, \"\"); __global__ void k(float* p) { *p = nan_; }".to_owned());
    // nvcc shows these through other headers.
    sources.push(format!(
        "#include <cooperative_groups.h>\n{}",
        kernel("*p = uint32_t(1) + FLT_MAX + UINT64_C(1) + std::uint8_t(1);")
    ));
    accepts(toolkit, &sources);
}

fn programs_may_declare_the_standard_names_themselves(toolkit: &Toolkit) {
    accepts(
        toolkit,
        &[
            "typedef char int8_t; typedef long int64_t; constexpr float M_PI = 3; __global__ void k(int8_t* p) { *p = M_PI; }",
            "#include <cstdint>\ntypedef signed char int8_t; typedef __UINT64_TYPE__ uint64_t; __global__ void k(int8_t* p, uint64_t n, int32_t m) { p[n] = m; }",
            "typedef signed char int8_t; typedef __INT64_TYPE__ int64_t;\n#include <stdint.h>\n#include <cmath>\n#define INFINITY __int_as_float(0x7f800000)\n",
            "#include <cstdint>\n__device__ void f(int64_t) {}\n#ifndef _WIN64\n__device__ void f(long long) {}\n#endif",
        ],
    );
}

fn helpers_for_the_host_do_not_fail_the_compile(toolkit: &Toolkit) {
    let helpers = r#"
        #include <cstdio>
        #include <cstdlib>
        #include <iostream>
        #include <vector>
        inline int ceil_div(int a, int b) { return (a + b - 1) / b; }
        constexpr int twice(int a) { return 2 * a; }
        inline void check(cudaError_t e) { if (e != cudaSuccess) { fprintf(stderr, "%s", cudaGetErrorString(e)); exit(1); } }
        void finish() { check(cudaStreamSynchronize(0)); }
        struct Size { int n; friend std::ostream& operator<<(std::ostream& out, Size s) { return out << s.n; } };
        __global__ void k(int* p) { *p = twice(*p); }"#;
    accepts(toolkit, &[helpers]);
    let engine = Project::new(toolkit).config().cache(false).build().unwrap();
    let host_code = [
        "void launch() { k<<<1, 1>>>(nullptr); }",
        "std::vector<int> sizes();",
        "__host__ void f() {}",
        "void f() { cudaGraphLaunchNow(0); }",
    ];
    // Older releases drop a launch that no kernel reaches.
    for host_code in &host_code[usize::from(toolkit.version() < Version::new(12, 3))..] {
        assert_error!(engine.compile(cuda(format!("{helpers}\n{host_code}"))), "this is host code");
    }
    assert_error!(engine.compile(cuda("#include <dlfcn.h>")), "open source file \"dlfcn.h\"");
}

fn includes_resolve_as_in_nvcc(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let once = "#pragma once\nconstexpr int once = 1;";
    for (name, text) in [
        (
            "sp ace/é/k.cu",
            "#include \"../a/x.h\"\n#include \"../b/x.h\"\n#include \"../link.h\"\n#include <stdint.h>\n__device__ int value = once + A + B + OWN;",
        ),
        ("sp ace/a/x.h", "#include \"same.h\"\n#include \"../b/../once.h\""),
        ("sp ace/a/same.h", "#define A 10"),
        ("sp ace/b/x.h", "#include \"same.h\"\n#include \"../once.h\""),
        ("sp ace/b/same.h", "#define B 100\n\n#warning here"),
        ("sp ace/once.h", once),
        ("include/stdint.h", "#define OWN 1000"),
    ] {
        project.write(name, text);
    }
    if !project.try_link("sp ace/link.h", "once.h") {
        project.write("sp ace/link.h", "");
    }
    let output = project.engine().compile(project.job("sp ace/é/k.cu", &["include"])).unwrap();
    assert_eq!(stored_value(&output), 1111);
    let warning = &output.diagnostics()[0];
    assert_eq!(
        fs::canonicalize(warning.file.as_ref().unwrap()).unwrap(),
        project.path("sp ace/b/same.h").canonicalize().unwrap()
    );
    assert_eq!(warning.line, Some(3));

    project.write("include/own.cu", "#error another file");
    project.write(
        "sp ace/own.cu",
        "#ifndef AGAIN\n#define AGAIN\n#include \"own.cu\"\n#else\n__device__ int value = 2;\n#endif",
    );
    assert_eq!(
        stored_value(&project.engine().compile(project.job("sp ace/own.cu", &["include"])).unwrap()),
        2
    );

    let header = project.write("sp ace/f.h", "\n__device__ __noinline__ int f(int x) { return x * x; }");
    let program = CudaProgram::from_file(
        project.write("sp ace/g.cu", "#include \"f.h\"\n__global__ void k(int* p) { *p = f(*p); }"),
    )
    .unwrap();
    let lines =
        project.engine().compile(Job::cuda(program, NvrtcOptions::new(SM80).line_info(true))).unwrap();
    assert!(
        String::from_utf8_lossy(lines.cubin().unwrap().as_bytes())
            .contains(&rtc_core::with_slashes(header.parent().unwrap().to_str().unwrap().to_owned()))
    );
}

fn headers_as_people_save_them(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let text = "// 漢字\r\n#define V \\\r\n 7";
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()
    };
    let forms = [
        text.into(),
        text.replace('\n', "").into(),
        format!("\u{feff}{text}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        b"// caf\xE9\n#define V 7".to_vec(),
    ];
    project.write("k.cu", "#include \"v.h\"\n__device__ int value = V;");
    let engine = project.engine();
    for bytes in forms {
        project.write("v.h", bytes);
        assert_eq!(stored_value(&engine.compile(project.job("k.cu", &[])).unwrap()), 7);
    }
    project.write("v.h", &utf16(u16::to_le_bytes)[2..]);
    assert_error!(engine.compile(project.job("k.cu", &[])), "v.h", "UTF-16 without a byte-order mark");
}

/// A toolkit with NVRTC alone.
fn bare(project: &Project, toolkit: &Toolkit) -> Toolkit {
    for path in [Component::Nvrtc, Component::NvrtcBuiltins].map(|part| toolkit.path(part).unwrap()) {
        project.link(&format!("bare/lib/{}", path.file_name().unwrap().display()), path);
    }
    Toolkit::at(project.path("bare")).unwrap()
}

fn absent_headers_come_from_nvrtc_or_their_package_is_named(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.config().toolkit(bare(&project, toolkit)).build().unwrap();
    let results =
        engine.compile_all(["half", "cccl"].map(|name| cuda(case(&format!("toolkit-headers/{name}.cu")))));
    if toolkit.version().major == 13 {
        for result in results {
            result.unwrap();
        }
    } else {
        assert_error!(&results[0], "has no cuda_fp16.h", "rtc toolkit install 12.9");
        assert_error!(&results[1], "has no cu", "rtc toolkit install 12.9");
    }
    assert_error!(engine.compile(cuda("#include <curand_kernel.h>")), "has no curand_kernel.h", "--curand");
}

fn another_releases_headers_are_named_with_the_compiler(compiler: &Toolkit) {
    let foreign = toolkit("13.5").include_dirs()[0].clone();
    let job = Job::cuda(
        CudaProgram::new("k.cu", case("headers-from-other-toolkit/fp8.cu")),
        NvrtcOptions::new(SM80).include_dir(&foreign),
    );
    let result = Project::new(compiler).engine().compile(job);
    assert_error!(
        result,
        format!("{}/ are of CUDA 13.5", foreign.display()),
        compiler.path(Component::Nvrtc).unwrap().display()
    );
}
