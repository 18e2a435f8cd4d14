use std::collections::BTreeSet;

use rtc_core::{CudaProgram, NvrtcOptions, options::Flag};

use super::prefix::Prefix;
use crate::sources::mentions_word;

/// NVRTC's warning that it makes no further precompiled header after a `#line`.
const LINE_DIRECTIVE_WARNING: u32 = 20283;

/// A late macro's value within the prefix. A header can reach the macro unseen, by pasting tokens. Expanding
/// this is then an error even where the result would be stringified or dropped.
const UNCLOSED_CALL: &str = "__rtc_late((((((((((((((((((((((((((((((((";
/// Each is searched for in every header.
const MOST_LATE: usize = 128;

/// The name and value of an object-like macro from `-D`.
pub(super) fn definition(flag: &Flag) -> Option<(&str, &str)> {
    let text = flag.value().filter(|_| flag.name() == "--define-macro")?;
    Some(text.split_once('=').unwrap_or((text, "1")))
}

/// A task rewritten so that its prefix can be precompiled.
pub(super) struct Plan {
    pub(super) program: CudaProgram,
    pub(super) options: NvrtcOptions,
    /// The macros that were moved from the options to after the prefix.
    pub(super) late: Vec<String>,
    pub(super) prefix_lines: u32,
}

impl Plan {
    pub(super) fn new(
        program: &CudaProgram,
        options: &NvrtcOptions,
        early: &BTreeSet<String>,
        prefix_only: bool,
    ) -> Self {
        let prefix = Prefix::of(program.source());
        let (head, body) = program.source().split_at(prefix.length);
        let can_be_late = |(name, value): &(&str, &str)| {
            let names_it = |text: &[u8]| mentions_word(text, name);
            let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && !value.contains(['\\', '\n', '\r'])
                && !value.contains("/*");
            // NVRTC's own header tests some macros, and cannot be searched.
            let is_nvidias = ["CUDA", "NV", "NDEBUG"].iter().any(|start| name.starts_with(start));
            let mentions = options
                .flags()
                .iter()
                .filter_map(Flag::value)
                .filter(|text| names_it(text.as_bytes()))
                .count();
            is_plain
                && !is_nvidias
                && mentions == 1
                && !early.contains(*name)
                && !names_it(&prefix.directives)
                && !program.headers().any(|(_, text)| names_it(text))
        };
        let late: Vec<_> =
            options.flags().iter().filter_map(definition).rev().take(MOST_LATE).filter(can_be_late).collect();

        let mut options =
            options.clone().retain(|flag| definition(flag).is_none_or(|found| !late.contains(&found)));
        if !late.is_empty() {
            options = options.define("__rtc_late(x)", "");
        }
        let mut source = [head, b"#pragma nv_hdrstop\n"].concat();
        for (name, value) in &late {
            options = options.define(name, UNCLOSED_CALL);
            source.extend_from_slice(format!("#undef {name}\n#define {name} {value}\n").as_bytes());
        }
        let prefix_lines = memchr::memchr_iter(b'\n', head).count() as u32;
        source.extend_from_slice(format!("#line {}\n", prefix_lines + 1).as_bytes());
        let program = match prefix_only {
            true => program.headers().fold(
                CudaProgram::new(program.name(), [&source, &b";"[..]].concat()),
                |new, (name, text)| new.header(name, text),
            ),
            false => program.with_source([&source, body].concat()),
        };
        let options = options.pch_messages(false).suppress_diagnostic(LINE_DIRECTIVE_WARNING);
        Self {
            program,
            options,
            late: late.into_iter().map(|(name, _)| name.to_owned()).collect(),
            prefix_lines,
        }
    }
}
