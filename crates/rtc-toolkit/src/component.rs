use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Version;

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

    /// The file's name, without the version that follows `.so`.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Nvrtc => "libnvrtc.so",
            Self::NvrtcBuiltins => "libnvrtc-builtins.so",
            Self::Nvvm => "libnvvm.so",
            Self::Libdevice => "libdevice.10.bc",
            Self::NvJitLink => "libnvJitLink.so",
            Self::NvFatbin => "libnvfatbin.so",
            Self::PtxCompiler => "libnvptxcompiler_static.a",
            Self::Ptxas => "ptxas",
            Self::Cudadevrt => "libcudadevrt.a",
            Self::Nvcc => "nvcc",
        }
    }

    /// The wheel that holds this file in CUDA `version`, if one does.
    pub(crate) fn wheel(self, version: Version) -> Option<String> {
        let (project, since) = match self {
            Self::Nvrtc | Self::NvrtcBuiltins => ("cuda-nvrtc", Version::new(11, 0)),
            Self::Nvvm | Self::Libdevice if version.major >= 13 => ("nvvm", Version::new(13, 0)),
            Self::Nvvm | Self::Libdevice | Self::Ptxas => ("cuda-nvcc", Version::new(11, 0)),
            Self::NvJitLink => ("nvjitlink", Version::new(12, 0)),
            Self::NvFatbin => ("nvfatbin", Version::new(12, 4)),
            Self::PtxCompiler => ("nvptxcompiler", Version::new(13, 0)),
            Self::Nvcc => ("cuda-nvcc", Version::new(13, 0)),
            Self::Cudadevrt => ("cuda-runtime", Version::new(12, 9)),
        };
        (version >= since).then(|| wheel_name(project, version))
    }
}

pub(crate) fn wheel_name(project: &str, version: Version) -> String {
    match version.major {
        13.. => format!("nvidia-{project}"),
        major => format!("nvidia-{project}-cu{major}"),
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file_name())
    }
}
