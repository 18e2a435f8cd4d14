//! Just enough of a C++ lexer to see where the includes of a source end and where a macro is used.
//!
//! A mistake here costs time and nothing else, because every pause and every late macro is checked by the
//! compiler itself.

use std::collections::BTreeSet;

use memchr::memmem;

/// The end of a line after which a compile can pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct IncludeEnd {
    pub(super) offset: usize,
    /// Whether the include names its header in quotes or by a macro, as those of a project do.
    pub(super) is_projects: bool,
}

/// The ends of the includes. For one inside `#if`, that is the end of the outermost `#endif`.
pub(super) fn include_ends(source: &[u8]) -> Vec<IncludeEnd> {
    let mut ends = Vec::new();
    let mut depth = 0usize;
    let mut open_include = None;
    // What follows the last include is most of a generated source, and need not be read.
    let last_include = memmem::rfind(source, b"include").unwrap_or(0);
    let mut lines = Lines::new(source);
    while (lines.offset < last_include || open_include.is_some())
        && let Some(line) = lines.next()
    {
        match line[..] {
            [b"#", b"include", first, ..] => open_include = Some(open_include == Some(true) || first != b"<"),
            [b"#", b"if" | b"ifdef" | b"ifndef", ..] => depth += 1,
            [b"#", b"endif", ..] => depth = depth.saturating_sub(1),
            // After these, the number of a line is no longer its place in the source.
            [b"#", b"line" | [b'0'..=b'9', ..], ..] | [b"%", b":", ..] => break,
            _ => {}
        }
        if depth == 0
            && source[..lines.offset].ends_with(b"\n")
            && let Some(is_projects) = open_include.take()
        {
            ends.push(IncludeEnd { offset: lines.offset, is_projects });
        }
    }
    ends
}

/// Whether a source includes one of these headers in angle brackets, outside any `#if` and after another include.
pub(in crate::frontend::nvrtc) fn includes_later(source: &[u8], names: &[&str]) -> bool {
    let directives: Vec<_> = names.iter().map(|name| format!("\n#include <{name}>")).collect();
    let is_wanted = |end: &IncludeEnd| {
        let before = source[..end.offset].trim_ascii_end();
        directives.iter().any(|directive| before.ends_with(directive.as_bytes()))
    };
    directives.iter().any(|directive| memmem::find(source, directive.as_bytes()).is_some())
        && include_ends(source).iter().skip(1).any(is_wanted)
}

/// Finds the texts that would expand some macros.
pub(super) struct MacroUses {
    /// Each macro's name and number. A macro whose definition uses it is added, with the same number.
    names: BTreeSet<(Vec<u8>, usize)>,
}

impl MacroUses {
    pub(super) fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self { names: names.map(|name| name.as_bytes().to_vec()).zip(0..).collect() }
    }

    /// The numbers of the macros that `text` uses and no earlier text did.
    pub(super) fn first_used_in(&mut self, text: &[u8]) -> BTreeSet<usize> {
        let used = self.read(text);
        self.names.retain(|(_, number)| !used.contains(number));
        used
    }

    /// Learns the definitions in `text`, and gives the numbers of the macros that it uses.
    pub(super) fn read(&mut self, text: &[u8]) -> BTreeSet<usize> {
        let mut used = BTreeSet::new();
        if !self.names.iter().any(|(name, _)| holds_word(text, name)) {
            return used;
        }
        for line in Lines::new(text) {
            match &line[..] {
                [b"#", b"ifdef" | b"ifndef" | b"undef", ..] => {}
                [b"#", b"define", name, body @ ..] => {
                    let derived: Vec<_> =
                        self.numbers_in(body).map(|number| (name.to_vec(), number)).collect();
                    self.names.extend(derived);
                }
                tokens => used.extend(self.numbers_in(tokens)),
            }
        }
        used
    }

    fn numbers_in(&self, tokens: &[&[u8]]) -> impl Iterator<Item = usize> {
        let is_only_tested = |at: usize| matches!(tokens[..at], [.., b"defined"] | [.., b"defined", b"("]);
        let words = (0..tokens.len()).filter(move |&at| !is_only_tested(at)).map(|at| tokens[at]);
        words.flat_map(|word| {
            self.names.iter().filter(move |(name, _)| name == word).map(|(_, number)| *number)
        })
    }
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 128..)
}

fn holds_word(text: &[u8], word: &[u8]) -> bool {
    memmem::find_iter(text, word).any(|at| {
        !text[..at].last().is_some_and(is_word_byte) && !text.get(at + word.len()).is_some_and(is_word_byte)
    })
}

/// The logical lines of a text, each as its tokens: words, literals and single marks.
struct Lines<'a> {
    text: &'a [u8],
    /// Where the next line starts.
    offset: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { text, offset: 0 }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Vec<&'a [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut tokens = Vec::new();
        let start = self.offset;
        loop {
            let rest = &self.text[self.offset..];
            match rest {
                [] => return (self.offset > start).then_some(tokens),
                [b'\n', ..] => {
                    self.offset += 1;
                    return Some(tokens);
                }
                _ => {}
            }
            if let Some(length) = blank_length(rest) {
                self.offset += length;
            } else {
                let token = &rest[..token_length(rest)];
                self.offset += token.len();
                tokens.push(token);
            }
        }
    }
}

/// The length of the space, comment or line continuation that `text` starts with.
fn blank_length(text: &[u8]) -> Option<usize> {
    Some(match text {
        [b'\\', b'\n', ..] => 2,
        [b'\\', b'\r', b'\n', ..] => 3,
        [b'/', b'*', inside @ ..] => memmem::find(inside, b"*/").map_or(text.len(), |end| end + 4),
        [b'/', b'/', ..] => {
            let is_continued = |end: &usize| matches!(text[..*end], [.., b'\\'] | [.., b'\\', b'\r']);
            memchr::memchr_iter(b'\n', text).find(|end| !is_continued(end)).unwrap_or(text.len())
        }
        [byte, ..] if byte.is_ascii_whitespace() => 1,
        _ => return None,
    })
}

fn token_length(text: &[u8]) -> usize {
    match text[0] {
        quote @ (b'"' | b'\'') => quoted_length(text, quote),
        // A quote inside a number separates its digits.
        b'0'..=b'9' => {
            text.iter().take_while(|byte| is_word_byte(byte) || matches!(byte, b'.' | b'\'')).count()
        }
        _ => {
            let length = text.iter().take_while(|byte| is_word_byte(byte)).count();
            match text.split_at(length) {
                (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', inside @ ..]) => {
                    length + 1 + raw_length(inside)
                }
                _ => length.max(1),
            }
        }
    }
}

/// A literal that is not closed ends with its line, as in `#error don't`.
fn quoted_length(text: &[u8], quote: u8) -> usize {
    let mut at = 1;
    loop {
        match text[at..] {
            [] | [b'\n', ..] => return at,
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', _, ..] => at += 2,
            [byte, ..] if byte == quote => return at + 1,
            _ => at += 1,
        }
    }
}

/// The length of a raw string after its opening quote.
fn raw_length(text: &[u8]) -> usize {
    const LONGEST_DELIMITER: usize = 16;
    let Some(open) = text.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(') else { return 0 };
    let closer = [b")", &text[..open], b"\""].concat();
    memmem::find(text, &closer).map_or(text.len(), |at| at + closer.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each `@` marks where an include must be found to end.
    fn assert_ends(marked: &str) {
        let expected: Vec<_> =
            marked.match_indices('@').zip(0..).map(|((at, _), earlier)| at - earlier).collect();
        let found: Vec<_> =
            include_ends(marked.replace('@', "").as_bytes()).iter().map(|end| end.offset).collect();
        assert_eq!(found, expected, "{marked}");
    }

    #[test]
    fn includes_end_outside_comments_literals_and_conditionals() {
        assert_ends("typedef int i;\n#include <a>\n@int x = 1'0;\n # /**/ include \"b\" // c\r\n@int y;");
        assert_ends("#if A\n#include <a>\n#if B\n#endif\nint x;\n#endif\n@int y;");
        assert_ends(
            "/*\n#include <a>\n*/ // \\\n#include <b>\nauto s = R\"x(\n#include <c>\n)\")x\";\n#include \\\n<d>\n@",
        );
        assert_ends("#error don't\n#include <a>\n@#line 9\n#include <b>\n");
        assert_ends("#include <a>");
    }

    #[test]
    fn a_macro_is_used_where_it_would_expand() {
        let mut uses = MacroUses::of(["A", "B", "C"].into_iter());
        let mut used_in = |text: &str| Vec::from_iter(uses.first_used_in(text.as_bytes()));
        assert_eq!(
            used_in("// A\n#ifndef A\n#define A 1\n#endif\n#if defined(B) || defined C\n\"A\" AB\n"),
            [0; 0]
        );
        assert_eq!(used_in("#define TWICE (2 * B)\n#if C > 1\n"), [2]);
        assert_eq!(used_in("int x[TWICE + C];"), [1]);
    }
}
