//! Macros and name expressions that get their values after the pause.
//!
//! NVRTC takes both before it starts. So it is started with `-DTILE=__rtc_late_0` and with the name
//! expression `__rtc_name_0`, and the text after the pause defines those two. To `#ifdef`, `#undef` and
//! `#define`, `TILE` is a macro all along, as in a plain compile.
//!
//! Until it is defined, `__rtc_late_0` expands to a macro call that is never closed. A use that comes too
//! early, even one pasted together from other tokens, therefore gives an error that cannot be suppressed.

use std::{collections::BTreeSet, fmt::Write};

use memchr::memmem;
use rtc_core::{
    CudaProgram, NvrtcOptions,
    compilation_output::Contents,
    options::{Flag, FlagKind},
};
use serde::{Deserialize, Serialize};

/// Begins every name that the engine adds to a program.
const RESERVED: &str = "__rtc_";
const MOST_MACROS: usize = 64;

/// A `-D` option whose value the compiler learns late.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LateMacro {
    pub(super) name: String,
    pub(super) value: String,
}

impl LateMacro {
    /// The lines that give the macro with this number its value.
    pub(super) fn definition(&self, number: usize) -> String {
        format!("#undef __rtc_late_{number}\n#define __rtc_late_{number} {}\n", self.value)
    }
}

/// Whether a source or a log holds a name of ours.
pub(super) fn is_mentioned(text: &[u8]) -> bool {
    // The folder of the standard headers starts in the same way, and a log may name it.
    memmem::find_iter(text, RESERVED).any(|at| !text[at + RESERVED.len()..].starts_with(b"_/include/"))
}

/// Whether text means the same after `#define` as in an option, and stays on its line.
fn is_plain(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || " _+-*/%<>=!~&|^?:,.()[]{}".contains(c);
    !text.trim().is_empty()
        && text.chars().all(is_allowed)
        && ["//", "/*", "??", "%:", "__VA_"].iter().all(|mark| !text.contains(mark))
}

/// The macro that an option defines or cancels.
fn macro_name(flag: &Flag) -> Option<&str> {
    let value = flag.definition().or(flag.value_of(FlagKind::Undefine))?;
    value.split(['=', '(']).next().map(str::trim)
}

pub(super) fn macros(options: &NvrtcOptions) -> Vec<LateMacro> {
    let late = |flag: &Flag| {
        let (name, value) = flag.definition()?.split_once('=')?;
        // Names that begin with `_` are the compiler's, which may use them before it reads any file.
        let is_users = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_given_once = options.flags().iter().filter(|flag| macro_name(flag) == Some(name)).count() == 1;
        (is_users && is_given_once && is_plain(value))
            .then(|| LateMacro { name: name.to_owned(), value: value.to_owned() })
    };
    options.flags().iter().filter_map(late).take(MOST_MACROS).collect()
}

/// The options that the compiler is started with.
pub(super) fn start_options(options: &NvrtcOptions, late_macros: &[LateMacro]) -> NvrtcOptions {
    let is_late = |flag: &Flag| late_macros.iter().any(|late| macro_name(flag) == Some(&late.name));
    let mut options = options.clone().retain(|flag| !is_late(flag));
    if !late_macros.is_empty() {
        options = options.define("__rtc_too_early(x)", "");
    }
    // It opens more parentheses than the text after any use would close.
    let unclosed_call = format!("__rtc_too_early{}", "(".repeat(256));
    for (number, late) in late_macros.iter().enumerate() {
        let placeholder = format!("__rtc_late_{number}");
        options = options.define(&late.name, &placeholder).define(&placeholder, &unclosed_call);
    }
    options
}

/// Whether a log shows that a late macro did not behave like one that has its value from the start.
pub(super) fn was_noticed(log: &str, late_macros: &[LateMacro]) -> bool {
    // A plain compile would not warn of a `#define` that repeats the option's value, but here the macro holds a
    // placeholder.
    let was_redefined = |late: &LateMacro| log.contains(&format!("redefinition of macro \"{}\"", late.name));
    !late_macros.is_empty()
        && (log.contains("improperly terminated macro invocation") || late_macros.iter().any(was_redefined))
}

pub(super) fn can_name_later(program: &CudaProgram) -> bool {
    let expressions = program.name_expressions();
    let are_distinct = BTreeSet::from_iter(expressions).len() == expressions.len();
    are_distinct && expressions.iter().all(|expression| is_plain(expression))
}

/// The macro that stands for the name expression with this number.
fn name_placeholder(number: usize) -> String {
    format!("__rtc_name_{number:08}")
}

/// NVRTC instantiates name expressions in alphabetical order, so their placeholders are numbered in it.
fn sorted_names(program: &CudaProgram) -> Vec<&String> {
    let mut sorted = Vec::from_iter(program.name_expressions());
    sorted.sort();
    sorted
}

/// The program that the compiler is started with.
pub(super) fn start_program(program: &CudaProgram, has_late_names: bool, source: &[u8]) -> CudaProgram {
    if !has_late_names {
        return program.with_source(source);
    }
    let mut started = CudaProgram::new(program.name(), source);
    for (name, text) in program.headers() {
        started = started.header(name, text);
    }
    (0..program.name_expressions().len()).map(name_placeholder).fold(started, CudaProgram::name_expression)
}

/// The lines that give the name expressions their values.
pub(super) fn name_definitions(program: &CudaProgram) -> String {
    let mut lines = String::new();
    for (number, expression) in sorted_names(program).into_iter().enumerate() {
        let _ = writeln!(lines, "#define {} {expression}", name_placeholder(number));
    }
    lines
}

/// Lists the symbols of an output under the program's own expressions, in their order.
pub(super) fn restore_names(contents: &mut Contents, program: &CudaProgram) {
    let sorted = sorted_names(program);
    let by_placeholder = contents.lowered_names.clone();
    for (name, expression) in contents.lowered_names.iter_mut().zip(program.name_expressions()) {
        let number = sorted.partition_point(|earlier| *earlier < expression);
        name.expression.clone_from(expression);
        name.symbol.clone_from(&by_placeholder[number].symbol);
    }
}
