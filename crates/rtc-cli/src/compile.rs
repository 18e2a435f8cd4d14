//! `rtc compile`.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use rtc_driver::Target;
use rtc_jit::{
    Arch, Engine, Features, Output,
    files::{self, Emit, FileOptions, Source},
};

use crate::{
    args::{CommonArgs, CompileArgs},
    destinations, output, progress,
    report::{self, Written},
    status::{Problem, Result, Status},
};

pub(crate) fn run(args: &CompileArgs) -> Result<Status> {
    let mut seen = HashSet::new();
    let archs: Vec<_> = args.archs.iter().copied().filter(|arch| seen.insert(*arch)).collect();
    let destinations = destinations::of(args, &archs)?;
    if let Some(arch) = archs.iter().find(|arch| arch.is_virtual() && args.emit == Emit::Cubin) {
        return Err(Problem::usage(format!(
            "{arch} gives no cubin: use --arch {}, or --emit ptx",
            arch.to_real()
        )));
    }
    let names: Vec<_> = args.files.iter().map(|file| file.to_string_lossy()).collect();
    let (engine, archs) = match engine_for(&args.common, args.files.len(), archs) {
        Ok(ready) => ready,
        Err(problem) => return Ok(report::failure(names, &problem, args.common.json)),
    };

    let bar = progress::bar("Compiling", names.len());
    let in_order = InOrder::default();
    let statuses = files::for_each(&engine, &args.files, |index, file| {
        let result = compile(&engine, &archs, args, file, &destinations[index]);
        bar.inc(1);
        in_order.finish(index, result, |index, result| {
            bar.suspend(|| report::report(&names[index], &result, args.common.json))
        })
    });
    Ok(statuses.into_iter().fold(Status::Done, Status::max))
}

/// The engine and the targets. Where none is named, both the target and the toolkit are chosen for the first GPU.
pub(crate) fn engine_for(args: &CommonArgs, files: usize, archs: Vec<Arch>) -> Result<(Engine, Vec<Arch>)> {
    // A compiler that is kept paused can only serve another file.
    let config = args.config().precompiled_headers(files > 1);
    if !archs.is_empty() {
        return Ok((config.build()?, archs));
    }
    let target = Target::for_device(0, Features::Portable).map_err(|error| match error {
        rtc_driver::Error::NoDriver(_) => {
            Problem::environment(format!("{error}\nWithout a GPU, name the target, such as `--arch sm_90`."))
        }
        _ => Problem::environment(error),
    })?;
    Ok((config.toolkit(target.toolkit).build()?, vec![target.arch]))
}

/// Holds each input's result until those of the inputs before it have been reported.
#[derive(Default)]
struct InOrder(Mutex<(usize, BTreeMap<usize, Result<Written>>)>);

impl InOrder {
    /// Reports every result whose turn has now come, and gives the greatest of their statuses.
    fn finish(
        &self,
        index: usize,
        result: Result<Written>,
        report: impl Fn(usize, Result<Written>) -> Status,
    ) -> Status {
        let (next, waiting) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut status = Status::Done;
        waiting.insert(index, result);
        while let Some(result) = waiting.remove(next) {
            status = status.max(report(*next, result));
            *next += 1;
        }
        status
    }
}

fn compile(
    engine: &Engine,
    archs: &[Arch],
    args: &CompileArgs,
    file: &Path,
    paths: &[PathBuf],
) -> Result<Written> {
    let (name, bytes) = output::read_input(file, &args.stdin_name)?;
    let engine = &args.preprocessor.engine_for(file, engine)?;
    let options = FileOptions {
        emit: args.emit,
        kernels: args.kernels.clone(),
        raw_options: args.common.raw_options.clone(),
        ..args.preprocessor.file_options()
    };
    let mut results = options.compile(engine, &Source::new(&name, &bytes, &args.names)?, archs)?;
    if args.emit == Emit::Fatbin {
        results = vec![files::pack(engine, &results)?];
    }
    for (compiled, path) in results.iter().zip(paths) {
        destinations::write(path, compiled, compiled.artifact(args.emit.kind())?)?;
    }
    Ok(Written { compiled: results.remove(0).after(&results), paths: paths.to_vec() })
}
