//! The compilers' logs as data, and their rendering in rustc's style.

pub(crate) mod hints;
mod parse;
#[cfg(feature = "text")]
mod render;

use std::fmt;

#[cfg(feature = "text")]
pub use render::Renderer;
use serde::{Deserialize, Serialize};

/// Anything that carries a compiler's log: every output and every compile error.
pub trait Log {
    /// The log as the compiler wrote it.
    fn log(&self) -> &str;

    /// Advice that the log alone does not give.
    fn hints(&self) -> &[String] {
        &[]
    }

    /// The log as messages, with advice attached. Every line of it that is not blank is in one of them.
    fn diagnostics(&self) -> Vec<Diagnostic> {
        with_advice(self, None)
    }
}

/// The messages of a log that `author` wrote, if that is known.
pub(crate) fn with_advice(log: &(impl Log + ?Sized), author: Option<crate::Library>) -> Vec<Diagnostic> {
    let mut diagnostics = parse::parse(log.log());
    hints::attach(&mut diagnostics, log.hints(), author);
    diagnostics
}

/// A log from elsewhere.
impl Log for str {
    fn log(&self) -> &str {
        self
    }
}

/// How serious a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A remark, a statistic or a summary.
    Note,
    /// The code was compiled, but may be wrong.
    Warning,
    /// The code was rejected.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One message of a compiler.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How serious it is.
    pub severity: Severity,
    /// The file or program that it is about.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column in characters, from 1.
    pub column: Option<u32>,
    /// The compiler's number for it, such as `177-D`.
    pub code: Option<String>,
    /// What is wrong, with symbols demangled.
    pub message: String,
    /// The source line, where the compiler quoted it.
    pub excerpt: Option<String>,
    /// The lines that the compiler added: candidates, instantiations, context.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Vec<String>,
}

impl Diagnostic {
    /// A message with no place.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        let notes = Vec::new();
        let help = Vec::new();
        Self {
            severity,
            file: None,
            line: None,
            column: None,
            code: None,
            message,
            excerpt: None,
            notes,
            help,
        }
    }

    /// The name that the error finds missing from `std`, if that is its cause.
    pub fn missing_from_std(&self) -> Option<&str> {
        if let Some(rest) = self.message.strip_prefix("namespace \"std\" has no ") {
            return rest.split('"').nth(1);
        }
        // Where a declaration begins with an unknown template, the compiler takes that for the declared name.
        let (_, rest) = self.split_excerpt().filter(|_| self.message == "qualified name is not allowed")?;
        let (name, _) = rest.trim_start_matches("::").strip_prefix("std::")?.split_once('<')?;
        Some(name.trim_end()).filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    }

    /// The source line before the column, and from it on.
    fn split_excerpt(&self) -> Option<(&str, &str)> {
        let line = self.excerpt.as_deref()?;
        let at = line.char_indices().nth((self.column? as usize).saturating_sub(1));
        Some(line.split_at(at.map_or(line.len(), |(at, _)| at)))
    }
}

/// What the assembler calls PTX that it got from memory.
pub(crate) const PTX_INPUT: &str = "ptxas application ptx input,";

/// Puts the program's name in the assembler's messages.
pub(crate) fn name_ptx_input(log: &str, name: &str) -> String {
    log.replace(PTX_INPUT, &format!("ptxas {},", name.replace('\n', " ")))
}

pub(crate) fn has_errors(log: &str) -> bool {
    parse::parse(log).iter().any(|diagnostic| diagnostic.severity == Severity::Error)
}
