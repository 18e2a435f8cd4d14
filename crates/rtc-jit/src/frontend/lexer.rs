//! Divides C++ into lines and tokens as the preprocessor does. It expands no macro and evaluates no condition.

use memchr::memmem;

use super::text::is_word_byte;

/// A part of the text: a word, a literal, a header's name in `<>` or a single mark.
pub(crate) type Token<'a> = &'a [u8];

/// A header's name as a directive spells it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct HeaderName {
    pub(crate) path: Vec<u8>,
    pub(crate) is_quoted: bool,
}

/// The logical lines of a text, each as its tokens. A word that is continued on the next line gives two.
pub(crate) struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text, offset: 0, tokens: Vec::new() }
    }

    /// Where the next line starts.
    pub(crate) fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn next_line(&mut self) -> Option<&[Token<'a>]> {
        if self.offset == self.text.len() {
            return None;
        }
        self.tokens.clear();
        while let rest @ [first, ..] = &self.text[self.offset..] {
            if *first == b'\n' {
                self.offset += 1;
                break;
            }
            if let Some(length) = blank_length(rest) {
                self.offset += length;
                continue;
            }
            let is_header = *first == b'<' && expects_header(&self.tokens);
            let length = if is_header { bracketed_length(rest) } else { token_length(rest) };
            self.tokens.push(&rest[..length]);
            self.offset += length;
        }
        Some(&self.tokens)
    }
}

/// The tokens after the `#` of a line that is a directive.
pub(crate) fn directive<'l, 'a>(line: &'l [Token<'a>]) -> Option<&'l [Token<'a>]> {
    match line {
        [b"#", rest @ ..] | [b"%", b":", rest @ ..] => Some(rest),
        _ => None,
    }
}

/// The directives of a text, each without its `#`.
pub(crate) fn directives(text: &[u8]) -> impl Iterator<Item = Vec<Token<'_>>> {
    let mut lines = Lines::new(text);
    std::iter::from_fn(move || {
        loop {
            if let Some(tokens) = directive(lines.next_line()?) {
                return Some(tokens.to_vec());
            }
        }
    })
}

/// Divides what follows the name in a `#define` into the parameters with their parentheses, if any, and the body.
pub(crate) fn split_definition<'l, 'a>(
    name: Token,
    rest: &'l [Token<'a>],
) -> (&'l [Token<'a>], &'l [Token<'a>]) {
    let has_parameters = matches!(rest, [open @ b"(", ..] if are_adjacent(name, open));
    let list_end = rest.iter().position(|token| *token == b")").filter(|_| has_parameters);
    rest.split_at(list_end.map_or(0, |end| end + 1))
}

/// The name that some tokens start with.
pub(crate) fn header_name(tokens: &[Token]) -> Option<HeaderName> {
    const LONGEST_PATH: usize = 4096;
    match tokens {
        [[b'"', path @ .., b'"'], ..] => Some(HeaderName { path: path.to_vec(), is_quoted: true }),
        [[b'<', path @ .., b'>'], ..] => Some(HeaderName { path: path.to_vec(), is_quoted: false }),
        // In a macro, the name consists of ordinary tokens.
        [b"<", inside @ ..] => {
            let end = inside.iter().take(LONGEST_PATH).position(|token| *token == b">")?;
            let mut path = Vec::new();
            for (before, token) in tokens.iter().zip(&inside[..end]) {
                path.extend((!are_adjacent(before, token)).then_some(b' '));
                path.extend(*token);
            }
            Some(HeaderName { path, is_quoted: false })
        }
        _ => None,
    }
}

/// Whether the name after these tokens is only asked about, and not expanded.
pub(crate) fn ends_with_defined(tokens: &[Token]) -> bool {
    matches!(tokens, [.., b"defined"] | [.., b"defined", b"("])
}

/// Whether nothing lies between two tokens of one text.
pub(crate) fn are_adjacent(first: Token, second: Token) -> bool {
    first.as_ptr_range().end == second.as_ptr()
}

/// The number of the line on which a token of `text` stands.
pub(crate) fn line_number(text: &[u8], token: Token) -> usize {
    let offset = token.as_ptr().addr() - text.as_ptr().addr();
    1 + memchr::memchr_iter(b'\n', &text[..offset]).count()
}

/// Whether a `<` after these tokens opens a header's name, in which `//` starts no comment.
fn expects_header(line: &[Token]) -> bool {
    matches!(
        directive(line),
        Some(
            [b"include" | b"include_next" | b"import"] | [.., b"__has_include" | b"__has_include_next", b"("]
        )
    )
}

/// A name that is not closed ends with its line.
fn bracketed_length(text: &[u8]) -> usize {
    match memchr::memchr2(b'>', b'\n', text) {
        Some(end) => end + usize::from(text[end] == b'>'),
        None => text.len(),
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
        [b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => 1,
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

    #[test]
    fn directives_are_found_outside_comments_and_literals() {
        let text = "/*\n#if A\n*/ # /**/ if B \\\n> 1'0 // C\nchar c = '\"', r[] = R\"x(\n#if D\n)x\";\n%:include <a//b>";
        let found: Vec<_> = directives(text.as_bytes()).map(|tokens| tokens.join(&b' ')).collect();
        assert_eq!(found, [&b"if B > 1'0"[..], b"include <a//b>"]);
    }

    #[test]
    fn a_name_in_a_macro_keeps_its_spaces() {
        let definition = directives(b"#define NAME <my  lib/a.h> rest").next().unwrap();
        assert_eq!(header_name(&definition[2..]).unwrap().path, b"my lib/a.h");
    }
}
