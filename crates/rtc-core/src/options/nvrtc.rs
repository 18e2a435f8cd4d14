//! The options of NVRTC.

use std::{ffi::CString, fmt, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    FastCompile, Flag, JumpTableDensity, Math, Standard, Warnings,
    flags::{Flags, Syntax, options, with_arch},
};
use crate::{Arch, Library, Result, Version};

/// Options for NVRTC. A real architecture gives a cubin and PTX, a virtual one only PTX.
///
/// Two options are always set, because they concern the calling process and not the code:
/// `--no-cache`, without which NVRTC starts the GPU driver, and `--modify-stack-limit=false`.
/// `--utf-8` has no method: on Linux it is the default, and NVRTC refuses it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NvrtcOptions {
    arch: Arch,
    flags: Flags,
}

const SYNTAX: Syntax = Syntax {
    aliases: &[
        ("-arch", "--gpu-architecture"),
        ("-I", "--include-path"),
        ("-D", "--define-macro"),
        ("-U", "--undefine-macro"),
        ("-include", "--pre-include"),
        ("-std", "--std"),
        ("-G", "--device-debug"),
        ("-lineinfo", "--generate-line-info"),
        ("-dc", "--device-c"),
        ("-dw", "--device-w"),
        ("-rdc", "--relocatable-device-code"),
        ("-ewp", "--extensible-whole-program"),
        ("-dlto", "--dlink-time-opt"),
        ("-optix-ir", "--optix-ir"),
        ("-Xptxas", "--ptxas-options"),
        ("-maxrregcount", "--maxrregcount"),
        ("-ftz", "--ftz"),
        ("-prec-sqrt", "--prec-sqrt"),
        ("-prec-div", "--prec-div"),
        ("-fmad", "--fmad"),
        ("-use_fast_math", "--use_fast_math"),
        ("-Ofc", "--Ofast-compile"),
        ("-jtd", "--jump-table-density"),
        ("-split-compile", "--split-compile"),
        ("-default-device", "--device-as-default-execution-space"),
        ("-device-int128", "--device-int128"),
        ("-device-stack-protector", "--device-stack-protector"),
        ("-no-cache", "--no-cache"),
        ("-modify-stack-limit", "--modify-stack-limit"),
        ("-no-source-include", "--no-source-include"),
        ("-pch", "--pch"),
        ("-pch-dir", "--pch-dir"),
        ("-create-pch", "--create-pch"),
        ("-use-pch", "--use-pch"),
        ("-w", "--disable-warnings"),
        ("-Werror", "--warning-as-error"),
        ("-diag-error", "--diag-error"),
        ("-diag-suppress", "--diag-suppress"),
        ("-diag-warn", "--diag-warn"),
        ("-time", "--time"),
        ("-fdevice-time-trace", "--fdevice-time-trace"),
        ("-fdevice-syntax-only", "--fdevice-syntax-only"),
    ],
    repeatable: &[
        "--include-path",
        "--define-macro",
        "--undefine-macro",
        "--pre-include",
        "--ptxas-options",
        "--warning-as-error",
        "--diag-error",
        "--diag-suppress",
        "--diag-warn",
    ],
    forwarding: &["--ptxas-options"],
};

with_arch!(NvrtcOptions, "--gpu-architecture");

options! {
    NvrtcOptions, SYNTAX;
    /// Makes code that can be linked with other device code.
    relocatable = "--device-c";
    /// Compiles a whole program that may still call the device runtime.
    extensible_whole_program = "--extensible-whole-program";
    /// Makes LTO IR instead of a cubin and PTX.
    lto = "--dlink-time-opt";
    /// Optimises before writing LTO IR.
    optimise_lto_ir = "--gen-opt-lto" since (12, 0);
    /// Makes OptiX IR instead of a cubin and PTX.
    optix_ir = "--optix-ir" since (12, 0);
    /// Checks the source and produces no artifact.
    syntax_only = "--fdevice-syntax-only" since (12, 4);

    /// Accepts tile constructs.
    tile = "--enable-tile" since (13, 3);
    /// Accepts tile constructs and generates only their code.
    tile_only = "--tile-only" since (13, 3);
    /// Accepts tile constructs and generates only the other code.
    simt_only = "--simt-only" since (13, 3);
    /// Treats what has no annotation as tile code.
    default_tile = "-default-tile" since (13, 3);
    /// Reports the variables that [`default_tile`](Self::default_tile) cannot apply to.
    diagnose_implicit_tile_variables = "--diagnose-implicit-tile-var" since (13, 3);
    /// Enables a tile feature that is in preview, such as `simt`.
    tile_preview(&str) = "--tile-preview" since (13, 5);

    /// Adds debug information and, by default, turns optimisation off.
    debug = "--device-debug";
    /// Adds line numbers.
    line_info = "--generate-line-info";

    /// Gives up optimisations to compile faster.
    fast_compile(FastCompile) = "--Ofast-compile" since (12, 5);
    /// Passes an option to the assembler. It can be repeated.
    ptxas_option(&str) = "--ptxas-options";
    /// Limits the registers of each thread.
    max_registers(u32) = "--maxrregcount";
    /// Lets the optimiser ignore the sign of zero.
    no_signed_zeros = "--fno-signed-zeros" since (13, 4);
    /// Lets the optimiser assume that there is no NaN or infinity.
    finite_math_only = "--ffinite-math-only" since (13, 4);
    /// Vectorises more eagerly.
    extra_vectorisation = "--extra-device-vectorization";
    /// Sets when a `switch` becomes a jump table.
    jump_table_density(JumpTableDensity) = "--jump-table-density" since (12, 3);
    /// Adds stack canaries.
    stack_protector(bool) = "--device-stack-protector" since (12, 6);
    /// Seeds the random parts of generated symbols.
    random_seed(u64) = "--frandom-seed" since (12, 9);
    /// Promises that no kernel's pointer parameters alias.
    restrict = "--restrict";
    /// Optimises on up to this many threads, or on all cores for 0. The code can differ.
    split_compile(u32) = "--split-compile" since (12, 0);
    /// Leaves out textures, the device runtime and its types, to compile faster.
    minimal = "--minimal" since (12, 4);

    /// Cancels a macro's definition. It can be repeated.
    undefine(&str) = "--undefine-macro";
    /// Does not look for headers beside the file that includes them.
    no_source_include = "--no-source-include";
    /// Defines `std::move` and `std::forward` without a header.
    builtin_move_forward(bool) = "--builtin-move-forward";
    /// Defines `std::initializer_list` without a header.
    builtin_initializer_list(bool) = "--builtin-initializer-list";
    /// Treats functions and variables without an annotation as `__device__`.
    default_device = "--device-as-default-execution-space";
    /// Allows `__int128`.
    int128 = "--device-int128";
    /// Allows `__float128`.
    float128 = "--device-float128" since (12, 8);

    /// Logs why an automatic precompiled header was not used.
    pch_verbose(bool) = "--pch-verbose" since (12, 8);
    /// Logs the creation and use of precompiled headers.
    pch_messages(bool) = "--pch-messages" since (12, 8);
    /// Instantiates templates before writing a precompiled header.
    instantiate_templates_in_pch(bool) = "--instantiate-templates-in-pch" since (12, 8);

    /// Reports no warnings.
    disable_warnings = "--disable-warnings";
    /// Warns of member initialisers out of order.
    warn_reorder = "--Wreorder" since (13, 1);
    /// Warns of narrowing conversions.
    warn_conversion = "--Wconversion" since (13, 4);
    /// Turns a class of warnings into errors. It can be repeated.
    warnings_as_errors(Warnings) = "--warning-as-error" since (13, 1);
    /// Stops after this many errors.
    max_errors(std::num::NonZeroU32) = "--fmax-errors" since (13, 4);
    /// Reports optimisations of a kind, such as `inline`.
    optimisation_report(&str) = "--optimization-info";
    /// Leaves the numbers out of warnings.
    hide_warning_numbers = "--no-display-error-number";
    /// Makes the diagnostic of this number an error. It can be repeated.
    diagnostic_as_error(u32) = "--diag-error";
    /// Makes the diagnostic of this number a warning. It can be repeated.
    diagnostic_as_warning(u32) = "--diag-warn";
    /// Hides the diagnostic of this number. It can be repeated.
    suppress_diagnostic(u32) = "--diag-suppress";
    /// Leaves source lines out of diagnostics.
    brief_diagnostics(bool) = "--brief-diagnostics" since (12, 1);
}

impl NvrtcOptions {
    /// Chooses the dialect of C++.
    pub fn standard(self, standard: Standard) -> Self {
        let flag = Flag::with("--std", standard);
        self.add(match standard {
            Standard::Cpp20 => flag.since(12, 0),
            Standard::Cpp23 => flag.since(13, 3),
            _ => flag,
        })
    }

    /// Sets how floating-point arithmetic is compiled.
    pub fn math(mut self, math: Math) -> Self {
        self.flags.remove("--use_fast_math");
        let implied = if math.fast_functions { Math::FAST } else { Math::DEFAULT };
        let names = ["--ftz", "--prec-sqrt", "--prec-div", "--fmad"];
        for ((name, (_, wanted)), (_, implied)) in
            names.into_iter().zip(math.switches()).zip(implied.switches())
        {
            self.flags.remove(name);
            if wanted != implied {
                self = self.add(Flag::with(name, wanted));
            }
        }
        if math.fast_functions { self.add(Flag::new("--use_fast_math", None)) } else { self }
    }

    /// Optimises even under [`debug`](Self::debug) (`--dopt=on`).
    pub fn optimise_debug(mut self, on: bool) -> Self {
        self.flags.remove("--dopt");
        if on { self.add(Flag::with("--dopt", "on")) } else { self }
    }

    /// Defines a macro, as `#define name value` would. `name` may have parameters.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        let flag = self.flags.definition(name, &value.to_string());
        self.add(flag)
    }

    /// Adds a folder to search for headers.
    pub fn include_dir(self, dir: impl AsRef<Path>) -> Self {
        self.add_path("--include-path", dir.as_ref(), (11, 0))
    }

    /// Includes a header before the source. It can be repeated.
    pub fn pre_include(self, header: impl AsRef<Path>) -> Self {
        self.add_path("--pre-include", header.as_ref(), (11, 0))
    }

    /// Unpacks the headers that NVRTC carries into `dir`, unless they are there, and searches them.
    pub fn bundled_headers(self, dir: impl AsRef<Path>) -> Self {
        self.add_path("--use-bundled-headers", dir.as_ref(), (13, 3))
    }

    /// Lets NVRTC create and reuse precompiled headers under `dir` (`--pch`, `--pch-dir`).
    ///
    /// NVRTC does not notice an edited header. So each process, and each content of the headers that
    /// earlier compiles read, gets a folder of its own in `dir`.
    pub fn automatic_pch(self, dir: impl AsRef<Path>) -> Self {
        self.add(Flag::new("--pch", None).since(12, 8)).add_path("--pch-dir", dir.as_ref(), (12, 8))
    }

    /// Writes the source's leading headers to `file` as a precompiled header, for this process only.
    pub fn create_pch(self, file: impl AsRef<Path>) -> Self {
        self.add_path("--create-pch", file.as_ref(), (12, 8))
    }

    /// Uses the precompiled header that [`create_pch`](Self::create_pch) wrote, unless one of its
    /// headers has changed since.
    pub fn use_pch(self, file: impl AsRef<Path>) -> Self {
        self.add_path("--use-pch", file.as_ref(), (12, 8))
    }

    /// Appends the time of each phase to a CSV file, or to the log for `-`.
    pub fn time_phases(self, file: impl AsRef<Path>) -> Self {
        self.add_path("--time", file.as_ref(), (12, 1))
    }

    /// Writes a profile of the compile to `<file>.json`, in Chrome's trace format.
    pub fn time_trace(self, file: impl AsRef<Path>) -> Self {
        self.add_path("--fdevice-time-trace", file.as_ref(), (12, 8))
    }

    fn add_path(mut self, name: &str, path: &Path, (major, minor): (u32, u32)) -> Self {
        let flag = self.flags.path(name, path);
        // Typed and raw forms of the common options then compare equal.
        self.add(if major > 11 { flag.since(major, minor) } else { flag })
    }

    /// The first option with this long name, such as `--device-debug`.
    pub fn get(&self, name: &str) -> Option<&Flag> {
        self.flags.get(name)
    }

    /// Drops the options for which `keep` is false.
    #[doc(hidden)]
    pub fn retain(mut self, keep: impl FnMut(&Flag) -> bool) -> Self {
        self.flags.list.retain(keep);
        self
    }

    /// Whether the result is LTO IR.
    pub fn is_lto(&self) -> bool {
        self.get("--dlink-time-opt").is_some()
    }

    /// Whether the code is meant to be linked with other code.
    pub fn is_relocatable(&self) -> bool {
        self.flags.is_relocatable()
    }

    /// Whether the code records the files and lines of its source, for a debugger or a profiler.
    pub fn has_line_tables(&self) -> bool {
        self.flags().iter().any(Flag::asks_for_line_tables)
    }

    /// Whether the output holds PTX, and no intermediate form in its place or beside it.
    pub fn makes_ptx(&self) -> bool {
        let is_other = |name: &str| {
            matches!(name, "--dlink-time-opt" | "--optix-ir" | "--fdevice-syntax-only")
                || name.contains("-tile")
        };
        !self.flags().iter().any(|flag| is_other(flag.name()))
    }

    /// Whether the compile reports how long it takes, so that no earlier work may stand in for it.
    pub fn is_timed(&self) -> bool {
        self.get("--time").is_some() || self.get("--fdevice-time-trace").is_some()
    }

    pub(crate) fn render(&self, version: Version) -> Result<Vec<CString>> {
        let mut leading =
            vec![format!("--gpu-architecture={}", self.arch), "--modify-stack-limit=false".to_owned()];
        if version >= Version::new(12, 9) {
            leading.push("--no-cache".to_owned());
        }
        let own = self.clone().retain(|flag| !matches!(flag.name(), "--no-cache" | "--modify-stack-limit"));
        own.flags.render(&leading, Library::Nvrtc, version, &SYNTAX)
    }
}
