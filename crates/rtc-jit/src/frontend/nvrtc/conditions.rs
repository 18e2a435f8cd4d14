//! Warns of files that NVRTC and nvcc read differently: by a macro that they test, or by an attribute of GCC.

use std::{collections::BTreeSet, fmt::Write};

use rtc_core::{CudaProgram, NvrtcOptions, options::Flag, or_nvcc};

use super::{implicit_macros, layout};
use crate::{
    frontend::{
        headers::{IncludeRoots, Snapshot},
        lexer::{self, Token},
        text::{contains, mentions_word},
    },
    sys::HOST_COMPILER_MACROS,
};

/// The macros on which the two compilers differ, apart from the [implicit ones](implicit_macros).
fn differing_macros() -> impl Iterator<Item = &'static str> {
    let of_glibc = has_glibc().then_some(BYTE_ORDER);
    HOST_COMPILER_MACROS.iter().copied().chain(["__NVCC__", FAST_MATH]).chain(of_glibc)
}

const BYTE_ORDER: &str = "BYTE_ORDER";
const FAST_MATH: &str = "__USE_FAST_MATH__";

/// What nvcc includes in every file is known for this library alone.
fn has_glibc() -> bool {
    HOST_COMPILER_MACROS.contains(&"__GLIBC__")
}

fn is_differing(name: &str) -> bool {
    differing_macros().any(|known| known == name) || has_glibc() && implicit_macros::is_one(name.as_bytes())
}

/// How the compilers differ on such a macro. `None` if they agree in this program.
fn difference(name: &str, snapshot: &Snapshot, options: &NvrtcOptions) -> Option<String> {
    let only_after = |header| format!("nvcc always defines it, and NVRTC only after <{header}>");
    match name {
        FAST_MATH => Some("NVRTC defines it even without fast math, and nvcc does not".to_owned()),
        BYTE_ORDER => (!snapshot.has_read_standard("rtc/endian.h")).then(|| only_after("endian.h")),
        _ if implicit_macros::is_one(name.as_bytes()) => {
            implicit_macros::lacking_header(name.as_bytes(), snapshot, options).map(only_after)
        }
        _ => Some("nvcc defines it and NVRTC does not".to_owned()),
    }
}

/// The others begin with an underscore, so one pass over the text finds any.
fn names_differing_macro(text: &[u8]) -> bool {
    if contains(text, BYTE_ORDER) {
        return true;
    }
    let mut starts = memchr::memchr_iter(b'_', text)
        .filter(|&at| text.get(at + 1).is_some_and(|next| !next.is_ascii_lowercase()));
    starts.any(|at| differing_macros().any(|name| text[at..].starts_with(name.as_bytes())))
}

/// The tokens of each `#if` in a text, and of its relatives.
pub(super) fn of(text: &[u8]) -> impl Iterator<Item = Vec<Token<'_>>> {
    lexer::directives(text).filter(|directive| {
        matches!(directive[..], [b"if" | b"ifdef" | b"ifndef" | b"elif" | b"elifdef" | b"elifndef", ..])
    })
}

/// Whether it has the form `defined(__NVCC__) || defined(__CUDACC__)`, which holds under both compilers.
fn accepts_any_cuda(condition: &[Token]) -> bool {
    let has = |wanted: &str| condition.contains(&wanted.as_bytes());
    has("__CUDACC__") && !has("&") && !has("!")
}

/// Of the files that know nothing of NVRTC: one warning for each such macro, at its first test, and one for the first
/// such attribute of each file.
pub(super) fn warnings(
    program: &CudaProgram,
    options: &NvrtcOptions,
    snapshot: &Snapshot,
    roots: &IncludeRoots,
) -> String {
    let knows_nvrtc = |text: &[u8]| mentions_word(text, "__CUDACC_RTC__");
    let headers = snapshot.user_headers_by_root();
    // A library in an include folder is judged as a whole.
    let aware_roots: BTreeSet<_> = headers
        .iter()
        .filter(|header| knows_nvrtc(&header.text))
        .filter_map(|header| header.root.filter(|&root| root > 0))
        .collect();
    // Each file's name and text, and those lines of it that can matter.
    let abridged = snapshot.abridged_program();
    let mut files = vec![(program.name().to_owned(), program.source(), abridged.source())];
    files.extend(program.headers().map(|(name, text)| (name.to_owned(), text, text)));
    for header in headers.iter().filter(|header| header.root.is_none_or(|root| !aware_roots.contains(&root)))
    {
        let folder = header.root.map_or("", |root| roots.list[root].spelled.trim_end_matches('/'));
        let separator = if folder.is_empty() { "" } else { "/" };
        files.push((format!("{folder}{separator}{}", header.path), &header.text, &header.text));
    }

    let defines = options.flags().iter().filter_map(Flag::definition);
    let mut settled: BTreeSet<_> = defines.filter_map(|value| value.split('=').next()).collect();
    let mut log = String::new();
    for (file, text, abridged) in files {
        let has_attribute = layout::ignored_attribute(abridged).is_some();
        let names_macro = names_differing_macro(abridged) || implicit_macros::may_be_tested_in(abridged);
        if !has_attribute && !names_macro || knows_nvrtc(text) {
            continue;
        }
        if let Some(line) = layout::ignored_attribute(text) {
            let _ = writeln!(log, "{file}({line}): warning: {}\n", layout::WARNING);
        }
        for token in of(text).filter(|condition| !accepts_any_cuda(condition)).flatten() {
            let name = str::from_utf8(token).unwrap_or_default();
            if is_differing(name)
                && settled.insert(name)
                && let Some(difference) = difference(name, snapshot, options)
            {
                let _ = writeln!(
                    log,
                    "{file}({}): warning: this tests {name}; {difference}, so the code may differ from nvcc's. {}\n",
                    lexer::line_number(text, token),
                    or_nvcc!("Test __CUDACC_RTC__ too, or use")
                );
            }
        }
    }
    log
}
