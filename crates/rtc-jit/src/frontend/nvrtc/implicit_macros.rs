//! The macros of <limits.h> and <math.h>, which nvcc defines in every file and NVRTC does not.
//!
//! rtc cannot define them where only an `#if` lacks them: that would change a program that NVRTC accepts.

use std::{collections::HashMap, sync::LazyLock};

use rtc_core::NvrtcOptions;

use super::macros::{Definition, Macros};
use crate::frontend::{
    headers::{Snapshot, standard, supply},
    lexer,
    text::{contains, words},
};

/// Each macro, with its header.
static HEADER_OF: LazyLock<HashMap<&[u8], &str>> = LazyLock::new(|| {
    let macros_of = |header| {
        supply::defined_in(standard::text(header).unwrap_or_default())
            .map(move |name| (name.as_bytes(), header))
    };
    ["limits.h", "math.h"].into_iter().flat_map(macros_of).collect()
});

/// A quick test, which spares most texts being divided into tokens.
pub(super) fn may_be_tested_in(text: &[u8]) -> bool {
    const LONGEST_CONDITION: usize = 1000;
    memchr::memchr_iter(b'#', text).any(|at| {
        let rest = text[at + 1..text.len().min(at + LONGEST_CONDITION)].trim_ascii_start();
        if !rest.starts_with(b"if") && !rest.starts_with(b"elif") {
            return false;
        }
        let end =
            memchr::memchr_iter(b'\n', rest).find(|&end| !rest[..end].trim_ascii_end().ends_with(b"\\"));
        words(&rest[..end.unwrap_or(rest.len())]).any(|word| HEADER_OF.contains_key(word))
    })
}

pub(super) fn is_one(name: &[u8]) -> bool {
    HEADER_OF.contains_key(name)
}

/// The header that would give a program the macro that nvcc gives it. `None` if the program has it from there, from
/// the toolkit, or from a definition of its own that may well be the same.
pub(super) fn lacking_header(
    name: &[u8],
    snapshot: &Snapshot,
    options: &NvrtcOptions,
) -> Option<&'static str> {
    let header = HEADER_OF.get(name).copied().filter(|header| !snapshot.has_read_standard(header))?;
    let of_toolkit = snapshot.toolkit_texts();
    let is_lacking = snapshot.with_user_texts(options, |texts| {
        let texts = texts.iter().copied().chain(of_toolkit.iter().map(|file| &*file.text));
        let naming: Vec<_> = texts.filter(|text| contains(text, name)).collect();
        let is_float_on_host = name.ends_with(b"f") || name == b"MAXFLOAT";
        let differs = |definition| is_float_literal(definition) && !is_float_on_host;
        let is_replaced =
            |text: &&[u8]| lexer::directives(text).any(|directive| directive[..] == [b"undef", name]);
        Macros::of(&naming).definitions(name).all(differs) && !naming.iter().any(is_replaced)
    });
    is_lacking.then_some(header)
}

/// As in `#define M_PI 3.14159265f` or `#define INFINITY 1e30f`. The host's are a `double`, and infinite.
fn is_float_literal(definition: &Definition) -> bool {
    let body = definition.body.concat();
    let number = str::from_utf8(&body).unwrap_or_default().trim_matches(['(', ')']);
    number.strip_suffix(['f', 'F']).is_some_and(|digits| digits.parse::<f64>().is_ok())
}
