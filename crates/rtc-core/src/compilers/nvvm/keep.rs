//! Keeps a module's kernels and variables through link-time optimisation, which drops all that `@llvm.used`
//! does not list. NVRTC and nvcc write that list, and other producers of IR do not.

use std::{collections::HashSet, fmt::Write};

use super::Nvvm;
use crate::inspect::{Module, Space};

/// IR that lists what `ptx` holds, of which `listing` is the summary. Linking it with the module resolves
/// the names, as long as the sizes agree.
pub(super) fn module(listing: &Module, ptx: &str, version_metadata: &str) -> String {
    // What is private to the module cannot be named from another, nor by the host.
    let public = ptx
        .lines()
        .filter(|line| [".visible ", ".weak ", ".common "].iter().any(|mark| line.starts_with(mark)));
    let declarations = public.filter_map(|line| line.split('=').next());
    let words: HashSet<_> = declarations.flat_map(|line| line.split([' ', '\t', '[', '(', ';'])).collect();
    let mut ir =
        format!("target datalayout = \"{}\"\ntarget triple = \"nvptx64-nvidia-cuda\"\n", Nvvm::DATA_LAYOUT);
    let mut kept = Vec::new();
    for kernel in listing.kernels.iter().filter(|kernel| words.contains(&*kernel.symbol)) {
        let _ = writeln!(ir, "declare void @\"{}\"()", kernel.symbol);
        kept.push(format!("i8* bitcast (void ()* @\"{}\" to i8*)", kernel.symbol));
    }
    for variable in listing.variables.iter().filter(|variable| words.contains(&*variable.symbol)) {
        let bytes = format!("[{} x i8]", variable.size);
        let space = if variable.space == Space::Constant { 4 } else { 1 };
        let _ = writeln!(ir, "@\"{}\" = external addrspace({space}) global {bytes}", variable.symbol);
        kept.push(format!("i8* addrspacecast ({bytes} addrspace({space})* @\"{}\" to i8*)", variable.symbol));
    }
    if !kept.is_empty() {
        let _ = writeln!(
            ir,
            "@llvm.used = appending global [{} x i8*] [{}], section \"llvm.metadata\"",
            kept.len(),
            kept.join(", ")
        );
    }
    ir + version_metadata
}
