//! A file as fatbins, for shipping: one for the whole module, or one for each group of its kernels.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use rtc_core::{Arch, CudaProgram, FatbinOptions, Output, compilation_output::Inputs, inspect::Module};

use super::{Emit, FileOptions, Source};
use crate::{Compiled, Engine, Job, OnDemand, Result, parallel};

/// A module with fewer kernels gains too little from being split.
const FEWEST_KERNELS_TO_SPLIT: usize = 16;

/// The fatbins that together hold all kernels of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fatbins {
    /// The fatbins.
    pub images: Vec<Compiled>,
    /// The kernels and variables for each target. `#if` can make them differ.
    pub modules: Vec<(Arch, Module)>,
    /// Empty unless the module was split.
    image_of: HashMap<String, usize>,
}

impl Fatbins {
    /// The index of the image that holds the kernel with this symbol.
    pub fn image_of(&self, symbol: &str) -> usize {
        self.image_of.get(symbol).copied().unwrap_or(0)
    }

    /// `parts` has one result for each target.
    fn whole(engine: &Engine, archs: &[Arch], parts: &[Compiled]) -> Result<Self> {
        let modules = parts.iter().map(Output::inspect).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            images: vec![pack(engine, parts)?],
            modules: archs.iter().copied().zip(modules).collect(),
            image_of: HashMap::new(),
        })
    }

    /// `modules` has one for each target.
    fn split(engine: &Engine, archs: &[Arch], modules: &[OnDemand]) -> Result<Self> {
        let groups = group_kernels(modules.iter().flat_map(OnDemand::kernel_sizes).collect());
        let linked = parallel::try_each(modules, |module| link_groups(module, &groups))?;
        let mut parts_of_images: Vec<Vec<Compiled>> = Vec::new();
        let mut image_of = HashMap::new();
        for (image, group) in groups.iter().enumerate() {
            parts_of_images.push(linked.iter().map(|of_target| of_target[image].clone()).collect());
            image_of.extend(group.iter().map(|&symbol| (symbol.to_owned(), image)));
        }
        Ok(Self {
            images: parallel::try_each(&parts_of_images, |parts| pack(engine, parts))?,
            modules: archs.iter().copied().zip(modules.iter().map(OnDemand::module).cloned()).collect(),
            image_of,
        })
    }
}

/// Packs the first artifact of each part into a fatbin. The artifacts of the first part follow it, so that
/// the result can be inspected.
///
/// # Errors
/// Those of [`Engine::compile`]. It needs CUDA 12.4 or later.
pub fn pack(engine: &Engine, parts: &[Compiled]) -> Result<Compiled> {
    let mut inputs = Inputs::new();
    for part in parts {
        if part.artifacts().first().is_some_and(|artifact| !inputs.artifacts().contains(artifact)) {
            inputs = inputs.output(part);
        }
    }
    let mut packed = engine.compile(Job::fatbin(inputs, FatbinOptions::new()))?.after(parts);
    if let Some(first) = parts.first() {
        Arc::make_mut(&mut packed.contents).artifacts.extend_from_slice(first.artifacts());
    }
    Ok(packed)
}

impl FileOptions {
    /// Compiles a source into one fatbin for all these targets, whatever [`emit`](Self::emit) says.
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile).
    pub fn compile_to_fatbin(&self, engine: &Engine, source: &Source, archs: &[Arch]) -> Result<Fatbins> {
        Fatbins::whole(engine, archs, &self.for_fatbin().compile(engine, source, archs)?)
    }

    /// The same, but the kernels of a large module are optimised in groups, in parallel, and each group gets a
    /// fatbin. A module that is small, or that [cannot be split](OnDemand), still gives one.
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile).
    pub fn compile_to_split_fatbins(
        &self,
        engine: &Engine,
        source: &Source,
        archs: &[Arch],
    ) -> Result<Fatbins> {
        if let Source::Cuda(program) = source
            && let Some(modules) = self.for_fatbin().modules_to_split(engine, program, archs)?
        {
            return Fatbins::split(engine, archs, &modules);
        }
        self.compile_to_fatbin(engine, source, archs)
    }

    /// The module for each target, if it can be split and is large enough for all of them.
    fn modules_to_split(
        &self,
        engine: &Engine,
        program: &CudaProgram,
        archs: &[Arch],
    ) -> Result<Option<Vec<OnDemand>>> {
        let open = |&arch: &Arch| -> Result<_> {
            let options = self.cuda_options(arch);
            // A raw option can name another target. The compile of the whole module judges whether that one serves.
            if options.arch() != arch {
                return Ok(None);
            }
            let is_large = |module: &OnDemand| module.module().kernels.len() >= FEWEST_KERNELS_TO_SPLIT;
            Ok(engine.try_split(program, &options)?.filter(is_large))
        };
        // Most files are small, and one target is enough to show that.
        let Some((first, others)) = archs.split_first() else { return Ok(None) };
        let Some(first) = open(first)? else { return Ok(None) };
        Ok([Some(first)].into_iter().chain(parallel::try_each(others, open)?).collect())
    }

    fn for_fatbin(&self) -> Self {
        Self { emit: Emit::Fatbin, ..self.clone() }
    }
}

/// One target's cubin or PTX for each group.
fn link_groups(module: &OnDemand, groups: &[Vec<&str>]) -> Result<Vec<Compiled>> {
    let sizes: BTreeMap<_, _> = module.kernel_sizes().collect();
    let lightest = sizes.iter().min_by_key(|(_, size)| **size).map(|(symbol, _)| *symbol);
    let mut groups = groups.to_vec();
    for group in &mut groups {
        group.retain(|symbol| sizes.contains_key(symbol));
        // `#if` has left this target none of them. Without code for it, its GPU would run an older target's PTX.
        if group.is_empty() {
            group.extend(lightest);
        }
    }
    module.compile_groups(&groups.iter().map(Vec::as_slice).collect::<Vec<_>>()).into_iter().collect()
}

/// Gives each kernel, the largest first, to the lightest group. The number of groups follows the module's
/// size and not the machine's, so that every machine builds the same images.
fn group_kernels(sizes: BTreeMap<&str, u64>) -> Vec<Vec<&str>> {
    // Sizes are those of unoptimised PTX, which hides unrolled loops and calls into libdevice. So the number of
    // kernels counts too. Each group costs about a tenth of a second for reading the module.
    const BYTES_IN_GROUP: u64 = 256 << 10;
    const KERNELS_IN_GROUP: usize = 16;
    const MOST_GROUPS: usize = 64;
    let by_size = (sizes.values().sum::<u64>() / BYTES_IN_GROUP) as usize;
    let count = by_size.max(sizes.len() / KERNELS_IN_GROUP).clamp(2, MOST_GROUPS).min(sizes.len());

    let mut kernels: Vec<_> = sizes.into_iter().collect();
    kernels.sort_by_key(|(_, size)| Reverse(*size));
    let mut groups = vec![(0, Vec::new()); count];
    for (symbol, size) in kernels {
        if let Some((total, group)) = groups.iter_mut().min_by_key(|(total, _)| *total) {
            *total += size.max(1);
            group.push(symbol);
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heavy_kernel_gets_a_group_of_its_own_and_light_ones_are_spread() {
        let names: Vec<_> = (0..95).map(|number| format!("light{number}")).collect();
        let light = names.iter().map(|name| (name.as_str(), 100));
        let groups = group_kernels(light.chain([("heavy", 100_000)]).collect());
        assert_eq!(groups[0], ["heavy"]);
        assert_eq!(groups[1..].iter().map(Vec::len).collect::<Vec<_>>(), [19; 5]);
    }
}
