//! A program that remembers its source.

use std::{ops::Deref, sync::Arc};

use cudarc::driver::CudaContext;
use rtc_core::{CudaProgram, NvrtcOptions};
use rtc_jit::Compiled;

use crate::{Jit, Module, Result};

/// CUDA C++ that is compiled and loaded. Its kernels and variables come from [`Module`], which it dereferences to.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    jit: Jit,
    source: CudaProgram,
    options: NvrtcOptions,
    compiled: Compiled,
    /// Its options named another target than its `Jit` would have chosen.
    has_own_target: bool,
}

impl Program {
    pub(super) fn load(
        jit: Jit,
        source: CudaProgram,
        options: NvrtcOptions,
        compiled: Compiled,
    ) -> Result<Self> {
        let module = Module::load(&jit.context, &compiled)?;
        Ok(Self { module, has_own_target: options.arch() != jit.arch, jit, source, options, compiled })
    }

    /// The compiler's output, with its warnings.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// The same program in another context. It is compiled again only for another kind of GPU.
    ///
    /// # Errors
    /// [`Error::Load`](crate::Error::Load) if its options name a target of their own, which cannot run there.
    pub fn on(&self, context: &Arc<CudaContext>) -> Result<Self> {
        let jit = self.jit.on(context)?;
        if jit.arch == self.jit.arch || self.has_own_target {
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
