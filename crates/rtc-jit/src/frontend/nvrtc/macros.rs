//! The user's macros, and which words each can bring into the code. No condition is evaluated, so all definitions count.

use std::collections::{BTreeSet, HashMap, HashSet};

use memchr::memmem;

use crate::frontend::{
    lexer::{self, Token},
    text::is_word_byte,
};

pub(super) struct Macros<'a> {
    definitions: HashMap<Token<'a>, BTreeSet<Definition<'a>>>,
    /// For each token, the macros whose bodies hold it.
    holders: HashMap<Token<'a>, Vec<Token<'a>>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Definition<'a> {
    /// `None` for a macro that takes no parentheses.
    pub(super) parameters: Option<Vec<Token<'a>>>,
    /// Whether the last parameter takes all remaining arguments.
    pub(super) is_variadic: bool,
    pub(super) body: Vec<Token<'a>>,
}

impl<'a> Macros<'a> {
    pub(super) fn of(texts: &[&'a [u8]]) -> Self {
        let mut macros = Self { definitions: HashMap::new(), holders: HashMap::new() };
        // Much of the text is in files with no macros, which need not be divided into tokens.
        let defining = texts.iter().filter(|text| {
            memmem::find_iter(text, "define").any(|at| !text.get(at + 6).is_some_and(is_word_byte))
        });
        for directive in defining.flat_map(|text| lexer::directives(text)) {
            if let [b"define", name, ref rest @ ..] = directive[..] {
                let definition = Definition::new(name, rest);
                for token in &definition.body {
                    macros.holders.entry(token).or_default().push(name);
                }
                macros.definitions.entry(name).or_default().insert(definition);
            }
        }
        macros
    }

    pub(super) fn has(&self, name: &[u8]) -> bool {
        self.definitions.contains_key(name)
    }

    pub(super) fn definitions(&self, name: &[u8]) -> impl Iterator<Item = &Definition<'a>> + use<'_, 'a> {
        self.definitions.get(name).into_iter().flatten()
    }

    /// These words, the macros whose expansion can hold one, and the beginnings from which either can be pasted.
    pub(super) fn leading_to(&self, words: &[&'a str]) -> HashSet<Token<'a>> {
        // Shorter beginnings, such as `a` and `at`, stand in nearly every text.
        const SHORTEST_BEGINNING: usize = 3;
        let mut unvisited: Vec<_> = words.iter().map(|word| word.as_bytes()).collect();
        let mut found = HashSet::new();
        while let Some(word) = unvisited.pop() {
            if found.insert(word) {
                unvisited.extend(self.holders.get(word).into_iter().flatten());
                unvisited.extend((word.len() > SHORTEST_BEGINNING).then(|| &word[..word.len() - 1]));
            }
        }
        found
    }

    /// These words, and all that their definitions hold, directly or through further macros.
    pub(super) fn reachable_from(&self, mut unvisited: Vec<Token<'a>>) -> HashSet<Token<'a>> {
        let mut found = HashSet::new();
        while let Some(word) = unvisited.pop() {
            if found.insert(word) {
                unvisited.extend(self.definitions(word).flat_map(|definition| &definition.body));
            }
        }
        found
    }
}

impl<'a> Definition<'a> {
    /// `rest` is what follows the macro's name.
    fn new(name: Token, rest: &[Token<'a>]) -> Self {
        let (list, body) = lexer::split_definition(name, rest);
        let mut names: Vec<_> =
            list.iter().copied().filter(|token| !matches!(*token, b"(" | b"," | b"." | b")")).collect();
        if matches!(list, [.., b"(" | b",", b".", b".", b".", b")"]) {
            names.push(b"__VA_ARGS__");
        }
        Self {
            parameters: (!list.is_empty()).then_some(names),
            is_variadic: matches!(list, [.., b".", b")"]),
            body: body.to_vec(),
        }
    }
}
