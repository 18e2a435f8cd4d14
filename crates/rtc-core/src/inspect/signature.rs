//! Parameter types from a mangled name.

use super::{Kernel, ParamKind};
use crate::names;

/// Fills in the C++ types, and the kinds that they settle.
pub(super) fn learn_types(kernel: &mut Kernel) {
    let signature = names::demangle(&kernel.symbol).into_owned();
    // Of a pack such as `const T*...`, the demangler gives only the last element its `const` and `*`.
    let has_decorated_pack =
        signature.contains('<') && kernel.symbol.split("Dp").skip(1).any(|rest| !rest.starts_with('T'));
    if !has_decorated_pack {
        learn_types_from(kernel, &signature);
    }
}

pub(super) fn learn_types_from(kernel: &mut Kernel, signature: &str) {
    // A parameter pack or a type that did not demangle leaves the count wrong, and then nothing is certain.
    let Some(types) = parameter_types(signature).filter(|types| types.len() == kernel.params.len()) else {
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
    let mut types = Vec::new();
    let mut depth = 0u32;
    let mut end = text.len();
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
    let bare = unqualified(cpp_type);
    if bare.ends_with(['*', '&']) || bare.ends_with([')', ']']) && bare.contains("(*") {
        return Some(ParamKind::Pointer);
    }
    NumberType::of(bare).map(|number| match (number.is_float, number.size) {
        (true, 2) => ParamKind::Struct,
        (true, _) => ParamKind::Float,
        (false, _) => ParamKind::Integer,
    })
}

fn unqualified(cpp_type: &str) -> &str {
    [" restrict", " volatile", " const"]
        .iter()
        .fold(cpp_type.trim(), |rest, word| rest.strip_suffix(word).unwrap_or(rest))
}

/// A number type of CUDA C++, and its counterpart in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NumberType {
    /// As a demangled name spells it.
    pub cpp_name: &'static str,
    /// `f16` and `bf16` are those of the crate `half`.
    pub rust_name: &'static str,
    /// In bytes. `long` has the size that it has on this host.
    pub size: usize,
    /// Whether it is a floating-point type.
    pub is_float: bool,
}

impl NumberType {
    /// The number type that a demangled type such as `float const` names, if it names one.
    pub fn of(cpp_type: &str) -> Option<Self> {
        const TYPES: &[(&str, &str, usize)] = &[
            ("bool", "bool", 1),
            ("char", "i8", 1),
            ("signed char", "i8", 1),
            ("unsigned char", "u8", 1),
            ("short", "i16", 2),
            ("unsigned short", "u16", 2),
            ("int", "i32", 4),
            ("unsigned int", "u32", 4),
            if size_of::<std::ffi::c_long>() == 8 { ("long", "i64", 8) } else { ("long", "i32", 4) },
            if size_of::<std::ffi::c_long>() == 8 {
                ("unsigned long", "usize", 8)
            } else {
                ("unsigned long", "u32", 4)
            },
            ("long long", "i64", 8),
            // `size_t` is the first unsigned type of its size, and is `usize` on every system.
            ("unsigned long long", if size_of::<std::ffi::c_long>() == 8 { "u64" } else { "usize" }, 8),
            ("__half", "f16", 2),
            ("__nv_bfloat16", "bf16", 2),
            ("float", "f32", 4),
            ("double", "f64", 8),
        ];
        let &(cpp_name, rust_name, size) = TYPES.iter().find(|(name, ..)| *name == unqualified(cpp_type))?;
        Some(Self { cpp_name, rust_name, size, is_float: rust_name.contains('f') })
    }
}
