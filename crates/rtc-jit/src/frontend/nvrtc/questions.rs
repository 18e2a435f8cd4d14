//! Finds a program's questions: the expressions of which a template only wants to know whether they are valid.
//!
//! Declaring a function can change such an answer without an error.

use std::collections::HashSet;

use memchr::memmem;

use super::{
    expansion::{Expander, TooLarge},
    macros::Macros,
};
use crate::frontend::text::{contains, words};

/// What can begin a question.
const KEYWORDS: [&str; 5] = ["decltype", "typeof", "sizeof", "noexcept", "requires"];
/// GCC's spellings, each of which holds one of those.
const OTHER_SPELLINGS: [&str; 3] = ["__decltype", "__typeof", "__typeof__"];
/// What can begin a template.
const TEMPLATE_WORDS: [&str; 2] = ["template", "auto"];
/// No question is longer, nor the head of its template. This keeps the search linear.
const LONGEST_QUESTION: usize = 4000;

/// Those of `functions` that stand in a question of the texts, directly or through the texts' macros. Where the macros
/// grow too much to tell, it is all of them.
pub(super) fn functions_asked_about<'f>(texts: &[&[u8]], functions: &[&'f str]) -> Vec<&'f str> {
    let has_any = |words: &[&str]| texts.iter().any(|text| words.iter().any(|word| contains(text, word)));
    if functions.is_empty() || !has_any(&KEYWORDS) || !has_any(&TEMPLATE_WORDS) {
        return Vec::new();
    }
    let macros = Macros::of(texts);
    let Ok(questions) = questions_near(functions, texts, &macros) else { return functions.to_vec() };
    let asked = macros.reachable_from(questions.iter().flat_map(|question| words(question)).collect());
    functions.iter().copied().filter(|function| asked.contains(function.as_bytes())).collect()
}

/// The questions of those texts that can name one of `functions`.
fn questions_near<'a>(
    functions: &[&'a str],
    texts: &[&'a [u8]],
    macros: &Macros<'a>,
) -> Result<Vec<Vec<u8>>, TooLarge> {
    let names = macros.leading_to(functions);
    // `#` stands for the macros that paste tokens.
    let shaping_macros =
        macros.leading_to(&[&KEYWORDS[..], &OTHER_SPELLINGS, &TEMPLATE_WORDS, &["#"]].concat());
    let size: usize = texts.iter().map(|text| text.len()).sum();
    let mut expander = Expander::new(macros, (2 << 20) + 4 * size);
    let mut found = Vec::new();
    for text in texts.iter().filter(|text| words(text).any(|word| names.contains(word))) {
        let expansions = expander.expansions();
        found.extend(questions(&expander.expand(text, &shaping_macros)?).into_iter().map(Vec::from));
        // The text is also read as it stands, because a definition may lie in a branch that is not taken.
        if expander.expansions() > expansions {
            found.extend(questions(&expander.expand(text, &HashSet::new())?).into_iter().map(Vec::from));
        }
    }
    Ok(found)
}

/// The questions in code that has no directives and no comments.
fn questions(code: &[u8]) -> Vec<&[u8]> {
    let mut questions = Vec::new();
    for keyword in KEYWORDS {
        let mut read_up_to = 0;
        for at in memmem::find_iter(code, keyword) {
            if at < read_up_to {
                continue;
            }
            let before = &code[at.saturating_sub(LONGEST_QUESTION)..at];
            let start = at + keyword.len();
            let after = &code[start..code.len().min(start + LONGEST_QUESTION)];
            let is_requirement = keyword == "requires" && expects_expression(before);
            let operand = operand(after.strip_prefix(b"__").unwrap_or(after), is_requirement);
            read_up_to = start + operand.len();
            let holds_call = operand.iter().filter(|&&byte| byte == b'(').count() > 1;
            if is_requirement || holds_call && is_in_template_head(before) {
                questions.push(operand);
            }
        }
    }
    questions
}

/// The parentheses that a text starts with, and with `has_body` the braces after them.
fn operand(text: &[u8], has_body: bool) -> &[u8] {
    let mut depth = 0usize;
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'(' | b'{' => depth += 1,
            b')' if depth == 1 && has_body => depth = 0,
            b')' | b'}' if depth == 1 => return &text[..=at],
            b')' | b'}' if depth > 1 => depth -= 1,
            _ if depth == 0 && !byte.is_ascii_whitespace() => return &text[..at],
            _ => {}
        }
    }
    text
}

/// Tells the `requires` that begins an expression from the one that follows a declaration.
fn expects_expression(before: &[u8]) -> bool {
    let before = before.trim_ascii_end();
    before.last().is_some_and(|last| b"(=&|!,{?:".contains(last))
        || before.ends_with(b"requires")
        || before.ends_with(b"return")
}

/// Whether a text ends after the start of a template or a generic lambda, and before its body.
fn is_in_template_head(before: &[u8]) -> bool {
    let statement = &before[memchr::memrchr(b';', before).unwrap_or(0)..];
    let parameters = &statement[memchr::memchr(b'(', statement).unwrap_or(statement.len())..];
    [(statement, "template"), (parameters, "auto")].into_iter().any(|(text, keyword)| {
        let head = memmem::rfind(text, keyword.as_bytes()).map(|at| &text[at..]);
        head.is_some_and(|head| {
            memchr::memchr_iter(b'{', head).count() == memchr::memchr_iter(b'}', head).count()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asks(text: &str) -> bool {
        let texts: Vec<_> = text.split("<next file>").map(str::as_bytes).collect();
        functions_asked_about(&texts, &["sin"]) == ["sin"]
    }

    #[test]
    fn a_template_asks_about_a_function() {
        for question in [
            "template <class T> auto f(T x) -> decltype(void(T{}), std::sin(x));",
            "template <class T> concept C = requires(T x) { cos(x); sin(x); };",
            "template <class T> char f(int (*)[sizeof(sin(T()))]);",
            "template <class T, bool = noexcept(sin(T()))> char f(T);",
            "template <class T> __typeof__(sin(T())) f(T);",
            "template <class T> /* one; two { */ auto f(T x) -> decltype(sin(x));",
            "template <class T> int f(T x) { int r; if constexpr (requires { sin(x); }) return 1; }",
            "auto f = [](auto x) -> decltype(sin(x)) { return 1; };",
        ] {
            assert!(asks(question), "{question}");
        }
    }

    #[test]
    fn a_question_is_seen_through_macros() {
        let has = "#define HAS(f) template <class T> auto has_##f(T x) -> decltype(f(x));\n<next file>";
        for question in [
            "#define RETURNS(x) \\\n -> decltype(x) { return x; }\ntemplate <class T> auto f(T x) RETURNS((sin)(x))",
            "#define A(x) decltype(x)\n#define B(x) A(x)\n<next file>template <class T> B(sin(T())) f(T);",
            "#define SINE sin\n#define OP SINE\n<next file>template <class T> decltype(OP(T())) f(T);",
            "#define GENERIC template <class T>\nGENERIC decltype(sin(T())) f(T);",
            "#if 0\n#define sin other\n#endif\ntemplate <class T> decltype(sin(T())) f(T);",
            "#define CAT(a, b) a##b\n#define OP_1 sin\n<next file>template <class T> decltype(CAT(OP_, 1)(T())) f(T);",
            "#if 0\n#define ID(x) sizeof(int)\n#endif\ntemplate <class T> decltype(ID(sin(T()))) f(T);",
            &format!("// #define GLOB *.h /*\n{has}HAS(sin)"),
            &format!("{has}#define EACH(X) X(cos) X(sin)\n<next file>EACH(HAS)"),
        ] {
            assert!(asks(question), "{question}");
        }
    }

    #[test]
    fn macros_that_shape_no_question_cannot_make_the_search_give_up() {
        let either = "#if A\n#define MAD(a) fma(a, x, 1)\n#else\n#define MAD(a) (a * x + 1)\n#endif\n";
        let horner = format!("{}sin(x){}", "MAD(".repeat(40), ")".repeat(40));
        assert!(!asks(&format!("{either}template <class T> T f(T x) {{ return sizeof(T) * {horner}; }}")));
    }

    #[test]
    fn a_plain_call_is_no_question() {
        for plain in [
            "template <class T> struct A; auto size = sizeof(sin(1));",
            "template <class T> auto f(T x) -> decltype(+x) { return sin(x); }",
            "template <class T> T f(T x) requires (sizeof(T) == 4) { return sin(x); }",
            "template <class T> void f(T x) { using R = decltype(sin(x)); }",
            "#define SAME(x) x\ntemplate <class T, class = decltype(T())> void f(T x = SAME(sin(1)));",
            "template <class T> requires C<T> T f(T x) { return sin(x); }",
            "#define OP(f) template <class T> auto op(T x) -> decltype(T(x)) { return f(x); }\nOP(sin)",
            "#define UNUSED(T) template <class T> decltype(sin(T())) f(T);",
        ] {
            assert!(!asks(plain), "{plain}");
        }
    }
}
