//! The jobs that turn a source of any kind into the output that is asked for.

use std::path::PathBuf;

use rtc_core::{
    Arch, Artifact, ArtifactKind, Error::InvalidOption, LinkOptions, NvccOptions, NvrtcOptions, NvvmOptions,
    Output, PtxOptions, compilation_output::Inputs,
};

use super::{Emit, Source};
use crate::{Compiled, CudaOptions, Engine, Job, Result, error::invalid, on_demand::only_kernels, parallel};

/// How to compile a [`Source`] of any kind.
#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    /// What to make.
    pub emit: Emit,
    /// Whether CUDA C++ goes through nvcc instead of NVRTC.
    pub uses_nvcc: bool,
    /// Whether nvcc lists each `extern "C"` kernel among the lowered names, under its C++ declaration.
    pub declares_kernels: bool,
    /// Folders to search for headers.
    pub include_dirs: Vec<PathBuf>,
    /// Macros and their values.
    pub defines: Vec<(String, String)>,
    /// The only kernels to compile, or none for all.
    pub kernels: Vec<String>,
    /// Options in the spelling of the file's own compiler.
    pub raw_options: Vec<String>,
}

impl FileOptions {
    /// NVRTC's options for one target.
    pub fn nvrtc_options(&self, arch: Arch) -> NvrtcOptions {
        let options = self.include_dirs.iter().fold(NvrtcOptions::new(arch), NvrtcOptions::include_dir);
        let options = self.defines.iter().fold(options, |options, (name, value)| options.define(name, value));
        options.lto(self.emit == Emit::LtoIr).optix_ir(self.emit == Emit::OptixIr).raw(&self.raw_options)
    }

    /// The options of the chosen front end for one target.
    pub fn cuda_options(&self, arch: Arch) -> CudaOptions {
        if !self.uses_nvcc {
            return self.nvrtc_options(arch).into();
        }
        let options = self.include_dirs.iter().fold(NvccOptions::new(arch), NvccOptions::include_dir);
        let options = self.defines.iter().fold(options, |options, (name, value)| options.define(name, value));
        CudaOptions::from(options.lto(self.emit == Emit::LtoIr).raw(&self.raw_options))
            .declaring_kernels(self.declares_kernels)
    }

    /// One result for each target, compiled in parallel. For a fatbin, these are the parts to [`pack`](super::pack).
    ///
    /// # Errors
    /// Those of [`Engine::compile`], and [`Error::Core`](crate::Error::Core) if this kind of source cannot give this
    /// kind of output, or gives code that cannot run on its target.
    pub fn compile(&self, engine: &Engine, source: &Source, archs: &[Arch]) -> Result<Vec<Compiled>> {
        if !self.kernels.is_empty() && !self.wants_cubins() {
            let reason =
                format!("kernels can be picked for a cubin or a fatbin, but not for {}", self.emit.kind());
            return Err(InvalidOption(reason).into());
        }
        parallel::try_each(archs, |&wanted| {
            let arch = if self.wants_cubins() { wanted } else { wanted.to_virtual() };
            let compiled = self.compile_for(engine, source, arch)?;
            // A raw option can name another target, and a file that needed no compiler has its own.
            let made = compiled.artifacts().first().and_then(Artifact::arch);
            if let Some(made) = made.filter(|made| !made.runs_on(wanted.number())) {
                let reason = format!("it gives code for {made}, which cannot serve {wanted}");
                return Err(invalid(source.name(), reason).into());
            }
            if self.emit != Emit::Fatbin {
                compiled.artifact(self.emit.kind())?;
            }
            Ok(compiled)
        })
    }

    fn wants_cubins(&self) -> bool {
        matches!(self.emit, Emit::Cubin | Emit::Fatbin)
    }

    fn compile_for(&self, engine: &Engine, source: &Source, arch: Arch) -> Result<Compiled> {
        let picks_kernels = !self.kernels.is_empty() && !arch.is_virtual();
        let assemble =
            || self.kernels.iter().fold(PtxOptions::new(arch), |options, kernel| options.entry(kernel));
        let nvvm_options = || NvvmOptions::new(arch).lto(self.emit == Emit::LtoIr).raw(&self.raw_options);
        engine.compile(match (source, self.emit) {
            (Source::Cuda(_), Emit::OptixIr) if self.uses_nvcc => {
                return Err(
                    InvalidOption("OptiX IR is made by NVRTC, and not through nvcc".to_owned()).into()
                );
            }
            (Source::Cuda(program), _) if picks_kernels => {
                return engine.compile_kernels(program.clone(), self.cuda_options(arch), &self.kernels);
            }
            (Source::Cuda(program), _) => self.cuda_options(arch).job(program.clone()),
            (Source::Nvvm(program), _) if picks_kernels => {
                Job::nvvm_to_cubin(program.clone(), nvvm_options(), assemble())
            }
            (Source::Nvvm(program), emit) if emit != Emit::OptixIr => {
                Job::nvvm(program.clone(), nvvm_options())
            }
            (Source::Ptx(program), Emit::Ptx | Emit::Fatbin) if arch.is_virtual() => {
                return Ok(Artifact::from_bytes(program.name(), program.source())?.into());
            }
            (Source::Ptx(program), Emit::Cubin | Emit::Fatbin) => {
                Job::ptx(program.clone(), assemble().raw(&self.raw_options))
            }
            (Source::Compiled(input), _) if picks_kernels && input.kind() != ArtifactKind::LtoIr => {
                return Err(InvalidOption(format!("kernels cannot be picked from {input}")).into());
            }
            (Source::Compiled(input), Emit::Fatbin) if input.kind() == ArtifactKind::Cubin => {
                return Ok(input.clone().into());
            }
            (Source::Compiled(input), Emit::Cubin | Emit::Ptx | Emit::Fatbin) => {
                let options = LinkOptions::new(arch);
                let options = if picks_kernels { only_kernels(options, &self.kernels) } else { options };
                Job::link(Inputs::new().artifact(input.clone()), options.raw(&self.raw_options))
            }
            (_, emit) => {
                let reason = format!("{} cannot be compiled to {}", source.name(), emit.kind());
                return Err(InvalidOption(reason).into());
            }
        })
    }
}
