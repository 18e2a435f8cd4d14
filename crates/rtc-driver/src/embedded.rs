//! Code that `rtc-build` has put into the executable.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaContext;
use rtc_core::Artifact;

use crate::{Module, Result, lock};

/// Compiled code that is part of this executable, as `rtc-build` generates it.
///
/// Once it is loaded into a context it stays there, as code from nvcc does, so its variables keep their values.
pub struct Embedded {
    name: &'static str,
    bytes: &'static [u8],
    loaded: Mutex<Vec<Module>>,
}

impl Embedded {
    /// A fatbin, a cubin or PTX that messages call `name`.
    pub const fn new(name: &'static str, bytes: &'static [u8]) -> Self {
        Self { name, bytes, loaded: Mutex::new(Vec::new()) }
    }

    /// Loads it into a context, unless it is there already.
    ///
    /// # Errors
    /// Those of [`Module::load`].
    pub fn load(&self, context: &Arc<CudaContext>) -> Result<Module> {
        let mut loaded = lock(&self.loaded);
        if let Some(module) = loaded.iter().find(|module| is_in(module, context)) {
            return Ok(module.with_context(context));
        }
        let module = Module::load(context, &Artifact::from_bytes(self.name, self.bytes)?)?;
        loaded.push(module.clone());
        Ok(module)
    }

    /// Lets go of a context, which this otherwise keeps alive. Kernels that are still held stay usable.
    pub fn unload(&self, context: &CudaContext) {
        lock(&self.loaded).retain(|module| !is_in(module, context));
    }
}

fn is_in(module: &Module, context: &CudaContext) -> bool {
    module.context().cu_ctx() == context.cu_ctx()
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Embedded({}, {} bytes)", self.name, self.bytes.len())
    }
}
