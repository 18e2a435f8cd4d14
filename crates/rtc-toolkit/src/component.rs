//! The files of a toolkit.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A file of a toolkit that run-time compilation uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Component {
    /// NVRTC, the CUDA C++ compiler.
    Nvrtc,
    /// The library of built-in declarations that NVRTC opens.
    NvrtcBuiltins,
    /// libNVVM, the NVVM IR compiler.
    Nvvm,
    /// The math library for NVVM IR.
    Libdevice,
    /// nvJitLink, the device linker.
    NvJitLink,
    /// nvFatbin, the fatbin packer.
    NvFatbin,
    /// The static archive of nvPTXCompiler.
    PtxCompiler,
    /// The PTX assembler as a program.
    Ptxas,
    /// The device runtime, for kernels that launch kernels.
    Cudadevrt,
    /// nvcc, the compiler for files with host code.
    Nvcc,
}

impl Component {
    /// Every component.
    pub const ALL: &[Self] = &[
        Self::Nvrtc,
        Self::NvrtcBuiltins,
        Self::Nvvm,
        Self::Libdevice,
        Self::NvJitLink,
        Self::NvFatbin,
        Self::PtxCompiler,
        Self::Ptxas,
        Self::Cudadevrt,
        Self::Nvcc,
    ];

    /// The file's name on this system, without its version. On Windows a `*` stands for that.
    pub fn file_name(self) -> &'static str {
        crate::sys::file_name(self)
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file_name())
    }
}
