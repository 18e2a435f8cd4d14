//! Rust identifiers for names that come from C++ and from file systems.

use std::collections::HashSet;

const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop",
    "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return", "self", "Self",
    "static", "struct", "super", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield", "_",
];

/// The identifiers of one Rust module.
#[derive(Default)]
pub(crate) struct Scope(HashSet<String>);

impl Scope {
    /// An identifier like `name` that is new in this scope. Each run of other characters becomes one `_`.
    pub(crate) fn identifier(&mut self, name: &str) -> String {
        let name = name.replace("<-", "<m").replace(" -", " m");
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let words = words
            .enumerate()
            .map(|(index, word)| if index == 0 { word } else { word.trim_start_matches('_') });
        let mut base = words.collect::<Vec<_>>().join("_");
        if base.is_empty() || base.starts_with(|c: char| c.is_ascii_digit()) {
            base.insert(0, '_');
        }
        if KEYWORDS.contains(&&*base) {
            base.push('_');
        }
        let numbered = (2..).map(|number| format!("{base}_{number}"));
        [base.clone()]
            .into_iter()
            .chain(numbered)
            .find(|candidate| self.0.insert(candidate.clone()))
            .unwrap_or(base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_becomes_a_distinct_identifier() {
        let mut scope = Scope::default();
        let names = ["ns::fill<float, -4>", "match", "self", "3d-blur", "a$b", "a.b", "é", "x(); } evil! {"];
        let expected = ["ns_fill_float_m4", "match_", "self_", "_3d_blur", "a_b", "a_b_2", "__", "x_evil"];
        assert_eq!(names.map(|name| scope.identifier(name)), expected);
        assert_eq!(scope.identifier("_norm<__half>"), "_norm_half");
    }
}
