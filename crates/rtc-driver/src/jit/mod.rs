//! Compiling for a context's device.

mod lazy;
mod program;

use std::sync::Arc;

use cudarc::driver::CudaContext;
pub use lazy::LazyProgram;
pub use program::Program;
use rtc_core::{Arch, CudaProgram, Features, NvrtcOptions};
use rtc_jit::{Config, Engine, Job};

use crate::{Module, Result, Target, system::Device};

/// Compiles for one context's device, and loads into it. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Jit {
    context: Arc<CudaContext>,
    engine: Engine,
    arch: Arch,
}

/// CUDA C++ for [`Jit::program`]: text, or a [`CudaProgram`] with a name, headers and name expressions.
#[derive(Clone, Debug)]
pub struct Source(CudaProgram);

impl From<CudaProgram> for Source {
    fn from(program: CudaProgram) -> Self {
        Self(program)
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for Source {
    fn from(text: &T) -> Self {
        Self(CudaProgram::new("program.cu", text.as_ref()))
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        Self::from(&text)
    }
}

impl Jit {
    /// Chooses a toolkit and a target for the context's GPU and driver, as [`Target::for_device`] does.
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Self::with(context, Config::default(), Features::Portable)
    }

    /// The same with other settings for the engine, and for the `a` or `f` variant of the target.
    pub fn with(context: &Arc<CudaContext>, config: Config, features: Features) -> Result<Self> {
        let Target { toolkit, arch } =
            Target::choose(&Device::of(context)?, config.chosen_toolkit(), features)?;
        Ok(Self { context: context.clone(), engine: config.toolkit(toolkit).build()?, arch })
    }

    /// The same engine for another context, whose GPU can be of another kind.
    pub fn on(&self, context: &Arc<CudaContext>) -> Result<Self> {
        let target =
            Target::choose(&Device::of(context)?, Some(self.engine.toolkit()), self.arch.features())?;
        Ok(Self { context: context.clone(), engine: self.engine.clone(), arch: target.arch })
    }

    /// Its context.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Its engine, for batches and statistics.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// What it compiles for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// NVRTC's default options for its target.
    pub fn options(&self) -> NvrtcOptions {
        NvrtcOptions::new(self.arch)
    }

    /// Compiles CUDA C++, or finds it in the cache, and loads it.
    pub fn program(&self, source: impl Into<Source>) -> Result<Program> {
        self.program_with(source, self.options())
    }

    /// The same with options, which normally start from [`options`](Self::options).
    pub fn program_with(&self, source: impl Into<Source>, options: NvrtcOptions) -> Result<Program> {
        Program::new(self, source.into().0, options)
    }

    /// Runs any job, such as NVVM IR or a link, and loads its result.
    pub fn load(&self, job: Job) -> Result<Module> {
        Module::load(&self.context, &self.engine.compile(job)?)
    }

    /// Prepares a large module of which only some kernels will be used. See [`OnDemand`](rtc_jit::OnDemand).
    pub fn on_demand(&self, source: impl Into<Source>, options: NvrtcOptions) -> Result<LazyProgram> {
        Ok(LazyProgram::new(&self.context, self.engine.on_demand(source.into().0, options)?))
    }
}
