//! The options of libNVVM.

use std::ffi::CString;

use serde::{Deserialize, Serialize};

use super::{
    Flag, JumpTableDensity, Math, Optimisation,
    flags::{Flags, Syntax, options, with_arch},
};
use crate::{Arch, Error, Library, Result, Version};

/// Options for libNVVM. The architecture must be virtual, since libNVVM writes no machine code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NvvmOptions {
    arch: Arch,
    flags: Flags,
}

const FORWARDING: &[&str] = &["-Xopt", "-Xllc", "-Xlnk", "-Xlto"];
const SYNTAX: Syntax = Syntax { aliases: &[], repeatable: FORWARDING, forwarding: FORWARDING };

with_arch!(NvvmOptions, "-arch");

options! {
    NvvmOptions, SYNTAX;
    /// Emits the module's debug metadata in full. It needs [`Optimisation::None`].
    debug = "-g";
    /// Sets the optimisation level.
    optimisation(Optimisation) = "-opt";
    /// Sets when a `switch` becomes a jump table.
    jump_table_density(JumpTableDensity) = "-jump-table-density" since (12, 3);
    /// Makes LTO IR instead of PTX.
    lto = "-gen-lto";
    /// Uses the newest LLVM, which reads opaque pointers, below `compute_100` too.
    latest_llvm = "-nvvm-latest" since (13, 5);
}

impl NvvmOptions {
    /// Sets how floating-point arithmetic is compiled.
    pub fn math(self, math: Math) -> Self {
        math.switches()
            .into_iter()
            .fold(self, |options, (name, on)| options.add(Flag::with(name, u8::from(on))))
    }

    /// Writes PTX of an older ISA version. It needs `compute_100` or later.
    pub fn ptx_version(self, version: Version) -> Self {
        let number = version.major.saturating_mul(10).saturating_add(version.minor);
        self.add(Flag::with("-ptx-version-target", number).since(13, 3))
    }

    /// Whether the result is LTO IR.
    pub fn is_lto(&self) -> bool {
        self.flags.get("-gen-lto").is_some()
    }

    /// Whether debug information is asked for.
    pub fn is_debug(&self) -> bool {
        self.flags.get("-g").is_some()
    }

    pub(crate) fn render(&self, version: Version) -> Result<Vec<CString>> {
        let arch = self.arch;
        if !arch.is_virtual() {
            let wanted = arch.to_virtual();
            return Err(Error::InvalidOption(format!(
                "libNVVM writes PTX, so its target is {wanted}, not {arch}"
            )));
        }
        let words = self.flags.render(&[format!("-arch={arch}")], Library::Nvvm, version, &SYNTAX)?;
        // libNVVM wants a forwarded option as an argument of its own.
        let split = |word: CString| match word.to_str().ok().and_then(|word| word.split_once('=')) {
            Some((name, value)) if FORWARDING.contains(&name) => {
                [name, value].into_iter().flat_map(CString::new).collect()
            }
            _ => vec![word],
        };
        Ok(words.into_iter().flat_map(split).collect())
    }
}
