//! The options of nvFatbin.

use std::ffi::CString;

use serde::{Deserialize, Serialize};

use super::{
    Compression, Flag, Host,
    flags::{Flags, Syntax, options},
};
use crate::{Library, Result, Version};

/// Options for nvFatbin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FatbinOptions {
    flags: Flags,
}

const SYNTAX: Syntax = Syntax { aliases: &[], repeatable: &[], forwarding: &[] };

options! {
    FatbinOptions, SYNTAX;
    /// Marks the entries as 32-bit instead of 64-bit.
    entries_32_bit = "-32";
    /// Turns compression on or off.
    compress(bool) = "-compress";
    /// Compresses small entries too.
    compress_all = "-compress-all";
    /// Chooses what compression aims at.
    compression(Compression) = "-compress-mode" since (12, 6);
    /// Compresses the entries together, which is smaller for many architectures.
    concatenate = "-concat" since (13, 4);
    /// Marks the entries as having debug information.
    debug = "-g";
    /// Names the system that the fatbin is for.
    host(Host) = "-host";
    /// Marks the entries as OpenCL instead of CUDA.
    opencl = "-opencl";
}

impl FatbinOptions {
    /// The library's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    fn add_raw(self, flag: Flag) -> Self {
        self.add(flag)
    }

    pub(crate) fn render(&self, version: Version) -> Result<Vec<CString>> {
        self.flags.render(&[], Library::NvFatbin, version, &SYNTAX)
    }
}
