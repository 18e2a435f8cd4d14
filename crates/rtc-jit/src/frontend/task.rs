//! What there is to compile.

use rtc_core::{
    Arch, CudaProgram, FatbinOptions, LinkOptions, NvccOptions, NvrtcOptions, NvvmOptions, NvvmProgram,
    PtxOptions, PtxProgram, compilation_output::Inputs, options::Flag,
};
use serde::{Deserialize, Serialize};

use super::text::contains;
use crate::{Result, error::invalid};

/// The most bytes that a job's own sources, or any one header, may have: 256 MiB.
pub(crate) const MAX_SOURCE_SIZE: usize = 256 << 20;

/// A program and its options, for one of the compilers. A record stores it, so its encoding is part of that format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Task {
    Cuda {
        program: CudaProgram,
        options: NvrtcOptions,
    },
    /// `declares_kernels` also lists each `extern "C"` kernel under its C++ declaration.
    Nvcc {
        program: CudaProgram,
        options: NvccOptions,
        declares_kernels: bool,
    },
    Nvvm {
        program: NvvmProgram,
        options: NvvmOptions,
        assemble: Option<PtxOptions>,
    },
    Ptx {
        program: PtxProgram,
        options: PtxOptions,
    },
    Link {
        inputs: Inputs,
        options: LinkOptions,
    },
    Fatbin {
        inputs: Inputs,
        options: FatbinOptions,
    },
}

impl Task {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Cuda { program, .. } | Self::Nvcc { program, .. } => program.name().to_owned(),
            Self::Nvvm { program, .. } => program.name().to_owned(),
            Self::Ptx { program, .. } => program.name().to_owned(),
            Self::Link { inputs, .. } | Self::Fatbin { inputs, .. } => inputs.name(),
        }
    }

    /// Its options, for every compiler that it goes through.
    pub(crate) fn flags(&self) -> impl Iterator<Item = &Flag> {
        let (first, second) = match self {
            Self::Cuda { options, .. } => (options.flags(), None),
            Self::Nvcc { options, .. } => (options.flags(), None),
            Self::Nvvm { options, assemble, .. } => {
                (options.flags(), assemble.as_ref().map(PtxOptions::flags))
            }
            Self::Ptx { options, .. } => (options.flags(), None),
            Self::Link { options, .. } => (options.flags(), None),
            Self::Fatbin { options, .. } => (options.flags(), None),
        };
        first.iter().chain(second.unwrap_or_default())
    }

    /// Its CUDA C++, if the code will record the files and lines of that.
    pub(crate) fn program_with_line_tables(&self) -> Option<&CudaProgram> {
        let (Self::Cuda { program, .. } | Self::Nvcc { program, .. }) = self else { return None };
        self.flags().any(Flag::asks_for_line_tables).then_some(program)
    }

    /// The same task with each target passed through `convert`. `None` for one whose inputs are compiled already,
    /// unless nothing changes.
    pub(crate) fn retarget(self, convert: impl Fn(Arch) -> Arch) -> Option<Self> {
        Some(match self {
            Self::Cuda { program, options } => {
                let arch = convert(options.arch());
                Self::Cuda { program, options: options.with_arch(arch) }
            }
            Self::Nvcc { program, options, declares_kernels } => {
                let arch = convert(options.arch());
                Self::Nvcc { program, options: options.with_arch(arch), declares_kernels }
            }
            Self::Nvvm { program, options, assemble } => {
                let arch = convert(options.arch());
                let assemble = assemble.map(|assemble| assemble.clone().with_arch(convert(assemble.arch())));
                Self::Nvvm { program, options: options.with_arch(arch), assemble }
            }
            Self::Ptx { program, options } => {
                let arch = convert(options.arch());
                Self::Ptx { program, options: options.with_arch(arch) }
            }
            Self::Link { ref options, .. } if convert(options.arch()) != options.arch() => return None,
            Self::Link { .. } | Self::Fatbin { .. } => self,
        })
    }

    /// The bytes of its own input.
    fn size(&self) -> usize {
        match self {
            Self::Cuda { program, .. } | Self::Nvcc { program, .. } => {
                program.source().len() + program.headers().map(|(_, text)| text.len()).sum::<usize>()
            }
            Self::Nvvm { program, .. } => program.modules().map(|(_, ir, _)| ir.len()).sum(),
            Self::Ptx { program, .. } => program.source().len(),
            Self::Link { inputs, .. } | Self::Fatbin { inputs, .. } => {
                inputs.artifacts().iter().map(|input| input.as_bytes().len()).sum()
            }
        }
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.size() <= MAX_SOURCE_SIZE || matches!(self, Self::Link { .. } | Self::Fatbin { .. }) {
            return Ok(());
        }
        Err(invalid(
            &self.name(),
            format!("the source is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20),
        )
        .into())
    }

    /// A guess at its running time, in bytes of plain source.
    pub(crate) fn estimated_cost(&self) -> u64 {
        const TEMPLATE_LIBRARIES: [&str; 5] = ["cub/", "thrust/", "cute/", "cutlass/", "cuda/"];
        let extra = match self {
            Self::Cuda { program, .. } | Self::Nvcc { program, .. } => {
                let start = &program.source()[..program.source().len().min(8192)];
                let is_heavy = TEMPLATE_LIBRARIES.iter().any(|name| contains(start, name));
                usize::from(is_heavy) * 10_000 + program.name_expressions().len() * 500
            }
            _ => 0,
        };
        (self.size() + extra) as u64
    }
}
