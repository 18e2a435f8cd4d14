//! Compiling for a context's device.

mod lazy;
mod program;

use std::{path::Path, sync::Arc};

use cudarc::driver::CudaContext;
pub use lazy::LazyProgram;
pub use program::Program;
use rtc_core::{Arch, CudaProgram, Features, NvrtcOptions};
use rtc_jit::{Config, Engine, Job, Pending, Warming};

use crate::{Error, Module, Result, Target, system::Device, target::Wanted};

/// Compiles for one context's device, and loads into it. It is cheap to clone.
///
/// ```no_run
/// use rtc_driver::{InOut, Jit};
///
/// let jit = Jit::new(&rtc_driver::context(0)?)?;
/// let program = jit.program("__global__ void clear(float* x) { x[threadIdx.x] = 0; }")?;
/// let clear = program.kernel::<(InOut<f32>,)>("clear")?;
/// # Ok::<(), rtc_driver::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Jit {
    context: Arc<CudaContext>,
    engine: Engine,
    arch: Arch,
    wanted: Wanted,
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
    ///
    /// # Errors
    /// [`Error::Core`] if there is no toolkit, and [`Error::NoTarget`] if none suits the GPU and the driver.
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Self::with(context, Config::default(), Features::Portable)
    }

    /// The same with other settings for the engine, and for the `a` or `f` variant of the target.
    ///
    /// # Errors
    /// Those of [`new`](Self::new).
    pub fn with(context: &Arc<CudaContext>, config: Config, features: Features) -> Result<Self> {
        Self::wanting(context, config, Wanted::Exactly(features))
    }

    /// The same for the most specific target that the GPU and a toolkit have: `sm_90a` on an H100, and `sm_80` on
    /// an A100.
    ///
    /// # Errors
    /// Those of [`new`](Self::new).
    pub fn most_specific(context: &Arc<CudaContext>, config: Config) -> Result<Self> {
        Self::wanting(context, config, Wanted::MostSpecific)
    }

    fn wanting(context: &Arc<CudaContext>, config: Config, wanted: Wanted) -> Result<Self> {
        let Target { toolkit, arch } =
            Target::choose(&Device::of(context)?, config.chosen_toolkit(), wanted)?;
        Ok(Self { context: context.clone(), engine: config.toolkit(toolkit).build()?, arch, wanted })
    }

    /// The same engine for another context, whose GPU can be of another kind.
    ///
    /// # Errors
    /// [`Error::NoTarget`] if the engine's toolkit cannot compile for that GPU.
    pub fn on(&self, context: &Arc<CudaContext>) -> Result<Self> {
        let target = Target::choose(&Device::of(context)?, Some(self.engine.toolkit()), self.wanted)?;
        Ok(Self { context: context.clone(), arch: target.arch, ..self.clone() })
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
    ///
    /// # Errors
    /// [`Error::Core`] with the compiler's messages, [`Error::Engine`] after a crash or a timeout, and
    /// [`Error::Load`] if the driver refuses the code.
    pub fn program(&self, source: impl Into<Source>) -> Result<Program> {
        self.program_with(source, self.options())
    }

    /// The same with options, which normally start from [`options`](Self::options).
    ///
    /// # Errors
    /// Those of [`program`](Self::program).
    pub fn program_with(&self, source: impl Into<Source>, options: NvrtcOptions) -> Result<Program> {
        let source = source.into().0;
        let compiled = self.engine.compile(Job::cuda(source.clone(), options.clone()))?;
        Program::load(self.clone(), source, options, compiled)
    }

    /// The same without blocking. The result can be polled, waited for or awaited.
    pub fn submit_program(
        &self,
        source: impl Into<Source>,
        options: NvrtcOptions,
    ) -> Pending<Program, Error> {
        let source = source.into().0;
        let jit = self.clone();
        let job = Job::cuda(source.clone(), options.clone());
        self.engine.submit_then(job, move |compiled| Program::load(jit, source, options, compiled))
    }

    /// Runs any job, such as NVVM IR or a link, and loads its result.
    ///
    /// # Errors
    /// Those of [`program`](Self::program).
    pub fn load(&self, job: Job) -> Result<Module> {
        Module::load(&self.context, &self.engine.compile(job)?)
    }

    /// The same without blocking. Mark the job as [`background`](Job::background) to let all others go first.
    pub fn submit(&self, job: Job) -> Pending<Module, Error> {
        let context = self.context.clone();
        self.engine.submit_then(job, move |compiled| Module::load(&context, &compiled))
    }

    /// Starts to compile the jobs of a record for its target, in the background. See [`Engine::warm`].
    ///
    /// # Errors
    /// Those of [`Engine::warm`].
    pub fn warm(&self, record: impl AsRef<Path>) -> Result<Warming> {
        Ok(self.engine.warm(record, self.arch)?)
    }

    /// Prepares a large module of which only some kernels will be used. See [`OnDemand`](rtc_jit::OnDemand).
    ///
    /// # Errors
    /// Those of [`Engine::on_demand`].
    pub fn on_demand(&self, source: impl Into<Source>, options: NvrtcOptions) -> Result<LazyProgram> {
        Ok(LazyProgram::new(&self.context, self.engine.on_demand(source.into().0, options)?))
    }
}
