//! From one source file to its images and kernels.

use std::collections::BTreeMap;

use rtc_jit::{
    Arch, Compiled, Engine, Output, Result,
    core::inspect,
    files::{self, Recipe, Source},
};

use crate::declarations;

/// What one file became.
pub(crate) struct Unit {
    pub(crate) images: Vec<Compiled>,
    /// Each with the index of its image.
    pub(crate) kernels: Vec<(inspect::Kernel, usize)>,
    /// The module is split, and its last image is the PTX of all of it.
    pub(crate) has_fallback: bool,
}

/// One file, and how it is to be compiled.
pub(crate) struct Plan<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) source: Source,
    pub(crate) recipe: Recipe,
    pub(crate) archs: &'a [Arch],
}

impl Plan<'_> {
    /// Makes one fatbin.
    pub(crate) fn compile_whole(&self) -> Result<Unit> {
        let parts = self.recipe.build(self.engine, &self.source, self.archs)?;
        let modules = parts.iter().map(Output::inspect).collect::<Result<Vec<_>, _>>()?;
        let kernels = self.declare(self.archs.iter().copied().zip(modules));
        Ok(Unit {
            images: vec![files::pack(self.engine, &parts)?],
            kernels: kernels.into_iter().map(|kernel| (kernel, 0)).collect(),
            has_fallback: false,
        })
    }

    /// The kernels with their types. `#if` can give each target other kernels; a later target's declaration wins.
    pub(crate) fn declare(
        &self,
        modules: impl DoubleEndedIterator<Item = (Arch, inspect::Module)>,
    ) -> Vec<inspect::Kernel> {
        let mut kernels = BTreeMap::new();
        for (arch, module) in modules.rev() {
            let mut new = module.kernels;
            new.retain(|kernel| !kernels.contains_key(&kernel.symbol));
            // nvcc has told the types already.
            if let Source::Cuda(program) = &self.source
                && !self.recipe.uses_nvcc
            {
                declarations::learn(self.engine, program, &self.recipe.nvrtc_options(arch), &mut new);
            }
            kernels.extend(new.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)));
        }
        kernels.into_values().collect()
    }
}
