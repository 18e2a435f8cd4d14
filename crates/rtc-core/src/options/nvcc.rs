//! Options for nvcc.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    FastCompile, Flag, Standard,
    flags::{Flags, Syntax, options, with_arch},
};
use crate::{Arch, Library, Result, Version};

/// Options for the toolkit's nvcc, as `rtc-jit` runs it. A real architecture gives a cubin and PTX, a virtual
/// one only PTX.
///
/// ```
/// use rtc_core::{Arch, NvccOptions};
///
/// let options = NvccOptions::new(Arch::sm(90)).define("TILE", 16).raw(["--expt-relaxed-constexpr"]);
/// assert_eq!(options, NvccOptions::new(Arch::sm(90)).raw(["-DTILE=16"]).relaxed_constexpr(true));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NvccOptions {
    arch: Arch,
    flags: Flags,
}

const SYNTAX: Syntax = Syntax {
    aliases: &[
        ("-arch", "--gpu-architecture"),
        ("-I", "--include-path"),
        ("-isystem", "--system-include"),
        ("-D", "--define-macro"),
        ("-U", "--undefine-macro"),
        ("-include", "--pre-include"),
        ("-std", "--std"),
        ("-G", "--device-debug"),
        ("-lineinfo", "--generate-line-info"),
        ("-rdc", "--relocatable-device-code"),
        ("-ewp", "--extensible-whole-program"),
        ("-dlto", "--dlink-time-opt"),
        ("-ccbin", "--compiler-bindir"),
        ("-Xcompiler", "--compiler-options"),
        ("-Xptxas", "--ptxas-options"),
        ("-maxrregcount", "--maxrregcount"),
        ("-ftz", "--ftz"),
        ("-prec-sqrt", "--prec-sqrt"),
        ("-prec-div", "--prec-div"),
        ("-fmad", "--fmad"),
        ("-use_fast_math", "--use_fast_math"),
        ("-Ofc", "--Ofast-compile"),
        ("-jtd", "--jump-table-density"),
        ("-device-stack-protector", "--device-stack-protector"),
        ("-expt-relaxed-constexpr", "--expt-relaxed-constexpr"),
        ("-extended-lambda", "--extended-lambda"),
        ("-w", "--disable-warnings"),
        ("-Werror", "--Werror"),
        ("-diag-error", "--diag-error"),
        ("-diag-suppress", "--diag-suppress"),
        ("-diag-warn", "--diag-warn"),
    ],
    repeatable: &[
        "--include-path",
        "--system-include",
        "--define-macro",
        "--undefine-macro",
        "--pre-include",
        "--compiler-options",
        "--ptxas-options",
        "--Werror",
        "--diag-error",
        "--diag-suppress",
        "--diag-warn",
        "-Xcudafe",
        "-Xcicc",
    ],
    forwarding: &[
        "--compiler-options",
        "--ptxas-options",
        "-Xcudafe",
        "-Xcicc",
        "-Xlinker",
        "-Xfatbin",
        "-Xnvlink",
    ],
};

with_arch!(NvccOptions, "--gpu-architecture");

options! {
    NvccOptions, SYNTAX;
    /// Makes LTO IR instead of a cubin and PTX.
    lto = "--dlink-time-opt";
    /// Adds debug information and turns optimisation off.
    debug = "--device-debug";
    /// Adds line numbers.
    line_info = "--generate-line-info";
    /// Uses the fast, approximate forms of division, square root and the transcendental functions.
    fast_math = "--use_fast_math";
    /// Gives up optimisations to compile faster.
    fast_compile(FastCompile) = "--Ofast-compile" since (12, 9);
    /// Limits the registers of each thread.
    max_registers(u32) = "--maxrregcount";
    /// Passes an option to the assembler. It can be repeated.
    ptxas_option(&str) = "--ptxas-options";
    /// Chooses the dialect of C++.
    standard(Standard) = "--std";
    /// Lets device code call `constexpr` functions of the host.
    relaxed_constexpr = "--expt-relaxed-constexpr";
    /// Allows `__device__` lambdas in host code.
    extended_lambda = "--extended-lambda";
    /// Cancels a macro's definition. It can be repeated.
    undefine(&str) = "--undefine-macro";
    /// Reports no warnings.
    disable_warnings = "--disable-warnings";
}

impl NvccOptions {
    /// Makes code that can be linked with other device code.
    pub fn relocatable(self, on: bool) -> Self {
        self.add(Flag::with("--relocatable-device-code", on))
    }

    /// Defines a macro, as `#define name value` would. `name` may have parameters. The value is one macro's,
    /// whatever commas or quotes it holds.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        let flag = self.flags.definition(name, &value.to_string());
        self.add(flag)
    }

    /// Adds a folder to search for headers.
    pub fn include_dir(mut self, dir: impl AsRef<Path>) -> Self {
        let flag = self.flags.path("--include-path", dir.as_ref());
        self.add(flag)
    }

    /// Uses this host compiler instead of `NVCC_CCBIN` or the `gcc` on `PATH`.
    pub fn host_compiler(mut self, program: impl AsRef<Path>) -> Self {
        let flag = self.flags.path("--compiler-bindir", program.as_ref());
        self.add(flag)
    }

    /// The first option with this long name, such as `--device-debug`.
    pub fn get(&self, name: &str) -> Option<&Flag> {
        self.flags.get(name)
    }

    /// Whether the result is LTO IR.
    pub fn is_lto(&self) -> bool {
        self.get("--dlink-time-opt").is_some()
    }

    /// Whether the code is meant to be linked with other code.
    pub fn is_relocatable(&self) -> bool {
        self.flags.is_relocatable()
    }

    /// These options, after the raw options in `before` and followed by those in `after`.
    #[doc(hidden)]
    pub fn between(self, before: Vec<String>, after: Vec<String>) -> Self {
        let mut all = Self::new(self.arch).raw(before).with_arch(self.arch);
        all.flags.extend(self.flags, &SYNTAX);
        all.raw(after)
    }

    /// Drops the options for which `keep` is false.
    #[doc(hidden)]
    pub fn retain(mut self, keep: impl FnMut(&Flag) -> bool) -> Self {
        self.flags.list.retain(keep);
        self
    }

    /// Fails if an option is malformed, or unknown to the nvcc of this release.
    #[doc(hidden)]
    pub fn check(&self, version: Version) -> Result<()> {
        self.flags.render(&[], Library::Nvcc, version, &SYNTAX).map(drop)
    }
}
