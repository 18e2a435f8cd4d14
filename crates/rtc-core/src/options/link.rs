//! The options of nvJitLink.

use std::ffi::CString;

use serde::{Deserialize, Serialize};

use super::{
    FastCompile, Flag, JumpTableDensity, Math, Optimisation,
    flags::{Flags, Syntax, options, with_arch},
};
use crate::{Arch, Library, Result, Version};

/// Options for nvJitLink. A real architecture gives a cubin; a virtual one gives PTX and needs LTO IR.
///
/// Link-time optimisation is on whenever an input is LTO IR. From CUDA 12.5 `-no-cache` is always set, because without
/// it nvJitLink starts the GPU driver.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LinkOptions {
    arch: Arch,
    flags: Flags,
}

const SYNTAX: Syntax = Syntax {
    aliases: &[],
    repeatable: &["-kernels-used", "-variables-used", "-Xptxas", "-Xnvvm"],
    forwarding: &["-Xptxas", "-Xnvvm"],
};

with_arch!(LinkOptions, "-arch");

options! {
    LinkOptions, SYNTAX;
    /// Limits the registers of each thread.
    max_registers(u32) = "-maxrregcount";
    /// Logs the time of each step.
    time_phases = "-time";
    /// Logs each step.
    verbose = "-verbose";
    /// Optimises across the LTO IR inside fatbins, objects and archives too.
    lto = "-lto";
    /// Gives up optimisations to link faster.
    fast_compile(FastCompile) = "-Ofc" since (12, 5);
    /// Adds debug information.
    debug = "-g";
    /// Adds line numbers.
    line_info = "-lineinfo";
    /// Keeps the kernels whose symbols contain this text, and drops the others. It can be repeated.
    /// Every variable is kept unless [`keep_variable`](Self::keep_variable) says otherwise.
    keep_kernel(&str) = "-kernels-used";
    /// Keeps the variables whose symbols contain this text, and drops the others. It can be repeated.
    keep_variable(&str) = "-variables-used";
    /// Drops the variables that no device code uses.
    drop_unused_variables = "-optimize-unused-variables";
    /// Passes an option to the assembler. It can be repeated.
    ptxas_option(&str) = "-Xptxas";
    /// Uses the newest LLVM below `sm_100` too.
    latest_llvm = "-nvvm-latest" since (13, 5);
    /// Optimises on up to this many threads, or on all cores for 0.
    split_compile(u32) = "-split-compile" since (12, 3);
    /// Splits link-time optimisation further, which can cost run time.
    split_compile_extended(u32) = "-split-compile-extended" since (12, 3);
    /// Sets when a `switch` becomes a jump table.
    jump_table_density(JumpTableDensity) = "-jump-table-density" since (12, 3);
    /// Makes a cubin that can be linked again.
    relocatable = "-r" since (13, 0);
}

impl LinkOptions {
    /// Sets the optimisation level.
    pub fn optimisation(mut self, level: Optimisation) -> Self {
        self.flags.list.retain(|flag| !matches!(flag.name(), "-O0" | "-O3"));
        self.add(Flag::new(&format!("-O{level}"), None).since(12, 3))
    }

    /// Sets how floating-point arithmetic in LTO IR is compiled.
    pub fn math(self, math: Math) -> Self {
        math.switches()
            .into_iter()
            .fold(self, |options, (name, on)| options.add(Flag::with(name, u8::from(on))))
    }

    /// Adds stack canaries. It goes to the assembler, because nvJitLink refuses the option that its header lists.
    pub fn stack_protector(mut self, on: bool) -> Self {
        let flag = Flag::with("-Xptxas", "--device-stack-protector=true").since(12, 6);
        self.flags.list.retain(|other| *other != flag);
        if on { self.add(flag) } else { self }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.flags.get(name).is_some()
    }

    pub(crate) fn render(&self, version: Version) -> Result<Vec<CString>> {
        let implied = [
            ("-no-cache", version >= Version::new(12, 5)),
            ("-ptx", self.arch.is_virtual()),
            // Otherwise choosing kernels also removes `__constant__` variables that they read.
            ("-variables-used=*", self.has("-kernels-used") && !self.has("-variables-used")),
        ];
        let implied =
            implied.into_iter().filter(|&(name, on)| on && !self.has(name)).map(|(name, _)| name.to_owned());
        let leading: Vec<_> = [format!("-arch={}", self.arch)].into_iter().chain(implied).collect();
        self.flags.render(&leading, Library::NvJitLink, version, &SYNTAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cache_is_implied_only_where_it_is_accepted() {
        let render = |minor| LinkOptions::new(Arch::sm(80)).render(Version::new(12, minor)).unwrap();
        assert_eq!(render(4), [c"-arch=sm_80"]);
        assert_eq!(render(5), [c"-arch=sm_80", c"-no-cache"]);
    }
}
