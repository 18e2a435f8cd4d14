//! Splits PTX into words, strings and single punctuation marks.

use crate::text;

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    rest: &'a [u8],
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// The length of the comment or string that `text` starts with.
fn comment_or_string(text: &[u8]) -> Option<usize> {
    let end = match text {
        [b'/', b'/', ..] => memchr::memchr(b'\n', text),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|at| at + 4),
        [b'"', rest @ ..] => memchr::memchr2(b'"', b'\n', rest).map(|at| at + 2),
        _ => return None,
    };
    Some(end.unwrap_or(text.len()))
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    pub(super) fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    /// Consumes the next token if it is `token`.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == Some(token) && self.next().is_some()
    }

    /// Skips to just after the brace that closes the one just read.
    pub(super) fn skip_block(&mut self) {
        let mut depth = 1usize;
        while depth > 0 {
            let Some(at) = self.rest.iter().position(|byte| matches!(byte, b'{' | b'}' | b'/' | b'"')) else {
                self.rest = &[];
                return;
            };
            self.rest = &self.rest[at..];
            depth = depth + usize::from(self.rest[0] == b'{') - usize::from(self.rest[0] == b'}');
            self.rest = &self.rest[comment_or_string(self.rest).unwrap_or(1)..];
        }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = &'a str;

    /// A directive keeps its dot and a number its fraction. A token that is not UTF-8 is given as `?`.
    fn next(&mut self) -> Option<&'a str> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let (&first, tail) = self.rest.split_first()?;
            let comment_or_string = comment_or_string(self.rest);
            let in_word = |byte: &&u8| is_word_byte(**byte) || first.is_ascii_digit() && **byte == b'.';
            let word = || {
                if first == b'.' || is_word_byte(first) {
                    1 + tail.iter().take_while(in_word).count()
                } else {
                    1
                }
            };
            let (token, rest) = self.rest.split_at(comment_or_string.unwrap_or_else(word));
            self.rest = rest;
            if first == b'"' || comment_or_string.is_none() {
                return Some(str::from_utf8(token).unwrap_or("?"));
            }
        }
    }
}

/// Decodes PTX and blanks what is not ASCII in its comments, which assemblers before 13.5 refuse.
pub(crate) fn ptx_text(bytes: &[u8]) -> Vec<u8> {
    let mut text = text::source(bytes);
    let mut at = if text.is_ascii() { text.len() } else { 0 };
    while at < text.len() {
        let length = comment_or_string(&text[at..]).unwrap_or(1);
        if text[at] == b'/' {
            text[at..at + length].iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
        }
        at += length;
    }
    text
}
