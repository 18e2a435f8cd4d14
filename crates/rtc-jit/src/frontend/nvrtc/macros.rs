//! Expands the user's macros well enough to search the result. NVRTC has no way to give its own preprocessed text.
//!
//! No condition is evaluated. A macro with several definitions gives all of them, one after another.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    iter,
};

use memchr::memmem;

use crate::frontend::lexer::{self, Lines, Token};

pub(super) struct Macros<'a>(HashMap<Token<'a>, BTreeSet<Definition<'a>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Definition<'a> {
    /// `None` for a macro that takes no parentheses.
    parameters: Option<Vec<Token<'a>>>,
    /// Whether the last parameter takes all remaining arguments.
    is_variadic: bool,
    body: Vec<Token<'a>>,
}

/// A token that may still be expanded.
#[derive(Clone)]
struct Unread<'a> {
    token: Cow<'a, [u8]>,
    /// The number of the expansion that put it here. That macro is not expanded again inside itself.
    source: Option<usize>,
}

impl<'a> Macros<'a> {
    /// Those that the texts define, but for the names that `is_kept` holds to be no macros.
    pub(super) fn of(texts: &[&'a [u8]], is_kept: impl Fn(Token) -> bool) -> Self {
        let mut macros = HashMap::<_, BTreeSet<_>>::new();
        for (name, definition) in texts.iter().flat_map(|text| definitions(text)) {
            if !is_kept(name) {
                macros.entry(name).or_default().insert(definition);
            }
        }
        Self(macros)
    }

    /// These words, and the macros whose expansion can hold one of them. Any macro that pastes tokens can.
    pub(super) fn leading_to(&self, words: impl Iterator<Item = Token<'a>>) -> HashSet<Token<'a>> {
        let mut holders = HashMap::<Token, Vec<Token>>::new();
        let mut unvisited: Vec<_> = words.collect();
        for (name, definitions) in &self.0 {
            for Definition { body, .. } in definitions {
                for token in body {
                    holders.entry(token).or_default().push(name);
                }
                unvisited.extend(body.windows(2).any(|pair| pair == [b"#", b"#"]).then_some(name));
            }
        }
        let mut found = HashSet::new();
        while let Some(word) = unvisited.pop() {
            found.insert(word);
            unvisited.extend(holders.remove(word).unwrap_or_default());
        }
        found
    }

    /// The tokens of a text's code, with a space after each. `None` if that takes more steps than are left, or a
    /// macro's arguments have no end.
    pub(super) fn expand(&self, text: &'a [u8], steps_left: &mut usize) -> Option<Vec<u8>> {
        let mut input = Input { lines: Lines::new(text), unread: VecDeque::new() };
        // The name that each expansion replaced.
        let mut uses: Vec<Unread> = Vec::new();
        let mut expanded = Vec::new();
        while let Some(next) = input.next() {
            let mut definitions: Vec<_> = self.0.get(&*next.token).into_iter().flatten().collect();
            if !definitions.is_empty() {
                let sources = iter::successors(next.source, |&index| uses[index].source);
                let enclosing: Vec<_> = sources.map(|index| &uses[index].token).collect();
                *steps_left = steps_left.checked_sub(enclosing.len() + definitions.len())?;
                let is_call = input.starts_with(b"(");
                let is_recursive = enclosing.contains(&&next.token);
                definitions
                    .retain(|definition| !is_recursive && (is_call || definition.parameters.is_none()));
            }
            if definitions.is_empty() {
                expanded.extend(next.token.iter().chain(b" "));
                continue;
            }
            let takes_call = definitions.iter().any(|definition| definition.parameters.is_some());
            let call = if takes_call { input.take_call()? } else { Vec::new() };
            for definition in definitions.into_iter().rev() {
                let replacement = definition.substitute(&call, uses.len(), steps_left)?;
                replacement.into_iter().rev().for_each(|token| input.unread.push_front(token));
            }
            uses.push(next);
        }
        Some(expanded)
    }
}

/// The definitions in a text. It is not read as a whole, so those in comments count too.
fn definitions(text: &[u8]) -> impl Iterator<Item = (Token<'_>, Definition<'_>)> {
    let mut read_up_to = 0;
    memmem::find_iter(text, "define").filter_map(move |at| {
        if at < read_up_to || !text[..at].trim_ascii_end().ends_with(b"#") {
            return None;
        }
        let mut lines = Lines::new(&text[at..]);
        let line = lines.next_line()?.to_vec();
        read_up_to = at + lines.offset();
        let [b"define", name, ref rest @ ..] = line[..] else { return None };
        let (list, body) = lexer::split_definition(name, rest);
        let is_variadic = matches!(list, [.., b".", b")"]);
        let mut names: Vec<_> =
            list.iter().copied().filter(|token| !matches!(*token, b"(" | b"," | b"." | b")")).collect();
        names
            .extend(matches!(list, [.., b"(" | b",", b".", b".", b".", b")"]).then_some(&b"__VA_ARGS__"[..]));
        let parameters = (!list.is_empty()).then_some(names);
        Some((name, Definition { parameters, is_variadic, body: body.to_vec() }))
    })
}

impl<'a> Definition<'a> {
    /// What replaces the macro's name and `call`, which is the arguments in their parentheses.
    fn substitute(
        &self,
        call: &[Unread<'a>],
        source: usize,
        steps_left: &mut usize,
    ) -> Option<Vec<Unread<'a>>> {
        let parameters = self.parameters.as_deref().unwrap_or_default();
        let arguments = arguments(call, if self.is_variadic { parameters.len() } else { usize::MAX });
        let mut replacement: Vec<Unread> = Vec::new();
        let mut is_left_side_empty = false;
        for (at, &token) in self.body.iter().enumerate().filter(|(_, token)| **token != b"#") {
            let own = [Unread { token: token.into(), source: Some(source) }];
            let mut tokens = match parameters.iter().position(|parameter| *parameter == token) {
                Some(number) => arguments.get(number).copied().unwrap_or_default(),
                None => &own,
            };
            let is_pasted = matches!(self.body[..at], [.., b"#", b"#"]);
            let is_quoted = !is_pasted && matches!(self.body[..at], [.., b"#"]);
            let is_empty = tokens.is_empty() && (!is_pasted || is_left_side_empty);
            // In `, ## __VA_ARGS__` nothing is pasted.
            if is_pasted
                && !is_left_side_empty
                && let Some(left) = replacement.last_mut().filter(|left| *left.token != *b",")
                && let Some(right) = tokens.split_off_first()
            {
                *steps_left = steps_left.checked_sub(left.token.len() + right.token.len())?;
                left.token.to_mut().extend(&*right.token);
            }
            *steps_left = steps_left.checked_sub(1 + parameters.len() + tokens.len())?;
            replacement.extend_from_slice(if is_quoted { &[] } else { tokens });
            is_left_side_empty = is_empty;
        }
        *steps_left = steps_left.checked_sub(call.len())?;
        if self.parameters.is_none() {
            replacement.extend_from_slice(call);
        }
        Some(replacement)
    }
}

/// Divides what stands in parentheses at its own commas, into at most this many parts.
fn arguments<'c, 'a>(call: &'c [Unread<'a>], most: usize) -> Vec<&'c [Unread<'a>]> {
    let [_, inside @ .., _] = call else { return Vec::new() };
    let mut depth = 0;
    let separates = |next: &Unread| {
        depth += next.depth_change();
        depth == 0 && *next.token == *b","
    };
    inside.splitn(most, separates).collect()
}

impl Unread<'_> {
    fn depth_change(&self) -> isize {
        match &*self.token {
            b"(" => 1,
            b")" => -1,
            _ => 0,
        }
    }
}

/// The tokens that expansions have put back, and then the rest of the text without its directives.
struct Input<'a> {
    unread: VecDeque<Unread<'a>>,
    lines: Lines<'a>,
}

impl<'a> Input<'a> {
    fn fill(&mut self) {
        while self.unread.is_empty()
            && let Some(line) = self.lines.next_line()
        {
            if lexer::directive(line).is_none() {
                self.unread.extend(line.iter().map(|&token| Unread { token: token.into(), source: None }));
            }
        }
    }

    fn next(&mut self) -> Option<Unread<'a>> {
        self.fill();
        self.unread.pop_front()
    }

    fn starts_with(&mut self, token: Token) -> bool {
        self.fill();
        self.unread.front().is_some_and(|next| *next.token == *token)
    }

    /// Takes the parentheses that it starts with, and all between them.
    fn take_call(&mut self) -> Option<Vec<Unread<'a>>> {
        let mut call = vec![self.next()?];
        let mut depth = 1;
        while depth > 0 {
            depth += call.push_mut(self.next()?).depth_change();
        }
        Some(call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Option<String> {
        let expanded = Macros::of(&[text.as_bytes()], |_| false).expand(text.as_bytes(), &mut 10_000)?;
        Some(String::from_utf8(expanded).unwrap().trim_end().to_owned())
    }

    #[test]
    fn macros_expand_as_in_the_preprocessor() {
        for (text, expected) in [
            ("#define F(x, y) y x\nF((a, b),\nF(c, d))", "d c ( a , b )"),
            ("#define A F\n#define F(x) [x]\nA(1) A", "[ 1 ] F"),
            ("#define EACH(X) X(a) X(b)\n#define ID(x) x\nEACH(ID)", "a b"),
            ("#define CAT(a, b) x a ## b\n#define AB 1\nCAT(A, B) CAT(, c)", "x 1 x c"),
            ("#define F(a, ...) g(a, ## __VA_ARGS__)\nF(1, 2, 3)", "g ( 1 , 2 , 3 )"),
            ("#define F(rest...) rest\nF(1, 2)", "1 , 2"),
            ("#define A B\n#define B A + 1\nA /* A */", "A + 1"),
            ("#define NAME(x) #x\nf(NAME(sin))", "f ( )"),
        ] {
            assert_eq!(expand(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn every_definition_counts() {
        assert_eq!(expand("#if A\n#define F(x) x\n#else\n#define F g\n#endif\nF(1)").unwrap(), "g ( 1 ) 1");
    }

    #[test]
    fn an_expansion_that_explodes_is_given_up() {
        let doubling = format!("#define D(x) x x\n{}a{}", "D(".repeat(40), ")".repeat(40));
        assert_eq!([expand(&doubling), expand("#define F(x) x(x)\nF(F)")], [None, None]);
    }
}
