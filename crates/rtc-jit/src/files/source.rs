//! A file, as the kind of program that its extension says.

use std::path::Path;

use rtc_core::{Artifact, CudaProgram, NvvmProgram, PtxProgram};

use crate::{Result, error::invalid};

/// A file's content as its compiler takes it.
#[derive(Clone, Debug)]
pub enum Source {
    /// `.cu` or `.cuh`.
    Cuda(CudaProgram),
    /// `.ll` or `.bc`.
    Nvvm(NvvmProgram),
    /// `.ptx`.
    Ptx(PtxProgram),
    /// `.cubin` or `.ltoir`.
    Compiled(Artifact),
}

impl Source {
    /// The extension of `name` tells the kind. Only CUDA C++ has a use for name expressions.
    ///
    /// # Errors
    /// [`Error::Core`](crate::Error::Core) for another extension, or a damaged cubin or LTO IR.
    pub fn new(name: &str, bytes: &[u8], name_expressions: &[String]) -> Result<Self> {
        Ok(match Path::new(name).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("cu" | "cuh") => Self::Cuda(
                name_expressions.iter().fold(CudaProgram::new(name, bytes), CudaProgram::name_expression),
            ),
            Some("ll" | "bc") => Self::Nvvm(NvvmProgram::new(name, bytes)),
            Some("ptx") => Self::Ptx(PtxProgram::new(name, bytes)),
            Some("cubin" | "ltoir") => Self::Compiled(Artifact::from_bytes(name, bytes)?),
            _ => {
                let reason =
                    "its extension is not .cu, .ll, .bc, .ptx, .cubin or .ltoir, so its kind is unknown";
                return Err(invalid(name, reason).into());
            }
        })
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Cuda(program) => program.name(),
            Self::Nvvm(program) => program.name(),
            Self::Ptx(program) => program.name(),
            Self::Compiled(artifact) => artifact.name(),
        }
    }
}
