//! Finds the headers that a text can ask the preprocessor for, whether or not it gets that far.
//!
//! The preprocessor reports no `__has_include`, so every use of it must be understood here or called unknown. Libraries
//! wrap it in macros such as `_CCCL_HAS_INCLUDE`, and a name that ends so is read like the operator itself.

use crate::frontend::{
    lexer::{self, HeaderName, Lines, Token},
    text::{contains, is_word_byte},
};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Mention {
    Include(HeaderName),
    /// An include whose name comes from a macro.
    ComputedInclude,
    /// `__has_include` in a condition.
    Test(HeaderName),
    /// `__has_include` in a macro. A quoted name is looked for beside whichever file uses the macro.
    DeferredTest(HeaderName),
    /// `__has_include` of a name that cannot be told from the text.
    UnknownTest,
}

pub(super) fn of(text: &[u8]) -> Vec<Mention> {
    let mut found = Vec::new();
    for directive in lexer::directives(&with_lines_joined(text)) {
        match &directive[..] {
            [b"include" | b"include_next" | b"import", name @ ..] => {
                found.push(lexer::header_name(name).map_or(Mention::ComputedInclude, Mention::Include));
            }
            [b"if" | b"elif", condition @ ..] => {
                found.extend(
                    tests(condition).map(|after| argument(after).map_or(Mention::UnknownTest, Mention::Test)),
                );
            }
            [b"define", name, rest @ ..] => in_definition(name, rest, &mut found),
            _ => {}
        }
    }
    found
}

/// Whether a copy of a header would add nothing to it, as with the many equal stubs of Thrust. It declares and defines
/// nothing by itself, and what it includes does not depend on its place.
pub(super) fn is_stub(text: &[u8]) -> bool {
    let text = with_lines_joined(text);
    let mut lines = Lines::new(&text);
    while let Some(line) = lines.next_line() {
        let adds_nothing = match lexer::directive(line) {
            Some([b"include", name @ ..]) => lexer::header_name(name).is_some_and(|name| !name.is_quoted),
            Some([b"define" | b"undef" | b"include_next" | b"import", ..]) => false,
            Some(_) => true,
            None => line.is_empty(),
        };
        if !adds_nothing {
            return false;
        }
    }
    true
}

pub(super) fn has_pragma_once(text: &[u8]) -> bool {
    contains(text, "\"once\"")
        || lexer::directives(text).any(|directive| matches!(directive[..], [b"pragma", b"once"]))
}

/// `rest` is what follows the macro's name.
fn in_definition(macro_name: Token, rest: &[Token], found: &mut Vec<Mention>) {
    let (parameters, body) = lexer::split_definition(macro_name, rest);
    let is_parameter = |word: &[u8]| word == b"__VA_ARGS__" || parameters.contains(&word);
    for after in tests(body) {
        let passes_on = after.is_empty() || matches!(after, [b"(", word, b")", ..] if is_parameter(word));
        match argument(after) {
            // Between `<` and `>`, the macro's parameters are replaced.
            Some(name)
                if name.is_quoted || !name.path.split(|byte| !is_word_byte(byte)).any(is_parameter) =>
            {
                found.push(Mention::DeferredTest(name));
            }
            _ if is_test(macro_name) && passes_on => {}
            _ => found.push(Mention::UnknownTest),
        }
    }
}

fn is_test(word: Token) -> bool {
    ["has_include", "has_include_next", "has_include__", "has_include_next__"].iter().any(|ending| {
        word.len()
            .checked_sub(ending.len())
            .is_some_and(|start| word[start..].eq_ignore_ascii_case(ending.as_bytes()))
    })
}

/// What follows each use of the operator, except where `defined` only asks whether it exists.
fn tests<'l, 'a>(tokens: &'l [Token<'a>]) -> impl Iterator<Item = &'l [Token<'a>]> {
    let uses =
        (0..tokens.len()).filter(|&at| is_test(tokens[at]) && !lexer::ends_with_defined(&tokens[..at]));
    uses.map(|at| &tokens[at + 1..])
}

fn argument(tokens: &[Token]) -> Option<HeaderName> {
    let [b"(", inside @ ..] = tokens else { return None };
    lexer::header_name(inside)
}

/// GCC joins lines before it looks for tokens, and allows spaces after the backslash.
fn with_lines_joined(text: &[u8]) -> Vec<u8> {
    let decoded = rtc_core::decode_text(text);
    let mut joined = Vec::with_capacity(decoded.len());
    for line in decoded.split_inclusive(|&byte| byte == b'\n') {
        let line = line.trim_ascii_end();
        match line.strip_suffix(b"\\") {
            Some(continued) => joined.extend(continued),
            // After `\\` and an empty line, the space keeps the lexer from joining lines a second time.
            None => joined.extend(line.iter().chain(b" \n")),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(path: &str, is_quoted: bool) -> HeaderName {
        HeaderName { path: path.into(), is_quoted }
    }

    #[test]
    fn names_are_found_wherever_comments_and_line_breaks_lie() {
        let text = "\u{feff}/* a */ # include_next <a//b>\nchar c = '\"', s[] = \"/*\", r[] = R\"x(\n/*)x\";\n\
            #include NAME\n#define NAME \"c\"\n#define HAVE __has_include(\"d\")\n\
            #if 1 /*\n*/ && \\\r\n LIB_Has_Include /**/ ( \"e\")\n// #include <f>";
        let expected = [
            Mention::Include(name("a//b", false)),
            Mention::ComputedInclude,
            Mention::DeferredTest(name("d", true)),
            Mention::Test(name("e", true)),
        ];
        assert_eq!(of(text.as_bytes()), expected);
    }

    #[test]
    fn lines_are_joined_only_once() {
        assert_eq!(of(b"// a \\\\\n\n#include <b>"), [Mention::Include(name("b", false))]);
    }

    #[test]
    fn a_test_that_a_macro_hides_is_unknown() {
        for hidden in [
            "#if __has_include(NAME)",
            "#if ID(LIB_HAS_INCLUDE)(a.h)",
            "#define HAS(x) __has_include(x)",
            "#define HAS __has_include",
            "#define HAS(x) LIB_HAS_INCLUDE(x)",
            "#define LIB_HAS_INCLUDE __has_include(NAME)",
            "#define LIB_HAS_INCLUDE(x) __has_include(<folder/x>)",
        ] {
            assert_eq!(of(hidden.as_bytes()), [Mention::UnknownTest], "{hidden}");
        }
    }

    #[test]
    fn a_line_that_tests_for_no_file_mentions_nothing() {
        for harmless in [
            "#ifdef __has_include",
            "#define HAVE defined (__has_include) // __has_include",
            "#define LIB_HAS_INCLUDE __has_include",
            "#define LIB_HAS_INCLUDE(x) __has_include( x )",
            "#define FOLDERS CONFIG_HAS_INCLUDE_DIRS",
        ] {
            assert_eq!(of(harmless.as_bytes()), [], "{harmless}");
        }
    }
}
