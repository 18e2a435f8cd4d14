//! Drops the variables of libcu++, CUB, Thrust and cooperative groups that nothing refers to.
//!
//! NVRTC makes a device variable of every constant that a template instantiates, such as
//! `numeric_limits<float>::digits`. A kernel on CUB's headers gets over a thousand, and the driver spends
//! 5 ms on them at each load. They are taken out of the PTX before NVRTC assembles it.

use std::collections::HashSet;

use memchr::memmem;
use rtc_core::{CudaProgram, NvrtcOptions, hooks::PTX_BANNER};

use crate::frontend::headers::{Snapshot, mentions_word};

/// The PTX without them, or `None` if there are none.
pub(super) fn remove(
    ptx: &[u8],
    program: &CudaProgram,
    options: &NvrtcOptions,
    snapshot: &Snapshot,
) -> Option<Vec<u8>> {
    let shorter = without_unused(str::from_utf8(ptx).ok()?, program.name_expressions())?;
    // What looks like the program's PTX could be a string in the program.
    let banner_words = PTX_BANNER.trim_start_matches(['/', '\n', ' ']).as_bytes();
    let holds_ptx = snapshot.any_user_text(options, |text| memmem::find(text, banner_words).is_some());
    (!holds_ptx).then(|| shorter.into_bytes())
}

fn without_unused(ptx: &str, name_expressions: &[String]) -> Option<String> {
    let is_named =
        |name: &str| name_expressions.iter().any(|expression| mentions_word(expression.as_bytes(), name));
    let removable = |line| {
        declared_symbol(line).filter(|symbol| toolkit_name(symbol).is_some_and(|name| !is_named(name)))
    };
    let lines: Vec<_> = ptx.split_inclusive('\n').map(|line| (line, removable(line))).collect();
    if lines.iter().all(|(_, declared)| declared.is_none()) {
        return None;
    }
    let mut used = HashSet::new();
    for (line, declared) in &lines {
        used.extend(mangled_symbols(line).filter(|symbol| Some(symbol) != declared.as_ref()));
    }
    let kept = lines.iter().filter(|(_, declared)| declared.is_none_or(|symbol| used.contains(symbol)));
    Some(kept.map(|(line, _)| *line).collect())
}

/// The C++ symbols in a line of PTX.
fn mangled_symbols(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '$'));
    words.filter(|word| word.starts_with("_Z"))
}

/// The variable that a line defines, unless other modules can link to it.
fn declared_symbol(line: &str) -> Option<&str> {
    let is_definition = line.starts_with(".global ") && line.trim_end().ends_with(';');
    mangled_symbols(line.split('=').next().filter(|_| is_definition)?).next()
}

/// If a symbol lies in one of the libraries' namespaces, the name that it has there: that of the variable,
/// or of the template that the variable belongs to.
///
/// Users have namespaces called `cuda` too, so only the libraries' versioned inline namespaces count, as in
/// `cuda::std::__4` and `cub::CUB_300001_SM_900`, and `nv::target`.
fn toolkit_name(symbol: &str) -> Option<&str> {
    let mut rest = symbol.strip_prefix("_ZN")?;
    let mut parts = std::iter::from_fn(|| {
        let digits = rest.find(|c: char| !c.is_ascii_digit())?;
        let (part, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        rest = after;
        Some(part)
    })
    .skip_while(|part| part.starts_with("_INTERNAL_"));
    let is_version = |part: &str| {
        let mut numbers =
            ["__", "__v", "CUB_", "THRUST_", "_V_"].iter().filter_map(|start| part.strip_prefix(start));
        numbers.any(|number| number.starts_with(|c: char| c.is_ascii_digit()))
    };
    match parts.next()? {
        "cuda" | "cub" | "thrust" | "cooperative_groups" => parts.find(|part| is_version(part))?,
        "nv" => parts.next().filter(|part| *part == "target")?,
        _ => return None,
    };
    parts.last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_toolkits_unused_variables_go() {
        let unused = ".global .align 1 .u8 _ZN4cuda3std3__417integral_constantIbLb0EE5valueE;\n\
            .global .align 1 .b8 _ZN18_INTERNAL_0_4_k_cu4cuda3std3__45__cpo7crbeginE[1];\n";
        let kept = ".global .align 4 .u32 _ZN4cuda5countE = 1;\n\
            .global .align 4 .u32 _ZN4cuda3std3__45namedE;\n\
            .weak .global .align 4 .u32 _ZN4cuda3std3__46sharedE;\n\
            .global .align 4 .u32 _ZN3cub17CUB_300001_SM_9004readE;\n\
            .global .align 4 .u32 _ZN4cuda3std3__47pointeeE;\n\
            .global .align 8 .u64 mine = generic(_ZN4cuda3std3__47pointeeE);\n\
            \tld.global.u32 %r1, [_ZN3cub17CUB_300001_SM_9004readE+4];\n";
        let named = ["&cuda::std::named".to_owned()];
        assert_eq!(without_unused(&format!("{unused}{kept}"), &named).unwrap(), kept);
        assert_eq!(without_unused(".global .align 4 .u32 mine;\n", &[]), None);
    }
}
