//! Parameter types from a mangled name.

use super::{Kernel, ParamKind};
use crate::names;

/// Fills in the C++ types, and the kinds that they settle.
pub(super) fn learn_types(kernel: &mut Kernel) {
    let signature = names::demangle(&kernel.symbol).into_owned();
    // A parameter pack or a type that did not demangle leaves the count wrong, and then nothing is certain.
    let Some(types) = parameter_types(&signature).filter(|types| types.len() == kernel.params.len()) else {
        return;
    };
    for (param, cpp_type) in kernel.params.iter_mut().zip(types) {
        param.kind = kind_of(cpp_type).unwrap_or(param.kind);
        param.cpp_type = Some(cpp_type.to_owned());
    }
}

/// Splits the last parenthesised list at its own commas.
fn parameter_types(signature: &str) -> Option<Vec<&str>> {
    let text = signature.strip_suffix(')')?;
    let (mut types, mut depth, mut end) = (Vec::new(), 0u32, text.len());
    for (at, c) in text.char_indices().rev() {
        match c {
            ',' | '(' if depth == 0 => {
                types.push(text[at + 1..end].trim());
                end = at;
                if c == '(' {
                    return Some(types.into_iter().rev().filter(|cpp_type| !cpp_type.is_empty()).collect());
                }
            }
            ')' | '>' | ']' => depth += 1,
            '(' | '<' | '[' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

fn kind_of(cpp_type: &str) -> Option<ParamKind> {
    const INTEGER_WORDS: [&str; 8] =
        ["bool", "char", "short", "int", "long", "signed", "unsigned", "__int128"];
    let bare = [" restrict", " volatile", " const"]
        .iter()
        .fold(cpp_type, |rest, word| rest.strip_suffix(word).unwrap_or(rest));
    if bare.ends_with(['*', '&']) || bare.ends_with([')', ']']) && bare.contains("(*") {
        Some(ParamKind::Pointer)
    } else if matches!(bare, "float" | "double") {
        Some(ParamKind::Float)
    } else {
        bare.split(' ').all(|word| INTEGER_WORDS.contains(&word)).then_some(ParamKind::Integer)
    }
}
