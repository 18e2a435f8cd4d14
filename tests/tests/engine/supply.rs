//! Supplying a standard name that a program lacks changes nothing else.

use rtc_jit::Toolkit;
use rtc_tests::{Suite, assert_error, case, linux_only};

use crate::meaning::{NVCC, compile, engine, options, ptx_of, result_in};

pub(crate) fn register(suite: &mut Suite) {
    linux_only!(
        "it expects the types and macros of GCC",
        suite.on_one_by_default(Suite::ALL, an_unused_function_changes_nothing_else)
    );
    linux_only!(
        "it expects the types and macros of GCC",
        suite.on_one_by_default(Suite::ALL, what_both_compilers_reject_is_rejected)
    );
    suite.on_one_by_default(Suite::ALL, a_standard_header_shows_no_name_of_libcudacxx);
    suite.on_one_by_default(Suite::MODERN, no_header_is_put_before_a_macro_that_it_shares_with_the_program);
}

fn an_unused_function_changes_nothing_else(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    let with_unused = |used: &str, unused: &str| {
        format!("{used}\n#ifdef UNUSED\n__device__ double unused(float f) {{ return {unused}; }}\n#endif")
    };
    let tests = |name: &str| {
        format!("#ifdef {name}\n__device__ int out = 1;\n#else\n__device__ int out = 2;\n#endif")
    };
    let takes_int = |function: &str| {
        format!(
            "template <class T> constexpr auto takes(T x) -> decltype({function}(x), 1) {{ return 1; }}\n\
             constexpr int takes(...) {{ return 2; }}\n__device__ int out = takes(1);"
        )
    };
    let through_macros = "#include <cmath>\n#define IF_VALID(call) decltype(call, 1)\n#define EACH(X) X(tanh)\n\
        #define TAKES(f) template <class T> constexpr auto takes(T x) -> IF_VALID(f(x)) { return 1; }\n\
        EACH(TAKES) constexpr int takes(...) { return 2; }\n__device__ int out = takes(1);";
    let early_integer = "#ifdef UNUSED\n__device__ int64_t unused() { return 1; }\n#endif\n#include <cuda/std/cstdint>\n\
        constexpr int f(long) { return 1; } constexpr int f(long long) { return 2; }\n\
        __device__ int out = f(cuda::std::int64_t());";
    for (source, expected) in [
        (case("meaning/int64.cu"), 64),
        (case("meaning/pi.cu"), 4),
        (with_unused(&tests("M_PI"), "M_PI"), 2),
        (with_unused(&tests("M_PI"), "std::min(1, 2) + std::is_same<int, int>::value"), 2),
        (with_unused(&tests("ULONG_MAX"), "ULONG_MAX"), 2),
        (with_unused(&tests("INT_MAX"), "std::numeric_limits<int>::max() + std::sqrt(2) + LONG_MAX"), 2),
        (with_unused("typedef char int8_t; __device__ int out = sizeof(int8_t);", "int64_t(1) + uint(1)"), 1),
        (with_unused("__device__ int out = sizeof(fmax(1.f, 1));", "fmax(f, 1.0)"), 4),
        (early_integer.to_owned(), 2),
        (with_unused(through_macros, "tanh(2)"), 1),
        (with_unused(&format!("#include <cmath>\n{}", takes_int("std::sin")), "sin(2)"), 1),
        (with_unused(&format!("#include <cmath>\n{}", takes_int("sin")), "sin(2)"), 1),
    ] {
        for options in [options(), options().define("UNUSED", 1)] {
            assert_eq!(result_in(&ptx_of(&engine, &source, options)), expected, "{source}");
        }
    }
    // These names cannot come alone, and the programs would notice what comes with them.
    for (used, unused, header) in [
        (tests("INT_MAX"), "std::is_same<int, int>::value", "<type_traits>"),
        (takes_int("sqrt"), "sqrt(2)", "<cmath>"),
        (takes_int("strlen"), "strlen(\"\")", "<string.h>"),
        (tests("INT_MAX"), "decltype(INT_MAX)(1)", "<limits.h>"),
        (
            format!("#include <cuda/std/climits>\n{}", tests("INT8_MAX")),
            "std::is_same<int, int>::value",
            "<type_traits>",
        ),
        ("namespace std {} using  namespace ::std;".to_owned(), "std::pair<int, int>().first", "<utility>"),
        (tests("_LIBCUDACXX_CUDA_API_VERSION"), "std::is_same<int, int>::value", "<type_traits>"),
        (tests("stderr"), "sizeof(stderr)", "<stdio.h>"),
        (format!("#include <chrono>\n{}", tests("INT64_C")), "INT64_C(1)", "<stdint.h>"),
        (format!("#include <thread>\n{}", tests("offsetof")), "sizeof(std::ostream*)", "<iosfwd>"),
        ("namespace std {} using namespace std;".to_owned(), "std::pair<int, int>().first", "<utility>"),
        (
            "using namespace std; __device__ int out = sizeof(fmax(1.f, 1));".to_owned(),
            "std::fmax(f, f)",
            "<cmath>",
        ),
    ] {
        assert_error!(compile(&engine, &with_unused(&used, unused), options().define("UNUSED", 1)), header);
    }
    // The same where an `#if` reaches the name through a macro that is defined elsewhere.
    let with_limit = || options().define("UNUSED", 1).define("LIMIT", "INT_MAX");
    let by_value = "#if LIMIT > 5\n__device__ int out = 1;\n#else\n__device__ int out = 2;\n#endif";
    for (unused, header) in
        [("std::is_same<int, int>::value", "<type_traits>"), ("decltype(INT_MAX)(1)", "<limits.h>")]
    {
        assert_error!(compile(&engine, &with_unused(by_value, unused), with_limit()), header);
        assert_eq!(result_in(&ptx_of(&engine, &with_unused(&tests("LIMIT"), unused), with_limit())), 1);
    }
}

fn what_both_compilers_reject_is_rejected(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    for (source, words) in [
        (case("meaning/host_call.cu"), NVCC),
        (case("meaning/own_type.cu"), "remove any other declaration"),
        ("#include <atomic>\ntypedef long long int64_t;".to_owned(), "redeclaration"),
        (case("std-headers/macros.cu"), "include <float.h>"),
        ("#include <span>\n__device__ int size = sizeof(std::span<int>);".to_owned(), "a later -std"),
        ("__device__ uint32_t out;".to_owned(), "include <stdint.h>"),
        ("__device__ uint32_t out = std::min(1, 2);".to_owned(), "include <stdint.h>"),
        ("__device__ half out[std::min(1, 2)];".to_owned(), "\"half\" is undefined"),
        ("__global__ void k(double* p) { *p = *&M_PI; }".to_owned(), "lvalue"),
        (
            "__device__ int size = sizeof(std::max(1, 2) + std::clamp(1, 2, 3));".to_owned(),
            "include <algorithm>",
        ),
        ("__device__ int out = ::INT_MAX;".to_owned(), "expected an identifier"),
        ("struct A { int INT_MAX; };\n__device__ int out = INT_MAX;".to_owned(), "expected an identifier"),
        (
            "#include <cstdint>\n__device__ void f(int64_t* a) { long long* b = a; }".to_owned(),
            "cannot be used",
        ),
    ] {
        let error = compile(&engine, &source, options()).expect_err(&source).to_string();
        assert!(error.contains(words), "{error}");
    }
}

fn a_standard_header_shows_no_name_of_libcudacxx(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    let after_traits = |text: &str| format!("#include <type_traits>\n{text}\n");
    for (text, words) in [
        ("__device__ uint32_t out;", "include <stdint.h>"),
        ("#define WIDE std::uint64_t\n__device__ WIDE out;", "include <cstdint>"),
        ("#include <cuda_fp16.h>\n__device__ nv_bfloat16 out;", "include <cuda_bf16.h>"),
        ("__device__ cuda::std::size_t out;", "namespace name"),
    ] {
        let error = compile(&engine, &after_traits(text), options()).expect_err(text).to_string();
        assert!(error.contains(words) && !error.contains("__rtc"), "{error}");
    }
    // Each mentions such a name, and nvcc can take it.
    for text in [
        "#if 0\nuint32_t a; std::uint8_t b; cuda::x c;\n#endif\n\
         template <class T> __device__ T f(T half) { return half; }\n\
         typedef __UINT16_TYPE__ uint16_t; __device__ uint16_t out;",
        "#ifndef FLT_MAX\n#define FLT_MAX 1e38f\n#endif\n__device__ float out = FLT_MAX;",
        "#define NAME(x) #x\n#include NAME(cuda_fp16.h)\n__device__ half out;",
        "#ifndef __CUDACC_RTC__\n#include <other/library.h>\n#endif\n__device__ cuda::std::size_t out;",
    ] {
        ptx_of(&engine, &after_traits(text), options());
    }
    if toolkit.version().major > 11 {
        let of_bfloat =
            |stars| after_traits(&format!("#include <cuda_fp16.h>\n__device__ __nv_bfloat16{stars} out;"));
        ptx_of(&engine, &of_bfloat("*"), options());
        assert_error!(compile(&engine, &of_bfloat(""), options()), "incomplete type");
    }
}

fn no_header_is_put_before_a_macro_that_it_shares_with_the_program(toolkit: &Toolkit) {
    let engine = engine(toolkit);
    let with_trait = |start: &str| format!("{start}\n__device__ int out = std::is_same<int, int>::value;");
    for (start, name) in [
        ("#define CCCL_ENABLE_ASSERTIONS\n#include <cuda/std/array>", "`CCCL_ENABLE_ASSERTIONS`"),
        ("#ifdef CCCL_VERSION\n#endif\n#include <cuda/std/array>", "`CCCL_VERSION`"),
    ] {
        assert_error!(compile(&engine, &with_trait(start), options()), "include <type_traits>. ", name);
        ptx_of(&engine, &with_trait(&format!("{start}\n#include <type_traits>")), options());
    }
    // libcu++ has nothing to do with these, and an option comes before it in any case.
    let unrelated = "#define CUDA_CHECK(x) x\n#include <cuda.h>\n#if CUDA_VERSION > 0 && __CUDA_ARCH__ > 0\n#endif\n\
        #ifndef __host__\n#define __host__\n#endif";
    ptx_of(&engine, &with_trait(unrelated), options().define("CCCL_ENABLE_ASSERTIONS", 1));

    let sorts = "#include <thrust/execution_policy.h>\n#include <thrust/sort.h>\n\
        __global__ void k(int* p) { thrust::sort(thrust::seq, p, p + 4); }";
    let checked = |include: &str| format!("#define CCCL_ENABLE_ASSERTIONS\n{include}\n{sorts}");
    assert_error!(compile(&engine, &checked(""), options()), "include <rtc/thrust.h>");
    ptx_of(&engine, &checked("#include <rtc/thrust.h>"), options());
}
