//! Expands the user's macros well enough to search the result. NVRTC has no way to give its own preprocessed text.
//!
//! A macro with several definitions gives all of them, one after another.

use std::{borrow::Cow, collections::HashSet, iter};

use super::macros::{Definition, Macros};
use crate::frontend::lexer::{self, Lines, Token};

/// How deeply uses of macros can be nested in each other's arguments. It bounds this module's recursion.
const DEEPEST: usize = 200;

/// The expansions have taken more steps than they were given, or are nested too deeply.
#[derive(Debug, PartialEq)]
pub(super) struct TooLarge;

pub(super) struct Expander<'m, 'a> {
    macros: &'m Macros<'a>,
    steps_left: usize,
    /// The name that each expansion so far has replaced.
    replaced: Vec<Piece<'a>>,
}

/// A token that may still be expanded.
#[derive(Clone)]
struct Piece<'a> {
    token: Cow<'a, [u8]>,
    /// The number of the expansion that put it here. That macro is not expanded again inside itself.
    source: Option<usize>,
    /// Whether it is part of a replacement, as the arguments in one are too.
    is_in_replacement: bool,
}

impl<'m, 'a> Expander<'m, 'a> {
    pub(super) fn new(macros: &'m Macros<'a>, steps: usize) -> Self {
        Self { macros, steps_left: steps, replaced: Vec::new() }
    }

    /// How many uses of macros it has expanded so far.
    pub(super) fn expansions(&self) -> usize {
        self.replaced.len()
    }

    /// A text's code without directives and comments, with a space after each token. Only the uses of macros that are
    /// `chosen`, or have such a one among their arguments, are expanded, each completely.
    pub(super) fn expand(&mut self, text: &'a [u8], chosen: &HashSet<Token>) -> Result<Vec<u8>, TooLarge> {
        let mut input = Input::new(text);
        let mut code = Vec::new();
        while let Some(next) = input.next() {
            let is_wanted = next.is_in_replacement || self.is_chosen(&next, &mut input, chosen)?;
            if !(is_wanted && self.replace(&next, &mut input, 0)?) {
                code.extend(next.token.iter().chain(b" "));
            }
        }
        Ok(code)
    }

    fn is_chosen(
        &mut self,
        name: &Piece,
        input: &mut Input<'a>,
        chosen: &HashSet<Token>,
    ) -> Result<bool, TooLarge> {
        if chosen.is_empty() || !self.macros.has(&name.token) {
            return Ok(false);
        }
        let call = self.take_call(input)?;
        let is_chosen = |piece: &Piece| chosen.contains(&*piece.token) && self.macros.has(&piece.token);
        let has_chosen = is_chosen(name) || call.iter().any(is_chosen);
        input.put_back(call);
        Ok(has_chosen)
    }

    /// If `name` is a macro here, takes its arguments from the input and puts its replacement there.
    fn replace(&mut self, name: &Piece<'a>, input: &mut Input<'a>, depth: usize) -> Result<bool, TooLarge> {
        let mut definitions: Vec<_> = self.macros.definitions(&name.token).collect();
        if definitions.is_empty() {
            return Ok(false);
        }
        let sources = iter::successors(name.source, |&number| self.replaced[number].source);
        let enclosing: Vec<_> = sources.map(|number| &self.replaced[number].token).collect();
        let is_recursive = enclosing.contains(&&name.token);
        self.spend(enclosing.len() + definitions.len())?;
        if is_recursive {
            return Ok(false);
        }
        let takes_call = definitions.iter().any(|definition| definition.parameters.is_some());
        let call = if takes_call { self.take_call(input)? } else { Vec::new() };
        definitions.retain(|definition| definition.parameters.is_none() || !call.is_empty());
        let source = self.replaced.len();
        self.replaced.push(name.clone());
        for definition in definitions.iter().rev() {
            input.put_back(self.substitute(definition, &call, source, depth)?);
        }
        Ok(!definitions.is_empty())
    }

    /// What replaces a macro's name and `call`, which is its arguments in their parentheses.
    fn substitute(
        &mut self,
        definition: &Definition<'a>,
        call: &[Piece<'a>],
        source: usize,
        depth: usize,
    ) -> Result<Vec<Piece<'a>>, TooLarge> {
        let Definition { parameters, is_variadic, body } = definition;
        let names = parameters.as_deref().unwrap_or_default();
        let arguments = arguments(call, if *is_variadic { names.len() } else { usize::MAX });
        let mut replacement: Vec<Piece> = Vec::new();
        // Where the pieces begin that a `##` would paste to.
        let mut left_side = 0;
        for (at, &token) in body.iter().enumerate().filter(|(_, token)| **token != b"#") {
            let follows_paste = matches!(body[..at], [.., b"#", b"#"]);
            let precedes_paste = matches!(body[at + 1..], [b"#", b"#", ..]);
            let is_quoted = !follows_paste && matches!(body[..at], [.., b"#"]);
            let number = names.iter().position(|name| *name == token);
            let mut pieces = match number.map(|number| arguments.get(number).copied().unwrap_or_default()) {
                None => vec![Piece { token: token.into(), source: Some(source), is_in_replacement: true }],
                Some(_) if is_quoted => Vec::new(),
                Some(argument) if follows_paste || precedes_paste => argument.to_vec(),
                Some(argument) => self.expand_argument(argument, depth + 1)?,
            };
            self.spend(1 + names.len() + pieces.iter().map(|piece| piece.token.len()).sum::<usize>())?;
            if !follows_paste {
                left_side = replacement.len();
            } else if !pieces.is_empty()
                // In `, ## __VA_ARGS__` nothing is pasted.
                && let Some(left) = replacement[left_side..].last_mut().filter(|left| *left.token != *b",")
            {
                left.token.to_mut().extend(&*pieces.remove(0).token);
                left.source = Some(source);
            }
            replacement.extend(pieces);
        }
        self.spend(call.len())?;
        if parameters.is_none() {
            replacement.extend_from_slice(call);
        }
        for piece in &mut replacement {
            piece.is_in_replacement = true;
        }
        Ok(replacement)
    }

    fn expand_argument(&mut self, argument: &[Piece<'a>], depth: usize) -> Result<Vec<Piece<'a>>, TooLarge> {
        if depth > DEEPEST {
            return Err(TooLarge);
        }
        let mut input = Input::new(b"");
        input.put_back(argument.to_vec());
        let mut expanded = Vec::new();
        while let Some(next) = input.next() {
            if !self.replace(&next, &mut input, depth)? {
                expanded.push(next);
            }
        }
        Ok(expanded)
    }

    /// Takes the parentheses that the input starts with, and all between them. It takes nothing if there are none, or if
    /// they are never closed, as when each branch of an `#if` opens them.
    fn take_call(&mut self, input: &mut Input<'a>) -> Result<Vec<Piece<'a>>, TooLarge> {
        let mut call = Vec::new();
        let mut depth = 0;
        while let Some(next) = input.next() {
            depth += call.push_mut(next).depth_change();
            if depth <= 0 {
                break;
            }
        }
        self.spend(call.len())?;
        if depth != 0 || call.len() < 2 {
            input.put_back(std::mem::take(&mut call));
        }
        Ok(call)
    }

    fn spend(&mut self, steps: usize) -> Result<(), TooLarge> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(TooLarge)?;
        Ok(())
    }
}

/// Divides what stands in parentheses at its own commas, into at most this many parts.
fn arguments<'c, 'a>(call: &'c [Piece<'a>], most: usize) -> Vec<&'c [Piece<'a>]> {
    let [_, inside @ .., _] = call else { return Vec::new() };
    let mut depth = 0;
    let separates = |next: &Piece| {
        depth += next.depth_change();
        depth == 0 && *next.token == *b","
    };
    inside.splitn(most, separates).collect()
}

impl Piece<'_> {
    fn depth_change(&self) -> isize {
        match &*self.token {
            b"(" => 1,
            b")" => -1,
            _ => 0,
        }
    }
}

/// The pieces that expansions have put back, and then the rest of a text without its directives.
struct Input<'a> {
    /// The next one is last.
    put_back: Vec<Piece<'a>>,
    line: std::vec::IntoIter<Token<'a>>,
    lines: Lines<'a>,
}

impl<'a> Input<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { put_back: Vec::new(), line: Vec::new().into_iter(), lines: Lines::new(text) }
    }

    fn next(&mut self) -> Option<Piece<'a>> {
        while self.put_back.is_empty() && self.line.len() == 0 {
            let line = self.lines.next_line()?;
            if lexer::directive(line).is_none() {
                self.line = Vec::from(line).into_iter();
            }
        }
        self.put_back.pop().or_else(|| {
            Some(Piece { token: self.line.next()?.into(), source: None, is_in_replacement: false })
        })
    }

    fn put_back(&mut self, pieces: Vec<Piece<'a>>) {
        self.put_back.extend(pieces.into_iter().rev());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `F` and `A` chosen.
    fn expand(text: &str) -> Result<String, TooLarge> {
        let macros = Macros::of(&[text.as_bytes()]);
        let code = Expander::new(&macros, 10_000).expand(text.as_bytes(), &[&b"F"[..], b"A"].into())?;
        Ok(String::from_utf8(code).unwrap().trim_end().to_owned())
    }

    #[test]
    fn arguments_are_expanded_substituted_and_pasted() {
        for (text, expected) in [
            ("#define F(x, y) y x\nF((a, b),\nF(c, d))", "d c ( a , b )"),
            ("#define A F\n#define F(x) [x]\nA(1) A", "[ 1 ] F"),
            ("#define EACH(X) X(a) X(b)\n#define F(x) x\nEACH(F)", "a b"),
            ("#define F(a, b) x a ## b\n#define AB 1\nF(A, B) F(, c)", "x 1 x c"),
            ("#define CAT(a, b) a##b\n#define F(a, b) CAT(a, b)\n#define B tan\nF(B, h)", "tanh"),
            ("#define G(a, b) b\n#define F(x) G(x)\n#define PAIR 1, 2\nF(PAIR)", "2"),
            ("#define G(a) [a]\n#define F(x) x(1)\nF(G)", "[ 1 ]"),
            ("#define F(a, ...) g(a, ## __VA_ARGS__)\nF(1, 2, 3)", "g ( 1 , 2 , 3 )"),
            ("#define F(rest...) rest\nF(1, 2)", "1 , 2"),
            ("#define A B\n#define B A + 1\nA /* A */", "A + 1"),
            ("#define F(x) #x\nf(F(sin))", "f ( )"),
        ] {
            assert_eq!(expand(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn every_definition_counts() {
        assert_eq!(expand("#if B\n#define F(x) x\n#else\n#define F g\n#endif\nF(1)").unwrap(), "g ( 1 ) 1");
    }

    #[test]
    fn other_macros_and_unclosed_calls_stay_as_they_are() {
        assert_eq!(
            expand("#define G(x) 1\n#define F(x) 2\n#define A 3\nG(a) F(b A").unwrap(),
            "G ( a ) F ( b 3"
        );
    }

    #[test]
    fn an_expansion_that_explodes_is_given_up() {
        let doubling = format!("#define F(x) x x\n{}a{}", "F(".repeat(40), ")".repeat(40));
        assert_eq!([expand(&doubling), expand("#define F(x) x(x)\nF(F)")], [Err(TooLarge), Err(TooLarge)]);
    }
}
