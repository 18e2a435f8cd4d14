use std::{
    ops::Deref,
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaContext;
use rtc_core::{Arch, CudaProgram, Features, NvrtcOptions, Toolkit, toolkit::Search};
use rtc_jit::{Compiled, Config, Engine, Job, OnDemand};

use crate::{
    Kernel, Module, Result, Signature, choose_target, lock,
    system::{Device, driver_version},
};

/// Compiles for one context's device, and loads into it. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Jit {
    context: Arc<CudaContext>,
    engine: Engine,
    arch: Arch,
}

/// CUDA C++ for [`Jit::program`]: text, or a [`CudaProgram`] with a name, headers and name expressions.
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
    /// Chooses a toolkit and a target for the context's GPU and driver, by [`choose_target`].
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Self::with(context, Config::default(), Features::Portable)
    }

    /// The same with other settings for the engine, and for the `a` or `f` variant of the target.
    pub fn with(context: &Arc<CudaContext>, config: Config, features: Features) -> Result<Self> {
        let (gpu, driver) = (Device::get(context.cu_device())?.capability, driver_version()?);
        let choose = |toolkits: &[Toolkit]| {
            choose_target(gpu, driver, &toolkits.iter().map(Toolkit::version).collect::<Vec<_>>(), features)
        };
        let first =
            config.chosen_toolkit().cloned().map_or_else(Toolkit::find, Ok).map_err(rtc_core::Error::from)?;
        let mut toolkits = vec![first];
        // The others are looked for only if the first is less than ideal.
        let is_ideal =
            choose(&toolkits).is_ok_and(|target| target.arch.number() == gpu && !target.arch.is_virtual());
        if !is_ideal && config.chosen_toolkit().is_none() {
            let others: Vec<_> =
                Search::from_env().all().into_iter().filter(|other| *other != toolkits[0]).collect();
            toolkits.extend(others);
        }
        let target = choose(&toolkits)?;
        Ok(Self {
            context: context.clone(),
            engine: config.toolkit(toolkits.swap_remove(target.toolkit)).build()?,
            arch: target.arch,
        })
    }

    /// The same engine for another context, whose GPU can be of another kind.
    pub fn on(&self, context: &Arc<CudaContext>) -> Result<Self> {
        let gpu = Device::get(context.cu_device())?.capability;
        let target =
            choose_target(gpu, driver_version()?, &[self.engine.toolkit().version()], self.arch.features())?;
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
        let source = source.into().0;
        let job = Job::cuda(source.clone(), options.clone());
        let (compiled, module) =
            self.engine.compile_and(job, |compiled| Module::load(&self.context, compiled))?;
        Ok(Program { module: module?, jit: self.clone(), source, options, compiled })
    }

    /// Runs any job, such as NVVM IR or a link, and loads its result.
    pub fn load(&self, job: Job) -> Result<Module> {
        Module::load(&self.context, &self.engine.compile(job)?)
    }

    /// Prepares a large module of which only some kernels will be used. See [`OnDemand`].
    pub fn on_demand(&self, source: impl Into<Source>, options: NvrtcOptions) -> Result<LazyProgram> {
        Ok(LazyProgram {
            context: self.context.clone(),
            code: self.engine.on_demand(source.into().0, options)?,
            whole: Arc::default(),
        })
    }
}

/// CUDA C++ that is compiled and loaded. Its kernels and variables come from [`Module`], which it dereferences to.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    jit: Jit,
    source: CudaProgram,
    options: NvrtcOptions,
    compiled: Compiled,
}

impl Program {
    /// The compiler's output, with its warnings.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// The same program in another context. It is compiled again only for another kind of GPU.
    pub fn on(&self, context: &Arc<CudaContext>) -> Result<Self> {
        let jit = self.jit.on(context)?;
        if jit.arch == self.jit.arch {
            return Ok(Self { module: Module::load(context, &self.compiled)?, jit, ..self.clone() });
        }
        jit.program_with(self.source.clone(), self.options.clone().with_arch(jit.arch))
    }
}

impl Deref for Program {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

/// A module whose kernels are compiled and loaded when they are first asked for.
#[derive(Clone, Debug)]
pub struct LazyProgram {
    context: Arc<CudaContext>,
    code: OnDemand,
    /// Keeps the variables of a module that could not be split, while none of its kernels is held.
    whole: Arc<Mutex<Option<Module>>>,
}

impl LazyProgram {
    /// The kernels that it has, and whether it could be split.
    pub fn code(&self) -> &OnDemand {
        &self.code
    }

    /// A loaded module that holds this kernel and, if the program has any, all its variables.
    pub fn module(&self, kernel: &str) -> Result<Module> {
        let module = Module::load(&self.context, &self.code.kernels(&[kernel])?)?;
        if self.code.whole_because().is_some() {
            *lock(&self.whole) = Some(module.clone());
        }
        Ok(module)
    }

    /// Compiles a kernel, or finds it in the cache, loads it and checks `S` against its parameters.
    pub fn kernel<S: Signature>(&self, name: impl Into<String>) -> Result<Kernel<S>> {
        let name = name.into();
        // The cubin alone does not tell floats from integers.
        let declared = self.code.module().kernel(&name, self.code.lowered_names())?;
        crate::check::check(declared, S::host_types().into_iter())?;
        self.module(&name)?.kernel(&declared.symbol)
    }
}
