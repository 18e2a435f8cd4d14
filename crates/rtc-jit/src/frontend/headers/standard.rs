//! The standard headers that NVRTC lacks. They are in this executable, and the compiler sees them in a
//! folder that it searches after the user's and before the toolkit's.

use std::{collections::HashMap, path::Path, sync::LazyLock};

use rtc_core::hooks::Lookup;

use super::{digest_of, supply};
use crate::sys;

/// No such folder exists on disk.
pub(crate) const FOLDER: &str = "/__rtc__/include";

/// The header with the facts of the target, which every program gets.
pub(crate) const TARGET: &str = "rtc/facts.h";
/// The header after which the toolkit's headers declare the host's integers.
pub(crate) const HOST_INTEGERS: &str = "rtc/host_integers.h";
/// The header with which all those begin that stand on libcu++.
pub(crate) const LIBCUDACXX: &str = "rtc/libcudacxx.h";

/// An empty header that follows the supplied ones. A compile shows by reading it which files those have brought in.
pub(crate) const END_OF_SUPPLY: &str = "rtc/end_of_supply.h";

macro_rules! headers {
    ($($name:literal)*) => {
        &[(TARGET, sys::TARGET_FACTS), $(($name, include_str!(concat!("../../../headers/", $name)))),*]
    };
}

const HEADERS: &[(&str, &str)] = headers![
    "assert.h" "endian.h" "float.h" "inttypes.h" "limits.h" "math.h" "stddef.h" "stdint.h" "stdio.h" "stdlib.h" "string.h"
    "sys/types.h" "time.h"
    "cassert" "cfloat" "cinttypes" "climits" "cmath" "cstddef" "cstdint" "cstdio" "cstdlib" "cstring" "ctime"
    "algorithm" "array" "atomic" "bit" "bitset" "complex" "concepts" "functional" "iterator" "limits" "numbers" "numeric"
    "optional" "ratio" "span" "tuple" "type_traits" "utility" "variant"
    "compare" "iosfwd" "memory" "new" "string" "cub/cub.cuh"
    "rtc/builtins.h" "rtc/byte.h" "rtc/div_t.h" "rtc/endian.h" "rtc/host_integers.h" "rtc/host_runtime.h"
    "rtc/libcudacxx.h" "rtc/math_overloads.h" "rtc/max_align_t.h" "rtc/rare_math_overloads.h"
    "rtc/thrust.h" "rtc/trailing_zeros.h" "rtc/tuple_protocol.h"
];

/// Headers that are empty here. NVRTC has the content of the first few built in. The rest serve the host,
/// and files that are shared with it include them without using them in device code.
const EMPTY: &[&str] = &[
    "initializer_list",
    "stdbool.h",
    "stdalign.h",
    "stdarg.h",
    "cstdarg",
    "iso646.h",
    "ciso646",
    "version",
    "cctype",
    "cerrno",
    "cfenv",
    "chrono",
    "ctype.h",
    "deque",
    "errno.h",
    "exception",
    "fenv.h",
    "fstream",
    "iomanip",
    "list",
    "malloc.h",
    "map",
    "memory.h",
    "mutex",
    "queue",
    "random",
    "set",
    "stack",
    "stdexcept",
    "string_view",
    "sys/time.h",
    "thread",
    "typeinfo",
    "unistd.h",
    "unordered_map",
    "unordered_set",
    "vector",
    "alloca.h",
    "any",
    "charconv",
    "clocale",
    "codecvt",
    "condition_variable",
    "csetjmp",
    "csignal",
    "cwchar",
    "cwctype",
    "fcntl.h",
    "filesystem",
    "forward_list",
    "future",
    "locale",
    "locale.h",
    "pthread.h",
    "ranges",
    "regex",
    "sched.h",
    "setjmp.h",
    "shared_mutex",
    "signal.h",
    "source_location",
    "streambuf",
    "strings.h",
    "sys/mman.h",
    "sys/stat.h",
    "system_error",
    "typeindex",
    "valarray",
    "wchar.h",
    "wctype.h",
];

/// Headers that hold what `<string>` and `<iosfwd>` do.
const STREAMS: &[&str] = &["ios", "iostream", "istream", "ostream", "sstream"];

pub(crate) fn text(name: &str) -> Option<&'static str> {
    HEADERS.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

pub(super) fn exists(name: &str) -> bool {
    matches!(lookup(name), Lookup::Memory { .. })
}

/// The name by which a program includes the header at `path`. `None` for a path outside [`FOLDER`].
pub(super) fn name_of(path: &Path) -> Option<String> {
    let path = rtc_core::with_slashes(path.to_str()?.to_owned());
    Some(path.strip_prefix(FOLDER)?.trim_start_matches('/').to_owned())
}

pub(super) fn lookup(name: &str) -> Lookup {
    static FILES: LazyLock<HashMap<&str, Lookup>> = LazyLock::new(|| {
        let empty = EMPTY.iter().chain([&END_OF_SUPPLY]).map(|name| (*name, "\n"));
        let streams = STREAMS.iter().map(|name| (*name, "#include <string>\n"));
        let file = |((name, text), inode): ((_, &str), u64)| {
            (name, Lookup::Memory { bytes: text.as_bytes().into(), identity: (u64::MAX, inode) })
        };
        HEADERS.iter().copied().chain(empty).chain(streams).zip(1..).map(file).collect()
    });
    if let Some(text) = name.strip_prefix(supply::FOLDER).and_then(supply::text) {
        let inode = u64::from_le_bytes(digest_of(&name).as_chunks().0[0]);
        return Lookup::Memory { bytes: text.as_bytes().into(), identity: (u64::MAX - 1, inode) };
    }
    FILES.get(name).cloned().unwrap_or(Lookup::Missing)
}
