//! A module whose kernels are compiled as they are asked for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cudarc::driver::{CudaContext, DeviceRepr};
use rtc_jit::OnDemand;

use crate::{Kernel, Module, Result, Signature, Variable, check::check, lock};

/// A module whose kernels are compiled and loaded when they are first asked for, and then stay loaded.
#[derive(Clone, Debug)]
pub struct LazyProgram {
    context: Arc<CudaContext>,
    code: OnDemand,
    /// By symbol, or all under the empty name where the module could not be split.
    loaded: Arc<Mutex<HashMap<String, Module>>>,
}

impl LazyProgram {
    pub(super) fn new(context: &Arc<CudaContext>, code: OnDemand) -> Self {
        Self { context: context.clone(), code, loaded: Arc::default() }
    }

    /// The kernels that it has, and whether it could be split.
    pub fn code(&self) -> &OnDemand {
        &self.code
    }

    /// The loaded module that holds this kernel.
    ///
    /// # Errors
    /// Those of [`Jit::program`](crate::Jit::program), and [`Error::Core`](crate::Error::Core) if there is no such
    /// kernel.
    pub fn module(&self, kernel: &str) -> Result<Module> {
        let symbol = &self.code.module().kernel(kernel)?.symbol;
        let name = if self.code.whole_because().is_some() { "" } else { symbol };
        if let Some(module) = lock(&self.loaded).get(name) {
            return Ok(module.clone());
        }
        let module = Module::load(&self.context, &self.code.kernels(&[symbol])?)?;
        Ok(lock(&self.loaded).entry(name.to_owned()).or_insert(module).clone())
    }

    /// Finds a variable. Where kernels use one, they all lie in one module with it.
    ///
    /// # Errors
    /// Those of [`module`](Self::module) and of [`Module::variable`].
    pub fn variable<T: DeviceRepr + Copy>(&self, name: impl Into<String>) -> Result<Variable<T>> {
        let first = self.code.module().kernels.first().map_or("", |kernel| &kernel.symbol);
        self.module(first)?.variable(name)
    }

    /// Compiles a kernel, or finds it in the cache, loads it and checks `S` against its parameters.
    ///
    /// # Errors
    /// Those of [`module`](Self::module) and of [`Module::kernel`].
    pub fn kernel<S: Signature>(&self, name: impl Into<String>) -> Result<Kernel<S>> {
        let name = name.into();
        // The cubin alone does not tell floats from integers.
        let declared = self.code.module().kernel(&name)?;
        check(declared, S::host_types().into_iter())?;
        self.module(&name)?.kernel(&declared.symbol)
    }
}
