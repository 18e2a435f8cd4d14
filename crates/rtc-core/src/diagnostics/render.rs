//! Shows diagnostics as rustc does, with the source line and a caret.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Snippet};

use super::{Diagnostic, Severity};
use crate::names::is_word_char;

/// Turns diagnostics into text in rustc's style.
#[derive(Clone, Debug)]
pub struct Renderer(annotate_snippets::Renderer);

impl Renderer {
    /// Renders without colour.
    pub fn plain() -> Self {
        Self(annotate_snippets::Renderer::plain())
    }

    /// Renders with ANSI colours.
    pub fn styled() -> Self {
        Self(annotate_snippets::Renderer::styled())
    }

    /// The text of all the diagnostics, each ending with a line break.
    pub fn render(&self, diagnostics: &[Diagnostic]) -> String {
        diagnostics.iter().map(|diagnostic| self.0.render(&[group(diagnostic)]) + "\n").collect()
    }
}

fn group(diagnostic: &Diagnostic) -> Group<'_> {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut title = level.primary_title(&diagnostic.message);
    if let Some(code) = &diagnostic.code {
        title = title.id(code);
    }
    let mut group = Group::with_title(title);
    match (&diagnostic.file, diagnostic.line, &diagnostic.excerpt) {
        (Some(file), Some(line), Some(excerpt)) if !excerpt.is_empty() => {
            let span = token_at(excerpt, diagnostic.column.unwrap_or(1));
            let snippet = Snippet::source(excerpt).path(file).line_start(line as usize);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
        }
        (Some(file), line, _) => {
            let mut origin = Origin::path(file);
            if let Some(line) = line {
                origin = origin.line(line as usize);
            }
            if let Some(column) = diagnostic.column {
                origin = origin.char_column(column as usize);
            }
            group = group.element(origin);
        }
        (None, ..) => {}
    }
    let notes = diagnostic.notes.iter().map(|note| Level::NOTE.message(note));
    group.elements(notes.chain(diagnostic.help.iter().map(|help| Level::HELP.message(help))))
}

/// The bytes of the word, or else of the character, at a column.
fn token_at(line: &str, column: u32) -> std::ops::Range<usize> {
    let Some((start, first)) = line.char_indices().nth(column.saturating_sub(1) as usize) else {
        return line.len()..line.len();
    };
    let word = line[start..].find(|c| !is_word_char(c)).unwrap_or(line.len() - start);
    start..start + word.max(first.len_utf8())
}
