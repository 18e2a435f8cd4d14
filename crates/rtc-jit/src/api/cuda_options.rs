//! The choice between the two front ends for CUDA C++.

use rtc_core::{
    Arch, CudaProgram, NvccOptions, NvrtcOptions,
    options::{FastCompile, Flag},
};

use crate::{
    Job,
    frontend::{Task, nvcc::with_environment},
};

/// The options of one front end, for calls that take either. Make it from [`NvrtcOptions`] or [`NvccOptions`].
#[derive(Clone, Debug)]
pub struct CudaOptions(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Nvrtc(NvrtcOptions),
    /// The options include those of the environment.
    Nvcc {
        options: NvccOptions,
        declares_kernels: bool,
    },
}

impl From<NvrtcOptions> for CudaOptions {
    fn from(options: NvrtcOptions) -> Self {
        Self(Choice::Nvrtc(options))
    }
}

impl From<NvccOptions> for CudaOptions {
    fn from(options: NvccOptions) -> Self {
        Self(Choice::Nvcc { options: with_environment(options), declares_kernels: false })
    }
}

impl CudaOptions {
    /// The job that compiles a program with these options.
    pub fn job(self, program: CudaProgram) -> Job {
        Job::new(match self.0 {
            Choice::Nvrtc(options) => Task::Cuda { program, options },
            Choice::Nvcc { options, declares_kernels } => Task::Nvcc { program, options, declares_kernels },
        })
    }

    /// Makes nvcc list each `extern "C"` kernel among the lowered names, under its C++ declaration.
    pub(crate) fn declaring_kernels(mut self, on: bool) -> Self {
        if let Choice::Nvcc { declares_kernels, .. } = &mut self.0 {
            *declares_kernels = on;
        }
        self
    }

    pub(crate) fn is_nvcc(&self) -> bool {
        matches!(self.0, Choice::Nvcc { .. })
    }

    pub(crate) fn arch(&self) -> Arch {
        match &self.0 {
            Choice::Nvrtc(options) => options.arch(),
            Choice::Nvcc { options, .. } => options.arch(),
        }
    }

    /// The two front ends have the same long names for the options that both know.
    pub(crate) fn flags(&self) -> &[Flag] {
        match &self.0 {
            Choice::Nvrtc(options) => options.flags(),
            Choice::Nvcc { options, .. } => options.flags(),
        }
    }

    pub(crate) fn is_relocatable(&self) -> bool {
        match &self.0 {
            Choice::Nvrtc(options) => options.is_relocatable(),
            Choice::Nvcc { options, .. } => options.is_relocatable(),
        }
    }

    /// These options, changed to give unoptimised PTX.
    pub(crate) fn for_quick_ptx(&self) -> Self {
        let arch = self.arch().to_virtual();
        Self(match self.0.clone() {
            Choice::Nvrtc(options) => Choice::Nvrtc(options.with_arch(arch).fast_compile(FastCompile::Max)),
            Choice::Nvcc { options, declares_kernels } => Choice::Nvcc {
                options: options.with_arch(arch).fast_compile(FastCompile::Max),
                declares_kernels,
            },
        })
    }

    /// These options, changed to give LTO IR. That would define `__CUDACC_RDC__`, which a compile of the whole module
    /// does not.
    pub(crate) fn for_lto_ir(&self) -> Self {
        const RELOCATABLE: &str = "__CUDACC_RDC__";
        // A real target and its virtual one have the same LTO IR, so they share the job.
        let arch = self.arch().to_virtual();
        Self(match self.0.clone() {
            Choice::Nvrtc(options) => Choice::Nvrtc(options.with_arch(arch).lto(true).undefine(RELOCATABLE)),
            Choice::Nvcc { options, .. } => Choice::Nvcc {
                options: options.with_arch(arch).lto(true).undefine(RELOCATABLE),
                declares_kernels: false,
            },
        })
    }
}
