use std::{fmt, sync::Arc};

use cudarc::driver::CudaContext;
use once_cell::sync::OnceCell;
use rtc_core::Artifact;

use crate::{Error, Module, Result};

/// Compiled code that is part of this executable, as `rtc-build` generates it.
pub struct Embedded {
    name: &'static str,
    bytes: &'static [u8],
    checked: OnceCell<Artifact>,
}

impl Embedded {
    /// A fatbin, a cubin or PTX that messages call `name`.
    pub const fn new(name: &'static str, bytes: &'static [u8]) -> Self {
        Self { name, bytes, checked: OnceCell::new() }
    }

    /// The code.
    pub fn artifact(&self) -> Result<&Artifact> {
        Ok(self.checked.get_or_try_init(|| Artifact::from_bytes(self.name, self.bytes))?)
    }

    /// Loads it into a context, unless it is there already.
    pub fn load(&self, context: &Arc<CudaContext>) -> Result<Module> {
        Module::load(context, self.artifact()?)
    }

    /// Loads it or, if it cannot run on the context's GPU, `fallback`.
    pub fn load_or(&self, fallback: &Self, context: &Arc<CudaContext>) -> Result<Module> {
        match self.load(context) {
            Err(refusal @ Error::Load { .. }) => fallback.load(context).map_err(|_| refusal),
            loaded => loaded,
        }
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Embedded({}, {} bytes)", self.name, self.bytes.len())
    }
}
