//! Advice for the common dead ends.

use std::collections::HashSet;

use super::{Diagnostic, Severity};
use crate::{Arch, Library, Version};

/// What NVRTC calls the file that it makes of the name expressions.
const NAME_MAP: &str = "__nv_name_map";

const HOST_CODE: &str = "this is host code, and run-time compilation takes device code only: mark it `__device__` if \
    kernels use it, or put it under `#ifndef __CUDACC_RTC__`";

/// Pairs of what a message contains, all of it, and the advice.
const ADVICE: &[(&[&str], &str)] = &[
    (&["wgmma"], "wgmma instructions need the target sm_90a, from CUDA 12.0"),
    (&["setmaxnreg", "not supported"], "setmaxnreg needs a target with a suffix, such as sm_90a"),
    (&["tcgen05", "not supported"], "tcgen05 instructions need a target such as sm_100a or sm_100f"),
    (
        &["parse expected type"],
        "if this is the opaque pointer type `ptr`, it needs compute_100 or later; older targets read LLVM 7's typed \
         pointers, such as `float*`",
    ),
    (
        &["Unsupported .version"],
        "this PTX is newer than its reader: assemble it with a newer toolkit, or produce it with an older one",
    ),
    (&["Unresolved extern function"], UNRESOLVED),
    (&["Undefined reference to"], UNRESOLVED),
    (&["unrecognized option -O"], "NVRTC optimises fully unless it is given -G: drop this option of nvcc"),
    (
        &["unrecognized option", "-expt-relaxed-constexpr"],
        "NVRTC lets kernels call constexpr functions already: drop this option of nvcc",
    ),
    (&["Unsupported intrinsic"], INTRINSIC),
    (&["unsupported operation"], INTRINSIC),
    (&["not allowed in JIT mode"], HOST_CODE),
    (&["calling a __host__ function"], HOST_CODE),
    (&["kernel launch from __device__ or __global__ functions"], HOST_CODE),
];

const INTRINSIC: &str =
    "libNVVM lacks most of LLVM's math intrinsics; call libdevice instead, such as `__nv_sinf`";

const UNRESOLVED: &str = "it is declared but defined nowhere: define it, or link the code that defines it. Code that \
    is to be linked is compiled as relocatable code (-dc) or LTO IR";

/// Gives each piece of advice once, on the first error that it concerns.
pub(super) fn attach(diagnostics: &mut Vec<Diagnostic>, extra: &[String]) {
    let mut given = HashSet::new();
    for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.severity == Severity::Error) {
        if diagnostic.file.as_deref().is_some_and(|file| file.ends_with(NAME_MAP)) {
            blame_name_expression(diagnostic);
        }
        for (needles, advice) in ADVICE {
            let says = |needle: &&str| {
                diagnostic.notes.iter().chain([&diagnostic.message]).any(|text| text.contains(needle))
            };
            if needles.iter().all(says) && given.insert(advice) {
                diagnostic.help.push((*advice).to_owned());
            }
        }
    }
    match diagnostics.iter_mut().find(|diagnostic| diagnostic.severity == Severity::Error) {
        Some(first) => first.help.extend_from_slice(extra),
        None => diagnostics.extend(extra.iter().map(|hint| Diagnostic::new(Severity::Note, hint))),
    }
}

/// Shows the expression alone, without the `#pragma` that NVRTC wrapped it in.
fn blame_name_expression(diagnostic: &mut Diagnostic) {
    const PRAGMA: &str = "#pragma nv_mangled_name ";
    (diagnostic.file, diagnostic.line) = (Some("<name expression>".to_owned()), Some(1));
    if let Some(expression) = diagnostic.excerpt.as_deref().and_then(|excerpt| excerpt.strip_prefix(PRAGMA)) {
        diagnostic.excerpt = Some(expression.to_owned());
        diagnostic.column = diagnostic.column.map(|column| column.saturating_sub(PRAGMA.len() as u32).max(1));
    }
}

/// Names the expressions that the log complains of, as the user spelled them.
pub(crate) fn for_name_expressions(log: &str, expressions: &[String]) -> Vec<String> {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let quoted = log
        .lines()
        .filter_map(|line| line.split_once("Input name expression was: \"")?.1.trim_end().strip_suffix('"'));
    let blamed: HashSet<_> = quoted.map(squeeze).collect();
    let advice = |expression| {
        format!(
            "the name expression `{expression}` does not name exactly one kernel or variable; write a variable as `&name`"
        )
    };
    expressions.iter().filter(|expression| blamed.contains(&squeeze(expression))).map(advice).collect()
}

/// `supported` is empty where the library cannot be asked.
pub(crate) fn unsupported_arch(arch: Arch, library: Library, version: Version, supported: &[u32]) -> String {
    let lacks = format!("{library} {version} does not support {arch}");
    let (Some(oldest), Some(newest)) = (supported.first(), supported.last()) else {
        return format!("{lacks}; use another architecture or another toolkit");
    };
    let list: Vec<_> = supported.iter().map(u32::to_string).collect();
    let remedy = if arch.number() < *oldest {
        "an older"
    } else if arch.number() > *newest || supported.contains(&arch.number()) {
        "a newer"
    } else {
        "another"
    };
    format!("{lacks}; it covers sm_{oldest} to sm_{newest} ({}). Use {remedy} toolkit", list.join(", "))
}

pub(crate) fn ir_version(metadata: &str) -> String {
    format!("`nvvmir.version` is missing or wrong; this libNVVM wants:\n{metadata}")
}
