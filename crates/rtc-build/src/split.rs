//! Spreading the kernels of a large module over the workers.

use std::collections::{BTreeMap, HashMap};

use rtc_jit::{
    Arch, Compiled, OnDemand, Result,
    files::{self, Source},
    parallel,
};

use crate::unit::{Plan, Unit};

/// A module with fewer kernels gains too little from being split.
const SPLIT_FROM: usize = 16;

impl Plan<'_> {
    /// Makes a fatbin of each group of kernels. `None` unless the module can be split for every real target,
    /// and is large enough for that to pay.
    pub(crate) fn compile_split(&self) -> Result<Option<Unit>> {
        let Source::Cuda(program) = &self.source else { return Ok(None) };
        let (for_ptx, for_cubins): (Vec<Arch>, Vec<Arch>) =
            self.archs.iter().partition(|arch| arch.is_virtual());
        let modules = parallel::try_each(&for_cubins, |&arch| {
            self.engine.on_demand(program.clone(), self.recipe.cuda_options(arch))
        })?;
        let pays =
            |code: &OnDemand| code.whole_because().is_none() && code.module().kernels.len() >= SPLIT_FROM;
        if modules.is_empty() || !modules.iter().all(pays) {
            return Ok(None);
        }
        let sizes = modules.iter().flat_map(|code| {
            code.module().kernels.iter().map(|kernel| kernel.symbol.as_str()).zip(code.sizes())
        });
        let groups = deal(sizes.collect());

        let ((cubins, ptx), kernels) = parallel::join(
            || {
                parallel::join(
                    || parallel::try_each(&modules, |code| link_groups(code, &groups)),
                    || self.recipe.build(self.engine, &self.source, &for_ptx),
                )
            },
            || self.declare(for_cubins.iter().copied().zip(modules.iter().map(|code| code.module().clone()))),
        );
        let (cubins, ptx) = (cubins?, ptx?);
        let parts_of = |group: usize| cubins.iter().filter_map(|target| target[group].clone()).collect();
        let mut parts: Vec<Vec<Compiled>> = (0..groups.len()).map(parts_of).collect();
        // The PTX of the whole module is one last image, for GPUs that none of the cubins suits.
        let has_fallback = !ptx.is_empty();
        parts.extend(has_fallback.then_some(ptx));

        let image_of: HashMap<_, _> = groups
            .iter()
            .enumerate()
            .flat_map(|(image, group)| group.iter().map(move |&symbol| (symbol, image)))
            .collect();
        let images: Vec<_> = kernels.iter().map(|kernel| image_of[kernel.symbol.as_str()]).collect();
        Ok(Some(Unit {
            images: parallel::try_each(&parts, |parts| files::pack(self.engine, parts))?,
            kernels: kernels.into_iter().zip(images).collect(),
            has_fallback,
        }))
    }
}

/// One target's cubin for each group, or `None` where that target has none of the group's kernels.
fn link_groups(code: &OnDemand, groups: &[Vec<&str>]) -> Result<Vec<Option<Compiled>>> {
    let has = |symbol: &&str| {
        code.module().kernels.binary_search_by(|kernel| kernel.symbol.as_str().cmp(symbol)).is_ok()
    };
    let present: Vec<Vec<&str>> =
        groups.iter().map(|group| group.iter().copied().filter(has).collect()).collect();
    let linked = code.groups(&present.iter().map(Vec::as_slice).collect::<Vec<_>>());
    present
        .iter()
        .zip(linked)
        .map(|(group, cubin)| (!group.is_empty()).then_some(cubin).transpose())
        .collect()
}

/// Gives each kernel, the largest first, to the lightest group. The number of groups follows the module's
/// size and not the machine's, so that every machine builds the same images.
fn deal(sizes: BTreeMap<&str, u64>) -> Vec<Vec<&str>> {
    const GROUP_SIZE: u64 = 1 << 20;
    const MOST_GROUPS: u64 = 64;
    let count = (sizes.values().sum::<u64>() / GROUP_SIZE).clamp(2, MOST_GROUPS).min(sizes.len() as u64);
    let mut groups = vec![(0, Vec::new()); count as usize];
    let mut kernels: Vec<_> = sizes.into_iter().collect();
    kernels.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    for (symbol, size) in kernels {
        if let Some((total, group)) = groups.iter_mut().min_by_key(|(total, _)| *total) {
            *total += size.max(1);
            group.push(symbol);
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}
