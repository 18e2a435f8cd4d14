//! The few lines of the toolkit's headers, and of CUTLASS's and Eigen's, that are rewritten as they are read.
//!
//! A rewrite needs both its path and its text to match, so a user's unrelated header stays as it is. The result
//! depends only on the path, the bytes, the toolkit and this table, all of which the cache covers.

use memchr::memmem;
use rtc_core::Version;

/// Replaces every `from` with `to`.
struct Rewrite {
    /// The header's path holds one of these.
    paths: &'static [&'static str],
    /// The first release that needs it, and the first that no longer does.
    releases: [(u32, u32); 2],
    from: &'static str,
    to: &'static str,
}

const ALWAYS: [(u32, u32); 2] = [(0, 0), (u32::MAX, 0)];
const AFTER_13_0: [(u32, u32); 2] = [(13, 1), (u32::MAX, 0)];
const FROM_12_9: [(u32, u32); 2] = [(12, 9), (u32::MAX, 0)];
const BEFORE_12_9: [(u32, u32); 2] = [(0, 0), (12, 9)];
const BEFORE_12_4: [(u32, u32); 2] = [(0, 0), (12, 4)];

const CUDA_CSTDINT: &[&str] = &["/cuda/std/cstdint", "/__cuda/cstdint_prelude.h"];
const CUDA_CLIMITS: &[&str] = &["/cuda/std/climits", "/__cuda/climits_prelude.h"];
const THRUST: &[&str] = &["/include/thrust/", "/cccl/thrust/"];
const CUDA_HELPERS: &[&str] = &["/cuda_pipeline_helpers.h", "/cuda_awbarrier_helpers.h"];

/// CUTLASS declares `FP_NAN` and its like as enumerators, which fails where they are macros already.
macro_rules! free_category {
    ($name:literal, $value:literal) => {
        Rewrite {
            paths: &["/cutlass/floating_point_nvrtc.h"],
            releases: ALWAYS,
            from: concat!("    ", $name, " =\n# define ", $name, " ", $value, "\n      ", $name),
            to: concat!(
                "# undef ",
                $name,
                "\n    ",
                $name,
                " = ",
                $value,
                "\n# define ",
                $name,
                " ",
                $value,
                "\n"
            ),
        }
    };
}

/// `condition` opens the branch in which libcu++ includes <cstdint>.
const fn older_integers(condition: &'static str) -> Rewrite {
    Rewrite {
        paths: CUDA_CSTDINT,
        releases: BEFORE_12_9,
        from: condition,
        to: "#ifdef __RTC_HOST_INTEGERS\n",
    }
}

/// `end` closes the branch in which libcu++ defines its own limits.
const fn older_limits(end: &'static str) -> Rewrite {
    Rewrite {
        paths: CUDA_CLIMITS,
        releases: BEFORE_12_9,
        from: end,
        to: "#endif\n#ifdef __RTC_HOST_INTEGERS\n#undef __RTC_LIMITS_H\n#include <limits.h>\n#endif",
    }
}

const fn older_infinity(definitions: &'static str) -> Rewrite {
    Rewrite {
        paths: &["/cuda/std/detail/libcxx/include/cmath"],
        releases: BEFORE_12_9,
        from: definitions,
        to: "#ifndef __RTC_MATH_H\n#define INFINITY __builtin_huge_val()\n#define NAN __builtin_nan()\n#endif",
    }
}

const REWRITES: &[Rewrite] = &[
    // After <rtc/host_integers.h>, libcu++ takes its integers from <cstdint>, as it does under nvcc. Each release has
    // one of these spellings.
    older_integers("#ifndef __CUDACC_RTC__\n"),
    older_integers("#ifndef _LIBCUDACXX_COMPILER_NVRTC\n"),
    older_integers("#ifndef _CCCL_COMPILER_NVRTC\n"),
    Rewrite {
        paths: CUDA_CSTDINT,
        releases: FROM_12_9,
        from: "\n#  include <cstdint>\n#el",
        to: " || defined(__RTC_HOST_INTEGERS)\n#  include <cstdint>\n#el",
    },
    // Likewise its limits, for its own LONG_MAX is a `long long`. Older releases need the rest of what they
    // define beside those, so there ours are defined again afterwards.
    older_limits("#endif //__CUDACC_RTC__"),
    older_limits("#endif // _LIBCUDACXX_COMPILER_NVRTC"),
    older_limits("#endif // _CCCL_COMPILER_NVRTC"),
    Rewrite {
        paths: &["/cuda/std/climits"],
        releases: FROM_12_9,
        from: "\n#  include <climits>\n#el",
        to: " || defined(__RTC_HOST_INTEGERS)\n#  include <climits>\n#el",
    },
    // Older releases of libcu++ would replace our INFINITY and NAN with doubles.
    older_infinity("#define INFINITY __builtin_huge_val()\n#define NAN      __builtin_nan()"),
    older_infinity("#  define INFINITY __builtin_huge_val()\n#  define NAN      __builtin_nan()"),
    // These declare a 64-bit type themselves, and follow the same choice.
    Rewrite {
        paths: CUDA_HELPERS,
        releases: ALWAYS,
        from: "typedef unsigned long long uint64_t;",
        to: "typedef unsigned __RTC_INT64 uint64_t;",
    },
    Rewrite {
        paths: &["/cuda/std/ctime", "/cuda/std/detail/libcxx/include/ctime"],
        releases: ALWAYS,
        from: "long long int",
        to: "__RTC_INT64",
    },
    // NVRTC refuses Thrust's `__host__` functions even where nothing calls them. Each release has one of these
    // spellings. A user's own `__host__` keeps its meaning.
    Rewrite { paths: THRUST, releases: ALWAYS, from: "__host__", to: "__RTC_NOTHING" },
    Rewrite { paths: THRUST, releases: ALWAYS, from: "_CCCL_HOST ", to: "__RTC_NOTHING " },
    Rewrite { paths: THRUST, releases: ALWAYS, from: "_CCCL_HOST\n", to: "__RTC_NOTHING\n" },
    Rewrite { paths: THRUST, releases: ALWAYS, from: "_CCCL_HOST_API", to: "_CCCL_API" },
    // After `class`, NVRTC does not look into Thrust's inline namespace.
    Rewrite {
        paths: THRUST,
        releases: ALWAYS,
        from: "friend class thrust::iterator_core_access;",
        to: "friend thrust::iterator_core_access;",
    },
    // Thrust's sequential back end throws when it gets no memory, where its CUDA back end ends the kernel.
    Rewrite {
        paths: &["/thrust/detail/allocator/temporary_allocator."],
        releases: ALWAYS,
        from: "throw thrust::system::detail::bad_alloc(\"temporary_buffer::allocate: get_temporary_buffer failed\");",
        to: "__trap();",
    },
    // libcu++ would replace the `offsetof` of our <stddef.h> with one that is not a constant expression.
    Rewrite {
        paths: &["/cuda/std/"],
        releases: BEFORE_12_9,
        from: "define offsetof(type, member) (",
        to: "define offsetof(type, member) __builtin_offsetof(type, member) //",
    },
    // This header is all host code, and CUB's block-level headers include it without need. The `#if` that is
    // opened here is closed by the next rewrite.
    Rewrite {
        paths: &["/cub/util_device.cuh"],
        releases: BEFORE_12_4,
        from: "#pragma once\n",
        to: "#pragma once\n#include \"util_arch.cuh\"\n#include \"util_debug.cuh\"\n#include \"util_type.cuh\"\n#if 0\n",
    },
    Rewrite {
        paths: &["/cub/util_device.cuh"],
        releases: BEFORE_12_4,
        from: "\nCUB_NAMESPACE_END",
        to: "\n#endif",
    },
    // NVRTC has no `std::tuple_size`, so libraries declare it themselves. CuTe's declaration is variadic, as
    // libcu++'s was through CUDA 13.0, and the two now clash.
    Rewrite {
        paths: &["/cute/"],
        releases: AFTER_13_0,
        from: "class... _Tp>\nstruct tuple_",
        to: "class _Tp>\nstruct tuple_",
    },
    // libcu++ has gained a `get` for integer sequences, with which CuTe 4.2's own is ambiguous. Naming the
    // first element makes CuTe's the more specific, and changes nothing else.
    Rewrite {
        paths: &["/cute/numeric/integer_sequence.hpp"],
        releases: AFTER_13_0,
        from: "template <size_t I, class T, T... Ints>\nCUTE_HOST_DEVICE constexpr\n\
            tuple_element_t<I, integer_sequence<T, Ints...>>\nget(integer_sequence<T, Ints...>) {\n  \
            static_assert(I < sizeof...(Ints)",
        to: "template <size_t I, class T, T First, T... Ints>\nCUTE_HOST_DEVICE constexpr\n\
            tuple_element_t<I, integer_sequence<T, First, Ints...>>\nget(integer_sequence<T, First, Ints...>) {\n  \
            static_assert(I <= sizeof...(Ints)",
    },
    // To NVRTC this host function is a device function, whose static variables can have no constructor.
    Rewrite {
        paths: &["/Eigen/src/Core/products/GeneralBlockPanelKernel.h"],
        releases: ALWAYS,
        from: "static CacheSizes m_cacheSizes;",
        to: "CacheSizes m_cacheSizes;",
    },
    // Nor can these two constants, which serve the host only. As pointers they are of no use as an index.
    Rewrite {
        paths: &["/Eigen/src/Core/util/IndexedViewHelper.h"],
        releases: ALWAYS,
        from: " lastp1(last+fix<1>());",
        to: "* const lastp1 = nullptr;",
    },
    Rewrite {
        paths: &["/Eigen/src/Core/util/IndexedViewHelper.h"],
        releases: ALWAYS,
        from: "end_t  end  = Eigen::lastp1;",
        to: "end_t* const end = nullptr;",
    },
    free_category!("FP_NAN", 0),
    free_category!("FP_INFINITE", 1),
    free_category!("FP_ZERO", 2),
    free_category!("FP_SUBNORMAL", 3),
    free_category!("FP_NORMAL", 4),
];

/// libcu++ reaches its own headers by paths such as `detail/../ctime`.
fn without_detours(path: &[u8]) -> Vec<u8> {
    let mut parts = Vec::new();
    for part in path.split(|&byte| byte == b'/') {
        if part == b".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join(&b'/')
}

/// Each part begins with a slash. Every header's path is searched for dozens, so no searcher is built for one.
fn holds_any(path: &[u8], parts: &[&str]) -> bool {
    let mut tails = memchr::memchr_iter(b'/', path).map(|slash| &path[slash..]);
    tails.any(|tail| parts.iter().any(|part| tail.starts_with(part.as_bytes())))
}

/// Whether this header makes `uint64_t` NVRTC's, unless the host's integers were chosen before it.
pub(super) fn declares_integers(path: &[u8]) -> bool {
    let path = without_detours(path);
    holds_any(&path, CUDA_CSTDINT) || holds_any(&path, CUDA_HELPERS)
}

pub(super) fn adapt(path: &[u8], mut text: Vec<u8>, toolkit: Version) -> Vec<u8> {
    let path = without_detours(path);
    for rewrite in REWRITES {
        let [first, end] = rewrite.releases;
        if !(first..end).contains(&(toolkit.major, toolkit.minor)) || !holds_any(&path, rewrite.paths) {
            continue;
        }
        let starts: Vec<_> = memmem::find_iter(&text, rewrite.from).collect();
        for &start in starts.iter().rev() {
            text.splice(start..start + rewrite.from.len(), rewrite.to.bytes());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rewrite_changes_its_own_header_and_no_other() {
        for rewrite in REWRITES {
            let [first, end] = rewrite.releases;
            let rewritten = |path: &str, (major, minor)| {
                let text = adapt(path.as_bytes(), rewrite.from.into(), Version::new(major, minor));
                String::from_utf8(text).unwrap()
            };
            let path = format!("/include{}", rewrite.paths[0]);
            assert_eq!(rewritten(&path, first), rewrite.to);
            assert_eq!(rewritten(&path, end), rewrite.from);
            assert_eq!(rewritten("/project/mine.h", first), rewrite.from);
        }
    }
}
