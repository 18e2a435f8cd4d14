//! Code that is loaded into a context.

use std::{fmt, path::Path, sync::Arc};

use cudarc::{
    driver::{CudaContext, CudaModule, DeviceRepr},
    nvrtc::Ptx,
};
use rtc_core::{Artifact, ArtifactKind, Output, compilation_output::LoweredName, inspect};

use crate::{
    DynKernel, Error, JitOptions, Kernel, Result, Signature, Variable,
    driver::bindings::CUDA_ERROR_NOT_FOUND, driver_jit, function::Function, image::Image, loaded::Loaded,
    system::Device,
};

/// Compiled code in a context. It is cheap to clone, and can be used from any thread.
///
/// The same code is loaded into a context once, so all who load it share its variables. It is unloaded
/// when the last module, kernel and variable from it is dropped.
///
/// ```no_run
/// use rtc_driver::{InOut, Module};
///
/// let module = Module::load_file(&rtc_driver::context(0)?, "kernels.fatbin")?;
/// let scale = module.kernel::<(InOut<f32>, f32, u32)>("scale")?;
/// # Ok::<(), rtc_driver::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    /// The caller's own handle. `loaded` has that of whoever loaded the image first, and cudarc keeps separate
    /// settings for each handle to one context.
    context: Arc<CudaContext>,
    loaded: Arc<Loaded>,
    contents: Option<Arc<inspect::Module>>,
    lowered_names: Arc<[LoweredName]>,
}

impl Module {
    /// Loads an output's fatbin, else its cubin, else its PTX: the first whose architecture suits the context's GPU.
    ///
    /// # Errors
    /// [`Error::Load`] says why none of them can run on this GPU or under this driver.
    pub fn load(context: &Arc<CudaContext>, output: &(impl Output + ?Sized)) -> Result<Self> {
        Self::load_with(context, output, JitOptions::default())
    }

    /// Loads into the primary context of a device.
    ///
    /// # Errors
    /// Those of [`context`](crate::context) and of [`load`](Self::load).
    pub fn load_on_device(ordinal: usize, output: &(impl Output + ?Sized)) -> Result<Self> {
        Self::load(&crate::context(ordinal)?, output)
    }

    /// Loads a cubin, PTX or fatbin file.
    ///
    /// # Errors
    /// [`Error::Core`] if the file cannot be read or is damaged, and those of [`load`](Self::load).
    pub fn load_file(context: &Arc<CudaContext>, path: impl AsRef<Path>) -> Result<Self> {
        Self::load(context, &Artifact::from_file(path)?)
    }

    /// Loads with options for the driver's compiler. They apply where what is loaded is PTX.
    ///
    /// # Errors
    /// Those of [`load`](Self::load).
    pub fn load_with(
        context: &Arc<CudaContext>,
        output: &(impl Output + ?Sized),
        options: JitOptions,
    ) -> Result<Self> {
        let image = Image::choose(output, Device::of(context)?.capability)?;
        let options =
            if image.artifact.kind() == ArtifactKind::Ptx { options } else { JitOptions::default() };
        let loaded = Loaded::find_or_add(context, image.artifact, options);
        loaded.module.get_or_try_init(|| {
            context.bind_to_thread()?;
            let bytes =
                if options == JitOptions::default() { image.bytes() } else { options.compile(&image)? };
            context
                .load_module(Ptx::from_binary(bytes))
                .map_err(|error| driver_jit::explain(&image, &error.into()))
        })?;
        Ok(Self {
            context: context.clone(),
            loaded,
            contents: image.contents.map(Arc::new),
            lowered_names: output.lowered_names().into(),
        })
    }

    /// The same module under another of cudarc's handles to its context.
    pub(crate) fn with_context(&self, context: &Arc<CudaContext>) -> Self {
        Self { context: context.clone(), ..self.clone() }
    }

    /// Its context.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// cudarc's own module.
    pub fn cuda_module(&self) -> &Arc<CudaModule> {
        self.loaded.module()
    }

    /// Its kernels and variables. `None` for a fatbin whose entries are compressed together.
    pub fn contents(&self) -> Option<&inspect::Module> {
        self.contents.as_deref()
    }

    /// Finds a kernel by its symbol, its C++ name or a name expression, and checks `S` against its parameters.
    ///
    /// # Errors
    /// [`Error::Core`] if there is no such kernel, and [`Error::Signature`] if `S` does not fit it.
    pub fn kernel<S: Signature>(&self, name: impl Into<String>) -> Result<Kernel<S>> {
        self.dyn_kernel(name)?.typed()
    }

    /// Finds a kernel whose arguments are checked at each launch, for callers that learn them at run time.
    ///
    /// # Errors
    /// [`Error::Core`] if there is no such kernel.
    pub fn dyn_kernel(&self, name: impl Into<String>) -> Result<DynKernel> {
        let name = name.into();
        let declared = self.contents().map(|contents| contents.kernel(&name)).transpose()?;
        let symbol = declared.map_or_else(|| self.symbol(&name), |kernel| Ok(&kernel.symbol))?;
        let function =
            Function::new(&self.loaded, symbol).map_err(|error| not_found(error, "kernel", &name))?;
        let declared = declared.cloned().map_or_else(|| function.ask_driver_for_params(), Ok)?;
        Ok(DynKernel::new(Arc::new(function), declared))
    }

    /// Finds a `__device__`, `__managed__` or `__constant__` variable: one `T`, or an array of them.
    ///
    /// # Errors
    /// [`Error::Core`] if there is no such variable, and [`Error::Signature`] if its size is no multiple of that of
    /// `T`.
    pub fn variable<T: DeviceRepr + Copy>(&self, name: impl Into<String>) -> Result<Variable<T>> {
        let name = name.into();
        let declared = self.contents().map(|contents| contents.variable(&name)).transpose()?;
        let symbol = declared.map_or_else(|| self.symbol(&name), |variable| Ok(&variable.symbol))?;
        Variable::new(self.loaded.clone(), symbol).map_err(|error| not_found(error, "variable", &name))
    }

    /// The symbol for a name, where the module's contents cannot tell.
    fn symbol<'a>(&'a self, name: &'a str) -> Result<&'a str> {
        if name.contains('\0') {
            return Err(rtc_core::Error::NotFound("a name cannot hold a NUL byte".to_owned()).into());
        }
        Ok(LoweredName::find(&self.lowered_names, name).unwrap_or(name))
    }
}

fn not_found(error: Error, what: &str, name: &str) -> Error {
    match error {
        Error::Driver { code: CUDA_ERROR_NOT_FOUND, .. } => {
            rtc_core::Error::NotFound(format!("no {what} `{name}` for this GPU")).into()
        }
        other => other,
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> =
            self.contents.iter().flat_map(|contents| &contents.kernels).map(inspect::Kernel::name).collect();
        f.debug_struct("Module")
            .field("device", &self.context().ordinal())
            .field("kernels", &kernels)
            .finish()
    }
}
