//! From one source file to its images and kernels.

use std::{collections::BTreeMap, path::Path, thread};

use rtc_jit::{
    Arch, Compiled, CudaProgram, Emit, Engine, Job, OnDemand, Output, Recipe, Result,
    core::{self, inspect},
};

use crate::declarations;

/// A module with fewer kernels gains too little from being split.
const SPLIT_FROM: usize = 16;

/// What one file became.
pub(crate) struct Unit {
    pub(crate) images: Vec<Compiled>,
    /// Each with the index of its image.
    pub(crate) kernels: Vec<(inspect::Kernel, usize)>,
    /// The module is split, and its last image is the PTX of all of it.
    pub(crate) has_fallback: bool,
}

pub(crate) fn compile(engine: &Engine, path: &Path, recipe: &Recipe, may_split: bool) -> Result<Unit> {
    let (name, bytes) = core::read_file(path)?;
    let cuda = Recipe::is_cuda(&name).then(|| {
        recipe.name_expressions.iter().fold(CudaProgram::new(&name, &bytes), CudaProgram::name_expression)
    });
    // `#if` can give each architecture other kernels. A later target's declaration wins.
    let declare = |modules: Vec<(Arch, inspect::Module)>| {
        let mut kernels = BTreeMap::new();
        for (arch, mut module) in modules.into_iter().rev() {
            module.kernels.retain(|kernel| !kernels.contains_key(&kernel.symbol));
            cuda.iter().for_each(|program| {
                declarations::learn(engine, program, &recipe.nvrtc_options(arch), &mut module)
            });
            kernels.extend(module.kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)));
        }
        kernels.into_values().collect::<Vec<_>>()
    };
    if let Some(program) = cuda.as_ref().filter(|_| may_split)
        && let Some(modules) = splittable(engine, program, recipe)?
    {
        return split(engine, program, recipe, &modules, declare);
    }
    let single = |arch: &Arch| Recipe {
        archs: vec![*arch],
        emit: if arch.is_virtual() { Emit::Ptx } else { Emit::Cubin },
        ..recipe.clone()
    };
    let parts = engine.build_each(&name, &bytes, &recipe.archs.iter().map(single).collect::<Vec<_>>());
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let modules = recipe
        .archs
        .iter()
        .zip(&parts)
        .map(|(arch, part)| Ok((*arch, part.inspect()?)))
        .collect::<Result<_>>()?;
    Ok(Unit {
        images: vec![engine.pack(&parts)?],
        kernels: declare(modules).into_iter().map(|kernel| (kernel, 0)).collect(),
        has_fallback: false,
    })
}

/// Runs each piece of work on a thread of its own. They only wait for the engine.
fn together<T: Send>(work: impl IntoIterator<Item = impl FnOnce() -> T + Send>) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = work.into_iter().map(|piece| scope.spawn(piece)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// The module for each real target, if all of them can be split and are large enough for that to pay.
fn splittable(
    engine: &Engine,
    program: &CudaProgram,
    recipe: &Recipe,
) -> Result<Option<Vec<(Arch, OnDemand)>>> {
    let prepare =
        |&arch: &Arch| move || Ok((arch, engine.on_demand(program.clone(), recipe.nvrtc_options(arch))?));
    let modules = together(recipe.archs.iter().filter(|arch| !arch.is_virtual()).map(prepare))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let pays = |(_, module): &(Arch, OnDemand)| {
        module.whole_because().is_none() && module.module().kernels.len() >= SPLIT_FROM
    };
    Ok((!modules.is_empty() && modules.iter().all(pays)).then_some(modules))
}

/// Deals the kernels into groups of like size, and makes one fatbin of each group.
fn split(
    engine: &Engine,
    program: &CudaProgram,
    recipe: &Recipe,
    modules: &[(Arch, OnDemand)],
    declare: impl FnOnce(Vec<(Arch, inspect::Module)>) -> Vec<inspect::Kernel> + Send,
) -> Result<Unit> {
    let mut sizes = BTreeMap::new();
    for (_, module) in modules {
        sizes.extend(module.module().kernels.iter().map(|kernel| kernel.symbol.as_str()).zip(module.sizes()));
    }
    let groups = deal(sizes);
    let for_target = |arch: Arch| -> Result<Vec<Option<Compiled>>> {
        let Some((_, module)) = modules.iter().find(|(target, _)| *target == arch) else {
            return engine
                .compile(Job::cuda(program.clone(), recipe.nvrtc_options(arch)))
                .map(|ptx| vec![Some(ptx)]);
        };
        let has = |symbol: &&str| {
            module.module().kernels.binary_search_by(|kernel| kernel.symbol.as_str().cmp(symbol)).is_ok()
        };
        let present: Vec<Vec<&str>> =
            groups.iter().map(|group| group.iter().copied().filter(has).collect()).collect();
        let linked = module.groups(&present.iter().map(Vec::as_slice).collect::<Vec<_>>());
        present
            .iter()
            .zip(linked)
            .map(|(group, cubin)| (!group.is_empty()).then_some(cubin).transpose())
            .collect()
    };
    let (kernels, by_target) = thread::scope(|scope| {
        let kernels = scope.spawn(|| {
            declare(modules.iter().map(|(arch, module)| (*arch, module.module().clone())).collect())
        });
        let by_target = together(recipe.archs.iter().map(|&arch| move || for_target(arch)));
        (kernels.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), by_target)
    });
    let by_target = by_target.into_iter().collect::<Result<Vec<_>>>()?;

    // The PTX of the whole module is one last image, for GPUs that none of the cubins suits.
    let parts = |is_virtual: bool, index: usize| {
        let targets = recipe.archs.iter().zip(&by_target).filter(|(arch, _)| arch.is_virtual() == is_virtual);
        targets.filter_map(|(_, parts)| parts[index].clone()).collect::<Vec<_>>()
    };
    let all_parts = (0..groups.len())
        .map(|index| parts(false, index))
        .chain([parts(true, 0)])
        .filter(|parts| !parts.is_empty());
    let images =
        together(all_parts.map(|parts| move || engine.pack(&parts))).into_iter().collect::<Result<_>>()?;
    let image_of: BTreeMap<_, _> = groups
        .iter()
        .enumerate()
        .flat_map(|(index, group)| group.iter().map(move |symbol| (*symbol, index)))
        .collect();
    let kernels = kernels
        .into_iter()
        .map(|kernel| (image_of[kernel.symbol.as_str()], kernel))
        .map(|(image, kernel)| (kernel, image));
    Ok(Unit {
        images,
        kernels: kernels.collect(),
        has_fallback: recipe.archs.iter().any(|arch| arch.is_virtual()),
    })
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
