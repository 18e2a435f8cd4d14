//! Drops the variables of our headers, libcu++, CUB, Thrust and cooperative groups that nothing refers to.
//!
//! NVRTC makes a device variable of every constant that a template instantiates, such as
//! `numeric_limits<float>::digits`. A kernel on CUB's headers gets over a thousand, and the driver spends
//! 5 ms on them at each load. They are taken out of the PTX before NVRTC assembles it.

use std::collections::HashSet;

use rtc_core::{ArtifactKind, NvrtcOptions, Output, compilation_output::Contents, hooks::PTX_BANNER};

use crate::frontend::{headers::Snapshot, text::contains};

/// The PTX without them, or `None` if there are none.
pub(super) fn remove(ptx: &[u8], options: &NvrtcOptions, snapshot: &Snapshot) -> Option<Vec<u8>> {
    let shorter = without_unused(str::from_utf8(ptx).ok()?)?;
    // What looks like the program's PTX could be a string in the program.
    let banner_words = PTX_BANNER.trim_start_matches(['/', '\n', ' ']).as_bytes();
    let holds_ptx = snapshot.any_user_text(options, |text| contains(text, banner_words));
    (!holds_ptx).then(|| shorter.into_bytes())
}

/// Whether a name expression names a variable that was removed.
pub(super) fn was_named(output: &Contents) -> bool {
    let Ok(ptx) = output.artifact(ArtifactKind::Ptx) else { return false };
    let mut symbols = output.lowered_names.iter().map(|name| name.symbol.as_str());
    symbols.any(|symbol| is_toolkits(symbol) && !contains(ptx, symbol))
}

pub(super) fn without_unused(ptx: &str) -> Option<String> {
    let removable = |line| declared_symbol(line).filter(|symbol| is_toolkits(symbol));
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

/// Whether a symbol lies in one of the libraries' namespaces.
///
/// Users have namespaces called `cuda` too, so only the libraries' versioned inline namespaces count, as in
/// `cuda::std::__4` and `cub::CUB_300001_SM_900`, and `nv::target`.
fn is_toolkits(symbol: &str) -> bool {
    // rtc's own limits of a built-in type, whose code starts with a letter.
    if let Some(argument) = symbol.strip_prefix("_ZNSt14numeric_limitsI") {
        return argument.starts_with(|c: char| c.is_ascii_lowercase());
    }
    let Some(mut rest) = symbol.strip_prefix("_ZN") else { return false };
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
    match parts.next() {
        Some("cuda" | "cub" | "thrust" | "cooperative_groups") => parts.any(is_version),
        Some("__rtc") => true,
        Some("nv") => parts.next() == Some("target"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_toolkits_unused_variables_go() {
        let unused = ".global .align 1 .u8 _ZN4cuda3std3__417integral_constantIbLb0EE5valueE;\n\
            .global .align 1 .b8 _ZN18_INTERNAL_0_4_k_cu4cuda3std3__45__cpo7crbeginE[1];\n";
        let kept = ".global .align 4 .u32 _ZN4cuda5countE = 1;\n\
            .weak .global .align 4 .u32 _ZN4cuda3std3__46sharedE;\n\
            .global .align 4 .u32 _ZN3cub17CUB_300001_SM_9004readE;\n\
            .global .align 4 .u32 _ZN4cuda3std3__47pointeeE;\n\
            .global .align 8 .u64 mine = generic(_ZN4cuda3std3__47pointeeE);\n\
            \tld.global.u32 %r1, [_ZN3cub17CUB_300001_SM_9004readE+4];\n";
        assert_eq!(without_unused(&format!("{unused}{kept}")).unwrap(), kept);
        assert_eq!(without_unused(".global .align 4 .u32 mine;\n"), None);
    }
}
