//! Reads the log formats of NVIDIA's compilers and of the host's preprocessor. A line that starts no message belongs to the one before it.

use super::{Diagnostic, Severity};
use crate::names::{demangle, is_word_char};

pub(super) fn parse(log: &str) -> Vec<Diagnostic> {
    let mut diagnostics: Vec<Diagnostic> = Vec::new();
    let mut lines = log.lines().filter(|line| !is_filler(line.trim())).peekable();
    while let Some(line) = lines.next() {
        let caret = lines.peek().and_then(|next| next.strip_prefix("  ")).filter(|next| next.trim() == "^");
        if let (Some(excerpt), None, Some(last)) = (host_excerpt(line), caret, diagnostics.last_mut()) {
            last.excerpt.get_or_insert_with(|| excerpt.to_owned());
            continue;
        }
        let is_indented = line.starts_with([' ', '\t']);
        let started = if is_indented && !diagnostics.is_empty() { None } else { start(line) };
        match (started, diagnostics.last_mut(), caret, line.strip_prefix("  ")) {
            (Some(diagnostic), ..) => diagnostics.push(diagnostic),
            (None, Some(last), Some(caret), Some(excerpt)) if last.excerpt.is_none() => {
                last.column = caret.chars().position(|c| c == '^').map(|before| before as u32 + 1);
                last.excerpt = Some(excerpt.to_owned());
                lines.next();
            }
            (None, Some(last), ..) if !is_summary(line) => last.notes.push(demangle_all(line.trim())),
            _ => diagnostics.push(Diagnostic::new(Severity::Note, demangle_all(line.trim()))),
        }
    }
    diagnostics
}

/// Lines that tell a user nothing. nvJitLink's `ERROR 9: complete` only names the call that failed.
fn is_filler(line: &str) -> bool {
    line.is_empty()
        || line.starts_with("Remark: The warnings can be suppressed")
        || line == "compilation terminated."
        || line.contains("LTOIR Container created (")
        || line.starts_with("ERROR ") && line.ends_with(": complete")
}

fn is_summary(line: &str) -> bool {
    line.contains(" detected in the compilation of ")
}

fn start(line: &str) -> Option<Diagnostic> {
    let mut diagnostic =
        assembler(line).or_else(|| located(line)).or_else(|| of_host(line)).or_else(|| unlocated(line))?;
    diagnostic.message = demangle_all(diagnostic.message.trim());
    Some(diagnostic)
}

/// `error: text`, `warning #177-D: text` or `error   : text`.
fn labelled(text: &str) -> Option<Diagnostic> {
    let (label, message) = text.split_once(':')?;
    let (label, code) = label.split_once(" #").map_or((label, None), |(label, code)| (label, Some(code)));
    let severity = match label.trim().to_ascii_lowercase().as_str() {
        "error" | "fatal" | "fatal error" | "catastrophic error" | "internal error" | "link error"
        | "command-line error" | "llvm error" => Severity::Error,
        "warning" | "command-line warning" => Severity::Warning,
        "remark" | "info" | "note" => Severity::Note,
        _ => return None,
    };
    // libNVVM and nvJitLink wrap messages that have a label already.
    let inner = labelled_again(message);
    Some(Diagnostic { code: code.map(str::to_owned), ..Diagnostic::new(severity, inner) })
}

fn labelled_again(mut message: &str) -> &str {
    while let Some(rest) =
        ["error:", "Error:", ":"].iter().find_map(|label| message.trim_start().strip_prefix(label))
    {
        message = rest;
    }
    message
}

/// `ptxas k.ptx, line 9; error   : text` and `ptxas info    : text`.
fn assembler(line: &str) -> Option<Diagnostic> {
    let rest = ["ptxas ", "nvlink ", "nvcc "].iter().find_map(|program| line.strip_prefix(program))?;
    labelled(rest).or_else(|| {
        let (file, rest) = rest.split_once(", line ")?;
        let (number, rest) = rest.split_once("; ")?;
        let file = if file == "application ptx input" { "<generated PTX>" } else { file };
        Some(Diagnostic { file: Some(file.to_owned()), line: number.parse().ok(), ..labelled(rest)? })
    })
}

/// NVRTC's `k.cu(4): error: text` and libNVVM's `m.ll (4, 18): parse text`.
fn located(line: &str) -> Option<Diagnostic> {
    // A file's name may hold `): ` too, so each candidate is tried, but only so many that time stays linear.
    line.match_indices("): ").take(8).find_map(|(end, _)| {
        let (file, place) = line[..end].rsplit_once('(').filter(|(file, _)| !file.is_empty())?;
        let text = &line[end + 3..];
        let diagnostic = match place.split_once(", ") {
            None => Diagnostic { line: Some(place.parse().ok()?), ..labelled(text)? },
            Some((line, column)) => Diagnostic {
                line: Some(line.parse().ok()?),
                column: Some(column.parse::<u32>().ok()?.saturating_add(1)),
                ..labelled(text).unwrap_or_else(|| Diagnostic::new(Severity::Error, text))
            },
        };
        Some(Diagnostic { file: Some(file.trim_end().to_owned()), ..diagnostic })
    })
}

/// gcc's and clang's `k.cu:4:10: error: text`.
fn of_host(line: &str) -> Option<Diagnostic> {
    line.match_indices(": ").take(8).find_map(|(end, _)| {
        let (rest, last) = line[..end].rsplit_once(':')?;
        let last = last.parse().ok()?;
        let (file, number, column) = match rest.rsplit_once(':').map(|(file, number)| (file, number.parse()))
        {
            Some((file, Ok(number))) => (file, number, Some(last)),
            _ => (rest, last, None),
        };
        Some(Diagnostic {
            file: Some(file.to_owned()),
            line: Some(number),
            column,
            ..labelled(&line[end + 2..])?
        })
    })
}

/// The source in gcc's `    4 | int x;`, or nothing for the line of marks below it.
fn host_excerpt(line: &str) -> Option<&str> {
    let (margin, text) = line.strip_prefix(' ')?.split_once(" | ")?;
    let is_margin = margin.len() >= 4 && margin.trim_start().bytes().all(|byte| byte.is_ascii_digit());
    is_margin.then_some(if margin.trim().is_empty() { "" } else { text })
}

/// `error: text`, `m.ll: error: text`, nvJitLink's `ERROR …` and the bare sentences of LLVM's verifier.
fn unlocated(line: &str) -> Option<Diagnostic> {
    labelled(line)
        .or_else(|| {
            let (source, rest) = line.split_once(": ")?;
            let file = (!matches!(source, "nvrtc" | "libnvvm" | "libnvvm ")).then(|| source.to_owned());
            Some(Diagnostic { file, ..labelled(rest)? })
        })
        .or_else(|| line.strip_prefix("ERROR ").map(|text| Diagnostic::new(Severity::Error, text)))
        .or_else(|| {
            let is_error = line.ends_with('!') || line.contains(" incompatible with current version ");
            is_error.then(|| Diagnostic::new(Severity::Error, line))
        })
}

fn demangle_all(text: &str) -> String {
    if !text.contains("_Z") {
        return text.to_owned();
    }
    let pieces = text.split_inclusive(|c| !is_word_char(c));
    pieces
        .flat_map(|piece| {
            let (word, separator) = piece.split_at(piece.find(|c| !is_word_char(c)).unwrap_or(piece.len()));
            [demangle(word), separator.into()]
        })
        .collect()
}
