use std::sync::Arc;

use cudarc::driver::CudaContext;
use rtc_core::Artifact;

use crate::{Module, Result};

/// Compiled code that is part of this executable, as `rtc-build` generates it.
#[derive(Clone, Copy)]
pub struct Embedded {
    /// The name of its source, for messages.
    pub name: &'static str,
    /// A fatbin, a cubin or PTX.
    pub bytes: &'static [u8],
}

impl Embedded {
    /// Loads it into a context, unless it is there already.
    pub fn load(&self, context: &Arc<CudaContext>) -> Result<Module> {
        Module::load(context, &Artifact::from_bytes(self.name, self.bytes)?)
    }
}

impl std::fmt::Debug for Embedded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Embedded({}, {} bytes)", self.name, self.bytes.len())
    }
}
