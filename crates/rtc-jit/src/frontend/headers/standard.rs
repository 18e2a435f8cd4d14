//! The standard headers that NVRTC lacks. They are in this executable, and the compiler sees them in a
//! folder that it searches after the user's and before the toolkit's.

use std::{collections::HashMap, path::Path, sync::LazyLock};

use rtc_core::hooks::Lookup;

use super::{Digest, digest_of};

/// No such folder exists on disk.
pub(crate) const FOLDER: &str = "/__rtc__/include";

macro_rules! headers {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../../headers/", $name)))),*]
    };
}

const HEADERS: &[(&str, &str)] = headers![
    "assert.h" "float.h" "inttypes.h" "limits.h" "math.h" "stddef.h" "stdint.h" "stdio.h" "stdlib.h" "string.h"
    "sys/types.h" "time.h"
    "cassert" "cfloat" "cinttypes" "climits" "cmath" "cstddef" "cstdint" "cstdio" "cstdlib" "cstring" "ctime"
    "algorithm" "array" "atomic" "bit" "bitset" "complex" "concepts" "functional" "iterator" "limits" "numbers" "numeric"
    "optional" "ratio" "span" "tuple" "type_traits" "utility" "variant"
    "iosfwd" "memory" "cub/cub.cuh"
    "rtc/host_functions.h" "rtc/host_runtime.h" "rtc/libcudacxx.h" "rtc/mixed_math.h" "rtc/thrust.h"
];

/// Headers that are empty here. NVRTC has the content of the first few built in. The rest serve the host,
/// and files that are shared with it include them without using them in device code.
const EMPTY: &[&str] = &[
    "new",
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
    "string",
    "string_view",
    "sys/time.h",
    "thread",
    "typeinfo",
    "unistd.h",
    "unordered_map",
    "unordered_set",
    "vector",
];

/// Headers that hold what `<iosfwd>` does.
const STREAMS: &[&str] = &["ios", "iostream", "istream", "ostream", "sstream"];

pub(crate) fn text(name: &str) -> Option<&'static str> {
    HEADERS.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// `None` for a path outside [`FOLDER`].
pub(super) fn lookup(path: &Path) -> Option<Lookup> {
    static FILES: LazyLock<HashMap<&str, Lookup>> = LazyLock::new(|| {
        let empty = EMPTY.iter().map(|name| (*name, "\n"));
        let streams = STREAMS.iter().map(|name| (*name, "#include <iosfwd>\n"));
        let file = |((name, text), inode): ((_, &str), u64)| {
            (name, Lookup::Memory { bytes: text.as_bytes().into(), identity: (u64::MAX, inode) })
        };
        HEADERS.iter().copied().chain(empty).chain(streams).zip(1..).map(file).collect()
    });
    let name = path.to_str()?.strip_prefix(FOLDER)?.trim_start_matches('/');
    Some(FILES.get(name).cloned().unwrap_or(Lookup::Missing))
}

pub(crate) fn digest() -> Digest {
    static DIGEST: LazyLock<Digest> = LazyLock::new(|| digest_of(&(HEADERS, EMPTY, STREAMS)));
    *DIGEST
}
