//! Compiling files by their extension, for one or several targets: what `rtc compile` and `rtc-build` are made of.
//!
//! ```no_run
//! use rtc_jit::{Arch, Engine, files::{self, Recipe, Source}};
//!
//! let engine = Engine::new()?;
//! let source = Source::new("k.cu", &std::fs::read("k.cu").unwrap(), &[])?;
//! let cubins = Recipe::default().build(&engine, &source, &[Arch::sm(80), Arch::sm(90)])?;
//! let fatbin = files::pack(&engine, &cubins)?;
//! # Ok::<(), rtc_jit::Error>(())
//! ```

mod emit;
mod recipe;
mod source;

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use emit::Emit;
pub use recipe::Recipe;
use rtc_core::{FatbinOptions, Output, compilation_output::Inputs};
pub use source::Source;

use crate::{Compiled, Engine, Job, Result, parallel};

/// The names of the environment variables that can change what nvcc makes.
pub fn nvcc_variables() -> impl Iterator<Item = &'static str> {
    crate::frontend::nvcc::variables()
}

/// Packs the first artifact of each part into a fatbin. The artifacts of the first part follow it, so that
/// the result can be inspected.
pub fn pack(engine: &Engine, parts: &[Compiled]) -> Result<Compiled> {
    let mut inputs = Inputs::new();
    for part in parts {
        if part.artifacts().first().is_some_and(|artifact| !inputs.artifacts().contains(artifact)) {
            inputs = inputs.output(part);
        }
    }
    let mut packed = engine.compile(Job::fatbin(inputs, FatbinOptions::new()))?.after(parts);
    Arc::make_mut(&mut packed.contents)
        .artifacts
        .extend(parts.iter().take(1).flat_map(Output::artifacts).cloned());
    Ok(packed)
}

/// Runs `work` on each file and its index, on enough threads to keep the workers busy. The largest
/// file starts first, and the results are in the order of `files`.
pub fn for_each<T: Send>(
    engine: &Engine,
    files: &[PathBuf],
    work: impl Fn(usize, &Path) -> T + Sync,
) -> Vec<T> {
    let mut order: Vec<_> = (0..files.len()).collect();
    order.sort_by_cached_key(|&index| Reverse(files[index].metadata().map_or(0, |file| file.len())));
    // More threads than workers, so that other files use the cores while some wait for shared headers.
    let threads = if files.len() > 1 { 4 * engine.workers() } else { 1 };
    let mut results = parallel::map(&order, threads, |&index| (index, work(index, &files[index])));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
