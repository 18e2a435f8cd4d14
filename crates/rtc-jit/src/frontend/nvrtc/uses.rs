//! Finds the uses of a constant that depend on how it was supplied, or on whether it was.

use std::collections::HashSet;

use super::{conditions, macros::Macros};
use crate::frontend::{
    lexer::{self, Lines, Token},
    text::{is_word_byte, mentions_word},
};

/// The words on which the texts' `#if`s depend, directly or through the texts' macros.
pub(super) fn words_in_conditions<'a>(texts: &[&'a [u8]]) -> HashSet<Token<'a>> {
    let mut only_looked_up = Vec::new();
    let mut expanded = Vec::new();
    for condition in texts.iter().flat_map(|text| conditions::of(text)) {
        for at in 1..condition.len() {
            match condition[..at] {
                [.., b"defined"] | [.., b"defined", b"("] => only_looked_up.push(condition[at]),
                [b"if" | b"elif", ..] => expanded.push(condition[at]),
                _ => only_looked_up.push(condition[at]),
            }
        }
    }
    let mut words = Macros::of(texts).reachable_from(expanded);
    words.extend(only_looked_up);
    words
}

/// The macros that the texts `#define` or `#undef`.
pub(super) fn defined_or_undefined<'a>(texts: &[&'a [u8]]) -> HashSet<Token<'a>> {
    let directives = texts.iter().flat_map(|text| lexer::directives(text));
    let name = |directive: Vec<Token<'a>>| match directive[..] {
        [b"define" | b"undef", name, ..] => Some(name),
        _ => None,
    };
    directives.filter_map(name).collect()
}

/// Whether a text uses a constant in a way that tells a variable from a macro: it takes the address or the declared
/// type, qualifies the name, or declares it.
pub(super) fn tells_variable_from_macro(text: &[u8], name: &str) -> bool {
    if !mentions_word(text, name) {
        return false;
    }
    let mut lines = Lines::new(text);
    while let Some(line) = lines.next_line() {
        let code = match lexer::directive(line) {
            Some([b"define", _, body @ ..]) => body,
            Some(_) => continue,
            None => line,
        };
        if (0..code.len()).any(|at| code[at] == name.as_bytes() && precedes_only_variables(&code[..at])) {
            return true;
        }
    }
    false
}

fn precedes_only_variables(tokens: &[Token]) -> bool {
    let parentheses = tokens.iter().rev().take_while(|token| **token == b"(").count();
    match &tokens[..tokens.len() - parentheses] {
        [.., b"*", b")", b"&"] | [.., b"decltype"] => true,
        [.., b"+", b"+", b"&"] | [.., b"-", b"-", b"&"] => false,
        [.., before, b"&"] => !is_operand(before) && !matches!(*before, b")" | b"]" | b"&"),
        _ if parentheses > 0 => false,
        [.., b":", b":"] | [.., b"-", b">"] | [.., b"."] => true,
        [.., before] => is_operand(before),
        [] => false,
    }
}

/// Whether a token is a name or a literal, and no keyword that an expression can follow.
fn is_operand(token: Token) -> bool {
    let keywords: [Token; 7] = [b"return", b"case", b"else", b"sizeof", b"and", b"or", b"not"];
    (is_word_byte(&token[0]) || token[0] == b'\'') && !keywords.contains(&token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_can_depend_on_a_macro_through_another() {
        let depends = |condition: &str| {
            words_in_conditions(&[condition.as_bytes(), b"#define LIMIT (N - 1)"]).contains(&b"N"[..])
        };
        for dependent in ["#if LIMIT > 5", "#elif defined(A) && LIMIT", "#ifdef N", "#if defined(N)"] {
            assert!(depends(dependent), "{dependent}");
        }
        for independent in ["#if OTHER > 5", "#ifndef LIMIT", "#if defined LIMIT", "#if !defined(LIMIT)"] {
            assert!(!depends(independent), "{independent}");
        }
    }

    #[test]
    fn ordinary_expressions_cannot_tell_a_variable_from_a_macro() {
        let tells = |text: &str| tells_variable_from_macro(text.as_bytes(), "N");
        for telling in [
            "p = &N",
            "return *&(N)",
            "(int*)&N",
            "::N",
            "a.N",
            "a->N",
            "int N;",
            "decltype(N)",
            "#define P (&N)",
        ] {
            assert!(tells(telling), "{telling}");
        }
        for ordinary in [
            "x & N",
            "n++ & N",
            "(x) & (N)",
            "a && N",
            "f(N)",
            "return N",
            "a ? b : N",
            "#define M N",
            "#ifdef N",
        ] {
            assert!(!tells(ordinary), "{ordinary}");
        }
    }
}
