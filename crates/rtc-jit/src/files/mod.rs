//! Compiling files by their extension, for one or several targets: what `rtc compile` and `rtc-build` are made of.
//!
//! ```no_run
//! use rtc_jit::{Arch, Engine, files::{self, FileOptions, Source}};
//!
//! let engine = Engine::new()?;
//! let source = Source::new("k.cu", &std::fs::read("k.cu").unwrap(), &[])?;
//! let cubins = FileOptions::default().compile(&engine, &source, &[Arch::sm(80), Arch::sm(90)])?;
//! let fatbin = files::pack(&engine, &cubins)?;
//! # Ok::<(), rtc_jit::Error>(())
//! ```

mod emit;
mod fatbins;
mod options;
mod source;

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

pub use emit::Emit;
pub use fatbins::{Fatbins, pack};
pub use options::FileOptions;
pub use source::Source;

use crate::{Engine, parallel};

/// The names of the environment variables that can change what nvcc makes.
pub fn nvcc_variables() -> impl Iterator<Item = &'static str> {
    crate::frontend::nvcc::variables()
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
