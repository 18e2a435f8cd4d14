//! Which names nvcc shows to a program that did not include their own header.
//!
//! That depends on the host's library. These lists are those of libstdc++ 12 and of the headers of CUDA 13.0.

use super::standard;
use crate::frontend::{lexer, text::file_name};

/// What makes nvcc show a name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Implied {
    /// The headers that nvcc includes in every file.
    Always,
    /// A header that includes `<stdint.h>`.
    Integers,
    /// Such a header, or one that includes `<unistd.h>`, which declares `intptr_t` by itself.
    Intptr,
    /// A header that includes `<float.h>`.
    FloatLimits,
    /// A header that includes `<iosfwd>`.
    Streams,
    /// A header that includes `std::begin` and `std::allocator`.
    Containers,
    /// A header that includes `<algorithm>`'s later parts, such as `std::find_if`.
    Algorithms,
    /// A header that includes `<cstdio>`, and likewise below. nvcc always has their C forms.
    Cstdio,
    Cstddef,
    Cstring,
    Ctime,
    /// A header that includes `<cuda_fp16.h>`, and likewise `<cuda_bf16.h>`, `<cuda_fp8.h>` and `<nv/target>`.
    Half,
    Bfloat,
    TinyFloats,
    TargetMacros,
    /// A header that declares the namespace `cuda`.
    Libcudacxx,
    /// A part of libcu++, CUB or Thrust that brings all of the toolkit's names.
    Cccl,
}

/// In these lists, a name that ends with `*` stands for all that begin so.
const ON_LIBCUDACXX: &str = "cub/* thrust/* cuda/* cooperative_groups*";
const WITH_STRING: &str = "bitset codecvt complex condition_variable filesystem fstream future iomanip ios iostream \
    istream iterator locale mutex ostream random regex shared_mutex sstream stdexcept streambuf string system_error";
/// Beside those that bring `<string>`.
const WITH_STREAMS: &str = "memory ranges string_view thread";
/// Beside those that bring streams.
const WITH_INTEGERS: &str =
    "stdint.h cstdint inttypes.h cinttypes atomic chrono ratio cuda.h cuda_awbarrier* cuda_pipeline*";
/// Beside those that bring streams.
const WITH_CONTAINERS: &str = "array deque forward_list functional list map queue set span stack unordered_map \
    unordered_set valarray vector";
const WITH_UNISTD: &str = "unistd.h csignal signal.h";
const WITH_CTIME: &str =
    "ctime chrono condition_variable filesystem future iomanip locale mutex regex shared_mutex thread";
/// The parts of libcu++ that bring no more than `<cstddef>` and its own macros.
const BARE: &str = "cuda/std/cassert cuda/std/climits cuda/std/cstddef cuda/std/version";
const WITH_TINY_FLOATS: &str = "cuda_fp8.h* cuda_fp6.h* cuda_fp4.h*";
/// Beside those that bring the tiny floats.
const WITH_BFLOAT: &str = "cuda_bf16.h* mma.h";
/// Beside those that bring `__nv_bfloat16`.
const WITH_HALF: &str = "cuda_fp16.h*";
const WITH_LIBCUDACXX: &str = "cuda/* cuda_awbarrier* cuda_pipeline*";
/// Beside those that bring `__half` or libcu++.
const WITH_TARGET_MACROS: &str = "nv/* curand_kernel.h";
/// The toolkit's headers that bring none of these names.
const RUNTIME: &str = "builtin_types.h cuComplex.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h \
    math_constants.h vector_functions.h vector_types.h";

impl Implied {
    /// Whether these lists say what a header brings.
    pub(crate) fn knows_header(name: &[u8]) -> bool {
        let lists = [RUNTIME, WITH_INTEGERS, WITH_TINY_FLOATS, WITH_BFLOAT, WITH_HALF, WITH_TARGET_MACROS];
        str::from_utf8(name).is_ok_and(standard::exists) || lists.iter().any(|list| is_listed(name, list))
    }

    /// Whether a text includes a header that brings these names. An include that only nvcc would reach counts too.
    pub(crate) fn is_brought_by(self, text: &[u8]) -> bool {
        self == Self::Always || included_names(text).any(|name| self.is_brought_by_header(&name))
    }

    pub(crate) fn is_brought_by_header(self, name: &[u8]) -> bool {
        let lists: &[&str] = match self {
            Self::Always => return true,
            Self::Integers => &[WITH_INTEGERS, WITH_STREAMS, WITH_STRING, ON_LIBCUDACXX],
            Self::Intptr => return is_listed(name, WITH_UNISTD) || Self::Integers.is_brought_by_header(name),
            Self::FloatLimits => &["float.h cfloat", ON_LIBCUDACXX],
            Self::Streams => &["iosfwd", WITH_STREAMS, WITH_STRING, ON_LIBCUDACXX],
            Self::Containers => &["iosfwd", WITH_CONTAINERS, WITH_STREAMS, WITH_STRING, ON_LIBCUDACXX],
            Self::Algorithms => &["algorithm functional queue regex valarray"],
            Self::Cstdio => &["cstdio", WITH_STRING, ON_LIBCUDACXX],
            Self::Cstddef => &["cstddef ranges span", ON_LIBCUDACXX],
            Self::Cstring => &["cstring", ON_LIBCUDACXX],
            Self::Ctime => &[WITH_CTIME, ON_LIBCUDACXX],
            Self::Half => &[WITH_HALF, WITH_BFLOAT, WITH_TINY_FLOATS, ON_LIBCUDACXX],
            Self::Bfloat => &[WITH_BFLOAT, WITH_TINY_FLOATS, ON_LIBCUDACXX],
            Self::TinyFloats => &[WITH_TINY_FLOATS, ON_LIBCUDACXX],
            Self::TargetMacros => &[
                WITH_TARGET_MACROS,
                WITH_LIBCUDACXX,
                WITH_HALF,
                WITH_BFLOAT,
                WITH_TINY_FLOATS,
                ON_LIBCUDACXX,
            ],
            Self::Libcudacxx => &[WITH_LIBCUDACXX, ON_LIBCUDACXX],
            Self::Cccl => &[ON_LIBCUDACXX],
        };
        let is_bare =
            is_listed(name, BARE) && !matches!(self, Self::Cstddef | Self::TargetMacros | Self::Libcudacxx);
        // A project can hold its own copy of the headers of the small floats, in any folder.
        let is_of_floats = matches!(self, Self::Half | Self::Bfloat | Self::TinyFloats | Self::TargetMacros);
        !is_bare
            && lists
                .iter()
                .any(|list| is_listed(name, list) || is_of_floats && is_listed(file_name(name), list))
    }
}

fn is_listed(name: &[u8], list: &str) -> bool {
    list.split_whitespace().any(|listed| match listed.strip_suffix('*') {
        Some(start) => name.starts_with(start.as_bytes()),
        None => name == listed.as_bytes(),
    })
}

/// The headers that a text includes or defines a macro for. The value of an option such as `-include` is a name by itself.
fn included_names(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let in_directives = lexer::directives(text).filter_map(|directive| match &directive[..] {
        [b"include", name @ ..] | [b"define", _, name @ ..] => Some(lexer::header_name(name)?.path),
        _ => None,
    });
    in_directives.chain((!text.contains(&b'\n')).then(|| text.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_header_counts() {
        let brings = |text: &str| Implied::Integers.is_brought_by(text.as_bytes());
        assert_eq!(
            ["/* a */ # include\t\"cuda.h\"", "#define H <string>\n#include H", "string"].map(brings),
            [true; 3]
        );
        assert_eq!(
            ["/*\n#include <string> */", "int f<string>;", "#include <cmath> // <string>"].map(brings),
            [false; 3]
        );
    }
}
