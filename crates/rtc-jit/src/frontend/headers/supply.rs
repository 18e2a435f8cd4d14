//! Headers that hold one name each, for a program that uses a name which nvcc shows without an include.
//!
//! They are cut from the standard headers, in which each C declaration has a line of its own. A constant is
//! supplied as a variable and not as a macro, so that no `#if` changes its outcome, unless the program
//! could tell the difference.

use std::{collections::HashSet, sync::LazyLock};

use super::{Implied, standard};
use crate::frontend::text::{is_word_byte, mentions_word};

/// The folder of these headers, among the standard ones.
pub(super) const FOLDER: &str = "rtc/supply/";

/// What is put before a [hidden](hiding_header) name.
pub(crate) const HIDDEN_PREFIX: &str = "__rtc_hidden_";
const HIDING_FOLDER: &str = "hidden";
/// The type that `<cuda_fp16.h>` declares without defining it. Hiding leaves that declaration.
pub(crate) const DECLARED_WITH_HALF: &str = "__nv_bfloat16";

/// Where global names are looked for.
const C_HEADERS: &[&str] = &[
    "rtc/endian.h",
    "limits.h",
    "stddef.h",
    "sys/types.h",
    "math.h",
    "stdlib.h",
    "stdio.h",
    "string.h",
    "time.h",
    "rtc/builtins.h",
    "rtc/host_runtime.h",
    "stdint.h",
    "float.h",
];
/// Where names of `std` that are not C's are looked for. Such a name brings its header.
const CXX_HEADERS: &[&str] = &["type_traits", "utility", "algorithm", "iterator", "iosfwd", "memory"];
/// The part of `<algorithm>` that nvcc shows in every file.
const BASIC_ALGORITHMS: &str =
    "copy equal fill fill_n iter_swap lexicographical_compare lower_bound max min swap_ranges";

/// How a program used a name that it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Global,
    /// It used a constant in a way that tells a variable from a macro.
    Macro,
    InStd,
    /// It called a global math function with arguments that fit several of NVRTC's overloads equally.
    MixedMath,
    /// It named an integer type before the include at which libcu++ declares it.
    EarlyInteger,
}

/// One name's header.
pub(crate) struct Supply {
    pub(crate) text: String,
    /// The standard header that declares the name.
    pub(crate) header: &'static str,
    /// Whether it brings libcu++'s macros and integers along.
    pub(crate) reads_libcudacxx: bool,
    /// Whether `using namespace std` would let it, or a name that comes with it, compete with a global function.
    pub(crate) overloads_global: bool,
}

impl Use {
    const ALL: [Self; 5] = [Self::Global, Self::Macro, Self::InStd, Self::MixedMath, Self::EarlyInteger];

    fn folder(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Macro => "macro",
            Self::InStd => "std",
            Self::MixedMath => "mixed",
            Self::EarlyInteger => "early",
        }
    }

    /// The name of the header that supplies `name`.
    pub(crate) fn header(self, name: &str) -> String {
        format!("{FOLDER}{}/{name}", self.folder())
    }

    pub(crate) fn supply(self, name: &str) -> Option<Supply> {
        if name.is_empty() || !name.as_bytes().iter().all(is_word_byte) {
            return None;
        }
        match self {
            Self::Global => global(name),
            Self::Macro => c_declaration(name)
                .filter(|_| is_standard_macro(name))
                .map(|(header, line)| Supply::new(header, line.to_owned())),
            Self::InStd => in_std(name),
            Self::MixedMath => mixed_math(name),
            Self::EarlyInteger => Some(Supply {
                text: "#include <cuda/std/cstdint>".to_owned(),
                reads_libcudacxx: true,
                ..global(name)?
            }),
        }
    }
}

impl Supply {
    fn new(header: &'static str, text: String) -> Self {
        Self { text, header, reads_libcudacxx: false, overloads_global: false }
    }

    /// The standard macros that it defines, itself or through rtc's headers.
    pub(crate) fn macros(&self) -> Vec<&str> {
        let mut macros = Vec::new();
        let mut texts = vec![self.text.as_str()];
        while let Some(text) = texts.pop() {
            let included = text.lines().filter_map(|line| line.strip_prefix("#include <")?.strip_suffix('>'));
            for header in included.filter_map(standard::text) {
                texts.push(header);
            }
            macros.extend(defined_in(text).filter(|name| is_standard_macro(name)));
        }
        macros
    }

    /// When nvcc shows this header's name.
    pub(crate) fn implied(&self, name: &str) -> Implied {
        match (self.header, name) {
            ("stdint.h", "intptr_t") => Implied::Intptr,
            ("stdint.h" | "cstdint", _) => Implied::Integers,
            ("float.h", _) => Implied::FloatLimits,
            ("iosfwd", _) => Implied::Streams,
            ("iterator", "begin" | "end" | "size" | "data" | "empty")
            | ("memory", "allocator" | "allocator_traits") => Implied::Containers,
            ("algorithm", _) if !BASIC_ALGORITHMS.split(' ').any(|basic| basic == name) => {
                Implied::Algorithms
            }
            ("cstddef", "max_align_t" | "to_integer") => Implied::Cstddef,
            ("cstdio", _) => Implied::Cstdio,
            ("cstring", _) => Implied::Cstring,
            ("ctime", _) => Implied::Ctime,
            _ => Implied::Always,
        }
    }
}

/// The standard headers from which a program can have got the declaration of a global name.
pub(crate) fn headers_declaring(name: &str) -> impl Iterator<Item = String> {
    c_declaration(name).into_iter().flat_map(|(header, _)| [header.to_owned(), Use::Global.header(name)])
}

/// The name of a header after which the earlier declarations of `name` cannot be seen.
pub(crate) fn hiding_header(name: &str) -> String {
    format!("{FOLDER}{HIDING_FOLDER}/{name}")
}

/// The text of the header at `path` below [`FOLDER`].
pub(super) fn text(path: &str) -> Option<String> {
    let (folder, name) = path.split_once('/')?;
    if folder == HIDING_FOLDER {
        let rest = if name == DECLARED_WITH_HALF { format!("struct {name};") } else { String::new() };
        return Some(format!(
            "#ifdef {name}\n#undef {name}\n#else\n#define {name} {HIDDEN_PREFIX}{name}\n{rest}\n#endif\n"
        ));
    }
    let supply = Use::ALL.into_iter().find(|known| known.folder() == folder)?.supply(name)?;
    Some(format!("#ifndef __RTC_{folder}_{name}\n#define __RTC_{folder}_{name}\n{}\n#endif\n", supply.text))
}

/// Whether one of the C headers defines a macro of this name.
pub(crate) fn is_standard_macro(name: &str) -> bool {
    c_declaration(name)
        .is_some_and(|(header, line)| header != "rtc/builtins.h" && line.starts_with("#define"))
}

/// Whether `<stdint.h>` or `<float.h>` declares this name. It is quick enough for every word of a program.
pub(crate) fn is_of_stdint_or_float(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let texts = ["stdint.h", "float.h"].into_iter().filter_map(standard::text);
        texts.flat_map(str::lines).filter_map(declared_name).collect()
    });
    NAMES.contains(name)
}

/// The macros that a header's own text defines, apart from rtc's private ones.
pub(crate) fn defined_in(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| line.starts_with("#define ")).filter_map(declared_name)
}

/// Whether a standard header, and not only rtc, declares a function of this name.
pub(crate) fn is_standard_function(name: &str) -> bool {
    c_declaration(name)
        .is_some_and(|(header, line)| !header.starts_with("rtc/") && line.contains("__device__ "))
}

/// The functions whose overloads for integers <math.h> leaves to be supplied.
pub(crate) fn rare_math() -> impl Iterator<Item = &'static str> {
    listed("__RTC_RARE_MATH")
}

/// The name that a line of a C header declares.
fn declared_name(line: &str) -> Option<&str> {
    if let Some(definition) = line.strip_prefix("#define ") {
        return definition.split([' ', '(']).next().filter(|name| !name.starts_with("__RTC"));
    }
    let is_declaration = line.starts_with("typedef ") || line.contains("__device__ ");
    line.split(['(', ';']).next().filter(|_| is_declaration)?.rsplit(' ').next()
}

/// The header and the line that declare a global name.
fn c_declaration(name: &str) -> Option<(&'static str, &'static str)> {
    C_HEADERS.iter().find_map(|&header| {
        let line = standard::text(header)?.lines().find(|line| declared_name(line) == Some(name))?;
        Some((header, line))
    })
}

fn global(name: &str) -> Option<Supply> {
    match name {
        "max_align_t" => return Some(Supply::new("stddef.h", "#include <rtc/max_align_t.h>".to_owned())),
        "div_t" => return Some(Supply::new("stdlib.h", "#include <rtc/div_t.h>".to_owned())),
        "fpclassify" | "isnormal" => {
            return Some(Supply::new("math.h", format!("{MATH}\nusing __rtc::{name};")));
        }
        _ => {}
    }
    let (header, line) = c_declaration(name)?;
    let mut text = String::new();
    if name != "FILE" && mentions_word(line.as_bytes(), "FILE") {
        text = format!("#include <{}>\n", Use::Global.header("FILE"));
    } else if name.starts_with("__builtin_ctz") {
        text = "#include <rtc/trailing_zeros.h>\n".to_owned();
    }
    match line.strip_prefix(&format!("#define {name} ")) {
        // A macro that casts a number to a pointer stays a macro, because that is no constant expression.
        Some(value) if !value.contains("*)") => {
            // In this namespace it is dropped from the module unless its address is taken.
            text += &format!("namespace __rtc {{ constexpr auto {name} = {value}; }}\nusing __rtc::{name};");
        }
        _ => text += line,
    }
    Some(Supply::new(header, text))
}

const MATH: &str = "#include <rtc/rare_math_overloads.h>";

/// The functions that <math.h> puts into `std` with the macro `word`.
fn listed(word: &'static str) -> impl Iterator<Item = &'static str> {
    let words = standard::text("math.h").unwrap_or_default().split_ascii_whitespace();
    let names = words.filter_map(move |call| call.strip_prefix(word)?.strip_prefix('(')?.strip_suffix(')'));
    names.filter(|name| !name.starts_with("__"))
}

fn is_listed(word: &'static str, name: &str) -> bool {
    listed(word).any(|listed| listed == name)
}

/// Whether `std` has NVRTC's overloads of this function, beside ours.
fn is_nvrtcs_math(name: &str) -> bool {
    is_listed("__RTC_MATH", name) || rare_math().any(|rare| rare == name)
}

fn in_std(name: &str) -> Option<Supply> {
    let in_std = |before: &str, inside: &str| format!("{before}\nnamespace std {{ {inside} }}");
    let using_global = format!("using ::{name};");
    let using_overloads = format!("using __rtc::{name};");
    let holds = |header: &&str, text: &str| standard::text(header).is_some_and(|known| known.contains(text));
    let math =
        |inside: &str| Some(Supply { overloads_global: true, ..Supply::new("cmath", in_std(MATH, inside)) });
    match name {
        "byte" | "to_integer" => return Some(Supply::new("cstddef", "#include <rtc/byte.h>".to_owned())),
        "nullptr_t" => {
            return Some(Supply::new("cstddef", in_std("", "typedef decltype(nullptr) nullptr_t;")));
        }
        "numeric_limits" => return Some(Supply::new("limits", "#include <limits>".to_owned())),
        "nothrow_t" => return Some(Supply::new("new", "#include <new>".to_owned())),
        _ if is_nvrtcs_math(name) => return math(&format!("{using_global} {using_overloads}")),
        _ if is_listed("__RTC_OWN_MATH", name) => return math(&using_overloads),
        _ if name.strip_suffix('f').is_some_and(is_nvrtcs_math) => {
            return Some(Supply::new("cmath", in_std("", &using_global)));
        }
        _ => {}
    }
    let c_headers = ["cstddef", "cstdint", "math.h", "cstdlib", "cstdio", "cstring", "ctime"];
    if let Some(header) = c_headers.into_iter().find(|header| holds(header, &using_global)) {
        return Some(match global(name) {
            // The program may have another `int64_t` at global scope.
            Some(supply) if header == "cstdint" => {
                Supply { text: in_std("", &supply.text), header, ..supply }
            }
            Some(_) => {
                let include = format!("#include <{}>", Use::Global.header(name));
                Supply::new(header, in_std(&include, &using_global))
            }
            None => Supply::new(header, in_std("", &using_global)),
        });
    }
    let declarations = [
        format!("::cuda::std::{name};"),
        format!("struct {name}"),
        format!("class {name} {{"),
        format!("> {name};"),
        format!("using {name} ="),
    ];
    let header = CXX_HEADERS.iter().find(|header| {
        declarations.iter().any(|declaration| holds(header, declaration))
            && standard::text(header).is_some_and(|text| mentions_word(text.as_bytes(), name))
    })?;
    Some(Supply {
        reads_libcudacxx: *header != "iosfwd",
        overloads_global: !matches!(*header, "type_traits" | "iosfwd"),
        ..Supply::new(header, format!("#include <{header}>"))
    })
}

/// The standard's overload, for just those arguments with which NVRTC's own give no valid call. It first checks
/// that they are numbers, because trying a call with a class could instantiate the program's templates too early.
fn mixed_math(name: &str) -> Option<Supply> {
    if !is_nvrtcs_math(name) && !is_listed("__RTC_OWN_MATH", name) {
        return None;
    }
    let text = format!(
        "{MATH}
namespace __rtc {{
template <class... __A> __device__ auto nvrtc_{name}(int, __A... __a) -> decltype(void(::{name}(__a...)));
template <class... __A> __device__ int nvrtc_{name}(long, __A...);
}}
template <class... __A, class = decltype(__rtc::{name}(__A()...))> __device__ auto {name}(__A... __a)
    -> decltype(void(+__rtc::nvrtc_{name}(0, __a...)), __rtc::{name}(__a...)) {{ return __rtc::{name}(__a...); }}"
    );
    Some(Supply::new("math.h", text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name is supplied by its first line, whatever `#if` surrounds that.
    #[test]
    fn no_c_header_declares_a_name_twice() {
        for header in C_HEADERS {
            let mut names = std::collections::HashSet::new();
            for name in standard::text(header).unwrap().lines().filter_map(declared_name) {
                assert!(names.insert(name), "{name} in {header}");
            }
        }
    }
}
