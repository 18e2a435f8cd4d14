//! Code that is loaded into a context.

use std::{
    collections::HashMap,
    fmt,
    hash::BuildHasher,
    path::Path,
    sync::{Arc, LazyLock, Mutex, Weak},
};

use cudarc::{
    driver::{CudaContext, CudaModule, CudaStream, DeviceRepr},
    nvrtc::Ptx,
};
use once_cell::sync::OnceCell;
use rtc_core::{Artifact, ArtifactKind, Output, compilation_output::LoweredName, inspect};

use crate::{
    DynKernel, Error, JitOptions, Kernel, Result, Signature, Variable,
    driver::bindings::CUDA_ERROR_NOT_FOUND, driver_jit, function::Function, image::Image, lock,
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
    /// As the caller gave it. cudarc tracks streams for each handle, and `loaded` has the first caller's.
    context: Arc<CudaContext>,
    loaded: Arc<Loaded>,
    contents: Option<Arc<inspect::Module>>,
    lowered_names: Arc<[LoweredName]>,
}

pub(crate) struct Loaded {
    pub(crate) context: Arc<CudaContext>,
    image: Artifact,
    module: OnceCell<Arc<CudaModule>>,
    merging_stream: OnceCell<Arc<CudaStream>>,
    /// One for each symbol, because a function's attributes are shared by all its users.
    functions: Mutex<HashMap<String, Weak<Function>>>,
}

/// A context's address, the options that an image was loaded with, and a hash of its size and its start.
type Bucket = (usize, JitOptions, u64);

static LOADED: LazyLock<Mutex<HashMap<Bucket, Vec<Weak<Loaded>>>>> = LazyLock::new(Mutex::default);

impl Loaded {
    fn find_or_add(context: &Arc<CudaContext>, image: &Artifact, options: JitOptions) -> Arc<Self> {
        const HASHED_BYTES: usize = 64 << 10;
        let bytes = image.as_bytes();
        let mut all = lock(&LOADED);
        if all.len() == all.capacity() {
            all.retain(|_, bucket| bucket.iter().any(|loaded| loaded.strong_count() > 0));
        }
        let hash = all.hasher().hash_one((bytes.len(), &bytes[..bytes.len().min(HASHED_BYTES)]));
        let bucket = all.entry((context.cu_ctx().addr(), options, hash)).or_default();
        bucket.retain(|loaded| loaded.strong_count() > 0);
        if let Some(known) =
            bucket.iter().filter_map(Weak::upgrade).find(|known| known.image.as_bytes() == bytes)
        {
            return known;
        }
        let added = Arc::new(Self {
            context: context.clone(),
            image: image.clone(),
            module: OnceCell::new(),
            functions: Mutex::default(),
            merging_stream: OnceCell::new(),
        });
        bucket.push(Arc::downgrade(&added));
        added
    }

    /// A stream that runs nothing, and only waits for events on behalf of this module's launches.
    pub(crate) fn merging_stream(&self) -> Result<&CudaStream> {
        Ok(self.merging_stream.get_or_try_init(|| self.context.new_stream())?)
    }

    pub(crate) fn module(&self) -> &Arc<CudaModule> {
        self.module.wait()
    }
}

impl Module {
    /// Loads an output's fatbin, else its cubin, else its PTX: the first that can run on the context's GPU.
    ///
    /// # Errors
    /// [`Error::Load`] says why none of them can run on this GPU or under this driver.
    pub fn load(context: &Arc<CudaContext>, output: &(impl Output + ?Sized)) -> Result<Self> {
        Self::load_with(context, output, JitOptions::default())
    }

    /// Loads into the primary context of a device.
    pub fn load_on_device(ordinal: usize, output: &(impl Output + ?Sized)) -> Result<Self> {
        Self::load(&crate::context(ordinal)?, output)
    }

    /// Loads a cubin, PTX or fatbin file.
    pub fn load_file(context: &Arc<CudaContext>, path: impl AsRef<Path>) -> Result<Self> {
        Self::load(context, &Artifact::from_file(path)?)
    }

    /// Loads with options for the driver's compiler. They apply where what is loaded is PTX.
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
    pub fn kernel<S: Signature>(&self, name: impl Into<String>) -> Result<Kernel<S>> {
        self.dyn_kernel(name)?.typed()
    }

    /// Finds a kernel whose arguments are checked at each launch, for callers that learn them at run time.
    pub fn dyn_kernel(&self, name: impl Into<String>) -> Result<DynKernel> {
        let name = name.into();
        let declared = self.contents().map(|contents| contents.kernel(&name)).transpose()?;
        let symbol = declared.map_or_else(|| self.symbol(&name), |kernel| Ok(&kernel.symbol))?;
        let mut functions = lock(&self.loaded.functions);
        let function = match functions.get(symbol).and_then(Weak::upgrade) {
            Some(function) => function,
            None => Arc::new(
                Function::new(&self.loaded, symbol).map_err(|error| not_found(error, "kernel", &name))?,
            ),
        };
        functions.insert(symbol.to_owned(), Arc::downgrade(&function));
        let declared = declared.cloned().map_or_else(|| function.ask_driver_for_params(), Ok)?;
        Ok(DynKernel::new(function, declared))
    }

    /// Finds a `__device__`, `__managed__` or `__constant__` variable: one `T`, or an array of them.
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
