//! The options of the PTX assembler.

use std::ffi::CString;

use serde::{Deserialize, Serialize};

use super::{
    AssemblerLevel, FastCompile, Flag, LoadCache, StoreCache,
    flags::{Flags, Syntax, options, with_arch},
};
use crate::{Arch, Error, Library, Result, Version};

/// Options for assembling PTX. The architecture must be real.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PtxOptions {
    arch: Arch,
    flags: Flags,
}

const SYNTAX: Syntax = Syntax {
    aliases: &[
        ("-arch", "--gpu-name"),
        ("-c", "--compile-only"),
        ("-e", "--entry"),
        ("-g", "--device-debug"),
        ("-lineinfo", "--generate-line-info"),
        ("-O", "--opt-level"),
        ("-v", "--verbose"),
        ("-split-compile", "--split-compile"),
    ],
    repeatable: &["--entry"],
    forwarding: &[],
};

with_arch!(PtxOptions, "--gpu-name");

options! {
    PtxOptions, SYNTAX;
    /// Makes a cubin that can be linked with other device code.
    relocatable = "--compile-only";
    /// Assembles a whole program that may still call the device runtime.
    extensible_whole_program = "--extensible-whole-program";
    /// Assembles only the kernel with this symbol. It can be repeated.
    entry(&str) = "--entry";
    /// Adds debug information.
    debug = "--device-debug";
    /// Adds line numbers.
    line_info = "--generate-line-info";
    /// Leaves the debug sections out.
    suppress_debug_info = "--suppress-debug-info";
    /// Sets the optimisation level.
    optimisation(AssemblerLevel) = "--opt-level";
    /// Gives up optimisations to assemble faster.
    fast_compile(FastCompile) = "--Ofast-compile" since (12, 5);
    /// Allows the optimisations that take much time or memory.
    expensive_optimisations(bool) = "--allow-expensive-optimizations";
    /// Contracts a multiplication and an addition into one instruction.
    fused_multiply_add(bool) = "--fmad";
    /// Limits the registers of each thread.
    max_registers(u32) = "--maxrregcount";
    /// Limits the registers of device functions in relocatable code.
    max_function_registers(u32) = "--device-function-maxrregcount";
    /// Trades registers for speed, from 0 to 10.
    register_usage_level(u32) = "--register-usage-level";
    /// Promises at most this many threads in a block.
    max_threads(u32) = "--maxntid" since (12, 3);
    /// Asks that this many blocks fit on a multiprocessor.
    min_blocks(u32) = "--minnctapersm" since (12, 3);
    /// Lets the options above win over the PTX's own directives.
    override_directives = "--override-directive-values" since (12, 4);
    /// Sets the caching of loads that name none.
    default_load_cache(LoadCache) = "--def-load-cache";
    /// Sets the caching of stores that name none.
    default_store_cache(StoreCache) = "--def-store-cache";
    /// Sets the caching of all loads.
    force_load_cache(LoadCache) = "--force-load-cache";
    /// Sets the caching of all stores.
    force_store_cache(StoreCache) = "--force-store-cache";
    /// Keeps the optimiser's constants out of constant memory.
    disable_optimiser_constants = "--disable-optimizer-constants";
    /// Keeps basic blocks apart, for debugging.
    keep_basic_blocks = "--dont-merge-basicblocks";
    /// Keeps the final return, for a breakpoint.
    return_at_end = "--return-at-end";
    /// Keeps relocations in the linked code.
    preserve_relocations = "--preserve-relocs";
    /// Makes position-independent code.
    position_independent(bool) = "--position-independent-code" since (12, 0);
    /// Adds stack canaries.
    stack_protector(bool) = "--device-stack-protector" since (12, 6);
    /// Checks the stack pointer's bounds at run time.
    stack_bounds_check = "--sp-bounds-check";
    /// Assembles kernels on up to this many threads, or on all cores for 0.
    split_compile(u32) = "--split-compile" since (12, 8);
    /// Writes each kernel's registers and memory to the info log.
    verbose = "--verbose";
    /// Reports no warnings.
    disable_warnings = "--disable-warnings";
    /// Turns warnings into errors.
    warnings_as_errors = "--warning-as-error";
    /// Warns of register spills.
    warn_on_spills = "--warn-on-spills";
    /// Warns of any use of local memory.
    warn_on_local_memory = "--warn-on-local-memory-usage";
    /// Warns of double-precision instructions.
    warn_on_double_precision = "--warn-on-double-precision-use";
    /// Does not warn when the stack size is unknown.
    suppress_stack_size_warning = "--suppress-stack-size-warning";
}

impl PtxOptions {
    /// Whether the cubin is meant to be linked with other code.
    pub fn is_relocatable(&self) -> bool {
        self.flags.get("--compile-only").is_some()
    }

    /// The checked arguments for an assembler of CUDA `version`, be it the library or the `ptxas` program.
    #[doc(hidden)]
    pub fn arguments(&self, version: Version) -> Result<Vec<CString>> {
        let arch = self.arch;
        if arch.is_virtual() {
            let wanted = arch.to_real();
            return Err(Error::InvalidOption(format!("a cubin needs a real target: {wanted}, not {arch}")));
        }
        self.flags.render(&[format!("--gpu-name={arch}")], Library::PtxCompiler, version, &SYNTAX)
    }
}
