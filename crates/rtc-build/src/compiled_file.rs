//! One source file as its fatbins and the declarations of its kernels.

use std::collections::BTreeMap;

use rtc_jit::{
    Engine,
    core::inspect::Kernel,
    files::{Fatbins, FileOptions, Source},
};

use crate::declarations;

pub(crate) struct CompiledFile {
    pub(crate) fatbins: Fatbins,
    /// Those of all targets, sorted by symbol.
    pub(crate) kernels: Vec<Kernel>,
}

impl CompiledFile {
    /// Learns the types of the kernels in `fatbins`, which were compiled from `source` with `options`.
    pub(crate) fn new(engine: &Engine, source: &Source, options: &FileOptions, fatbins: Fatbins) -> Self {
        let mut kernels = BTreeMap::new();
        // `#if` can declare a kernel differently for each target, and the last target's declaration is taken.
        for (arch, module) in fatbins.modules.iter().rev() {
            let is_new = |kernel: &&Kernel| !kernels.contains_key(&kernel.symbol);
            let mut new: Vec<_> = module.kernels.iter().filter(is_new).cloned().collect();
            // nvcc has told the types already.
            if let Source::Cuda(program) = source
                && !options.uses_nvcc
            {
                declarations::learn(engine, program, &options.nvrtc_options(*arch), &mut new);
            }
            kernels.extend(new.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)));
        }
        Self { fatbins, kernels: kernels.into_values().collect() }
    }
}
