//! Compiling files by their extension, for one or several architectures: what `rtc compile` and build
//! scripts do.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use rtc_core::{
    Arch, Artifact, ArtifactKind, CudaProgram, FatbinOptions, LinkOptions, NvrtcOptions, NvvmOptions,
    NvvmProgram, Output, PtxOptions, PtxProgram, compilation_output::Inputs,
};

use crate::{Compiled, Engine, Job, Result, error::invalid};

/// What to make of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// Machine code for one architecture.
    #[default]
    Cubin,
    /// PTX.
    Ptx,
    /// LTO IR.
    LtoIr,
    /// OptiX IR.
    OptixIr,
    /// A cubin for each real architecture and PTX for each virtual one, in one file.
    Fatbin,
}

impl Emit {
    const ALL: [(Self, &str, ArtifactKind); 5] = [
        (Self::Cubin, "cubin", ArtifactKind::Cubin),
        (Self::Ptx, "ptx", ArtifactKind::Ptx),
        (Self::LtoIr, "ltoir", ArtifactKind::LtoIr),
        (Self::OptixIr, "optixir", ArtifactKind::OptixIr),
        (Self::Fatbin, "fatbin", ArtifactKind::Fatbin),
    ];

    /// The artifact that it asks for.
    pub fn kind(self) -> ArtifactKind {
        Self::ALL[self as usize].2
    }
}

/// Its name, which is also its files' extension.
impl fmt::Display for Emit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

impl FromStr for Emit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| *name == text);
        found
            .map(|(emit, ..)| *emit)
            .ok_or_else(|| format!("choose one of {}", Self::ALL.map(|(_, name, _)| name).join(", ")))
    }
}

/// How to compile `.cu`, `.ll`, `.bc`, `.ptx`, `.ltoir` and `.cubin` files.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// The targets. Only a fatbin can have several.
    pub archs: Vec<Arch>,
    /// What to make.
    pub emit: Emit,
    /// Folders to search for headers.
    pub include_dirs: Vec<PathBuf>,
    /// Macros and their values.
    pub defines: Vec<(String, String)>,
    /// Name expressions to instantiate.
    pub name_expressions: Vec<String>,
    /// The only kernels to compile, or none for all.
    pub kernels: Vec<String>,
    /// Options in the spelling of the file's own compiler.
    pub raw_options: Vec<String>,
}

/// A file's content as its compiler takes it.
enum Source {
    Cuda(CudaProgram),
    Nvvm(NvvmProgram),
    Ptx(PtxProgram),
    Compiled(Artifact),
}

impl Source {
    fn new(name: &str, bytes: &[u8]) -> rtc_core::Result<Self> {
        Ok(match Path::new(name).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("cu" | "cuh") => Self::Cuda(CudaProgram::new(name, bytes)),
            Some("ll" | "bc") => Self::Nvvm(NvvmProgram::new(name, bytes)),
            Some("ptx") => Self::Ptx(PtxProgram::new(name, bytes)),
            Some("cubin" | "ltoir") => Self::Compiled(Artifact::from_bytes(name, bytes)?),
            _ => {
                return Err(invalid(
                    name,
                    "its extension is not .cu, .ll, .bc, .ptx, .cubin or .ltoir, so its kind is unknown",
                ));
            }
        })
    }
}

impl Recipe {
    /// Whether a file of this name is CUDA C++.
    pub fn is_cuda(name: &str) -> bool {
        matches!(Source::new(name, b""), Ok(Source::Cuda(_)))
    }

    /// NVRTC's options for one target.
    pub fn nvrtc_options(&self, arch: Arch) -> NvrtcOptions {
        let options = self.include_dirs.iter().fold(NvrtcOptions::new(arch), NvrtcOptions::include_dir);
        let options = self.defines.iter().fold(options, |options, (name, value)| options.define(name, value));
        options.lto(self.emit == Emit::LtoIr).optix_ir(self.emit == Emit::OptixIr).raw(&self.raw_options)
    }

    /// The targets as the compilers take them: virtual wherever no cubin is wanted.
    fn targets(&self) -> impl Iterator<Item = Arch> {
        self.archs.iter().map(|arch| {
            if matches!(self.emit, Emit::Cubin | Emit::Fatbin) { *arch } else { arch.to_virtual() }
        })
    }

    /// `None` where the source is already what is wanted.
    fn job(&self, source: &Source, arch: Arch) -> rtc_core::Result<Option<Job>> {
        let assemble =
            || self.kernels.iter().fold(PtxOptions::new(arch), |options, kernel| options.entry(kernel));
        let job = match (source, self.emit) {
            (Source::Cuda(program), _) => Job::cuda(program.clone(), self.nvrtc_options(arch)),
            (Source::Nvvm(program), Emit::Cubin | Emit::Fatbin)
                if !self.kernels.is_empty() && !arch.is_virtual() =>
            {
                Job::nvvm_to_cubin(program.clone(), NvvmOptions::new(arch).raw(&self.raw_options), assemble())
            }
            (Source::Nvvm(program), emit) if emit != Emit::OptixIr => Job::nvvm(
                program.clone(),
                NvvmOptions::new(arch).lto(emit == Emit::LtoIr).raw(&self.raw_options),
            ),
            (Source::Ptx(_), Emit::Ptx | Emit::Fatbin) if arch.is_virtual() => return Ok(None),
            (Source::Ptx(program), Emit::Cubin | Emit::Fatbin) => {
                Job::ptx(program.clone(), assemble().raw(&self.raw_options))
            }
            (Source::Compiled(input), Emit::Fatbin) if input.kind() == ArtifactKind::Cubin => {
                return Ok(None);
            }
            (Source::Compiled(input), Emit::Cubin | Emit::Ptx | Emit::Fatbin) => {
                let options = self
                    .kernels
                    .iter()
                    .fold(LinkOptions::new(arch), |options, kernel| options.keep_kernel(kernel));
                Job::link(Inputs::new().artifact(input.clone()), options.raw(&self.raw_options))
            }
            (_, emit) => {
                return Err(rtc_core::Error::InvalidOption(format!(
                    "this kind of file cannot be compiled to {}",
                    emit.kind()
                )));
            }
        };
        Ok(Some(job))
    }
}

impl Engine {
    /// Compiles one file's content by a recipe. The extension of `name` tells its kind.
    ///
    /// The artifact that the recipe asks for comes first. A fatbin is followed by the code of its first
    /// target, so that the result can be inspected.
    pub fn build(&self, name: &str, bytes: &[u8], recipe: &Recipe) -> Result<Compiled> {
        if recipe.archs.is_empty() || recipe.archs.len() > 1 && recipe.emit != Emit::Fatbin {
            return Err(rtc_core::Error::InvalidOption(
                "give one architecture, or several for a fatbin".to_owned(),
            )
            .into());
        }
        let source = match Source::new(name, bytes)? {
            Source::Cuda(program) => {
                Source::Cuda(recipe.name_expressions.iter().fold(program, CudaProgram::name_expression))
            }
            other => other,
        };
        let can_pick =
            matches!(recipe.emit, Emit::Cubin | Emit::Fatbin) || matches!(source, Source::Compiled(_));
        if !recipe.kernels.is_empty() && !can_pick {
            let reason =
                format!("kernels can be picked for a cubin or a fatbin, but not for {}", recipe.emit.kind());
            return Err(rtc_core::Error::InvalidOption(reason).into());
        }
        let one_target = |arch: Arch| match (&source, recipe.job(&source, arch)?) {
            (Source::Cuda(program), _) if !recipe.kernels.is_empty() && !arch.is_virtual() => {
                self.compile_kernels(program.clone(), recipe.nvrtc_options(arch), &recipe.kernels)
            }
            (_, Some(job)) => self.compile(job),
            (_, None) => Ok(Compiled::from(Artifact::from_bytes(name, bytes)?)),
        };
        let targets: Vec<_> = recipe.targets().collect();
        let mut parts = in_parallel(&targets, targets.len(), |arch| one_target(*arch))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        // A raw option can name another target, and a file that is passed through has its own.
        for (part, wanted) in parts.iter().zip(&recipe.archs) {
            let made = part.artifacts().first().and_then(Artifact::arch);
            if let Some(made) = made.filter(|made| !made.runs_on(wanted.number())) {
                return Err(
                    invalid(name, format!("it gives code for {made}, which cannot serve {wanted}")).into()
                );
            }
        }
        if recipe.emit == Emit::Fatbin {
            return self.pack(&parts);
        }
        let compiled = parts.swap_remove(0);
        compiled.artifact(recipe.emit.kind())?;
        Ok(compiled)
    }

    /// Packs the first artifact of each part into a fatbin, which is followed by the artifacts of the first part.
    pub fn pack(&self, parts: &[Compiled]) -> Result<Compiled> {
        let mut inputs = Inputs::new();
        for part in parts {
            if part.artifacts().first().is_some_and(|artifact| !inputs.artifacts().contains(artifact)) {
                inputs = inputs.output(part);
            }
        }
        let mut packed = self.compile(Job::fatbin(inputs, FatbinOptions::new()))?.after(parts);
        std::sync::Arc::make_mut(&mut packed.contents)
            .artifacts
            .extend(parts.iter().take(1).flat_map(Output::artifacts).cloned());
        Ok(packed)
    }

    /// Compiles one file's content by several recipes at once.
    pub fn build_each(&self, name: &str, bytes: &[u8], recipes: &[Recipe]) -> Vec<Result<Compiled>> {
        in_parallel(recipes, recipes.len(), |recipe| self.build(name, bytes, recipe))
    }

    /// Runs `work` on each file and its index, on enough threads to keep the workers busy. The largest
    /// file starts first, and the results are in the order of `files`.
    pub fn for_each_file<T: Send>(
        &self,
        files: &[PathBuf],
        work: impl Fn(usize, &Path) -> T + Sync,
    ) -> Vec<T> {
        let mut order: Vec<_> = (0..files.len()).collect();
        order.sort_by_cached_key(|&index| {
            std::cmp::Reverse(files[index].metadata().map_or(0, |file| file.len()))
        });
        // More threads than workers, so that the queue shows which headers are worth precompiling.
        let threads = if files.len() > 1 { 4 * self.workers() } else { 1 };
        let mut results = in_parallel(&order, threads, |&index| (index, work(index, &files[index])));
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// Maps items in order on up to `threads` threads, this one included.
fn in_parallel<I: Sync, T: Send>(items: &[I], threads: usize, work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads.min(items.len()))
            .flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain))
            .collect();
        let own = drain();
        let others = helpers
            .into_iter()
            .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        own.into_iter().chain(others).collect::<Vec<_>>()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
