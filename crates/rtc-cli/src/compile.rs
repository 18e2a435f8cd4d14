//! `rtc compile`.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Mutex,
};

use rtc_driver::{Features, System, choose_target};
use rtc_jit::{Arch, Compiled, Emit, Engine, Output, Recipe, Toolkit};

use crate::{
    args::CompileArgs,
    output::{self, is_standard_stream},
    report::report,
    status::{Problem, Result, Status},
};

pub(crate) fn run(args: &CompileArgs) -> Result<Status> {
    let mut archs = args.archs.clone();
    let mut seen = std::collections::HashSet::new();
    archs.retain(|arch| seen.insert(*arch));
    let destinations = destinations(args, &archs)?;
    if let Some(arch) = archs.iter().find(|arch| arch.is_virtual() && args.emit == Emit::Cubin) {
        return Err(Problem::usage(format!(
            "{arch} gives no cubin: use --arch {}, or --emit ptx",
            arch.to_real()
        )));
    }
    let engine = args.common.config().build().map_err(Problem::from);
    let engine_and_recipes = engine.and_then(|engine| Ok((recipes(args, archs, engine.toolkit())?, engine)));
    let (recipes, engine) = match engine_and_recipes {
        Ok(ready) => ready,
        // A script still gets its line for each input.
        Err(problem) if args.common.json => {
            output::tell(&problem.render());
            let line = |file: &PathBuf| {
                crate::report::object(&file.to_string_lossy(), None, &problem.diagnostics, problem.status)
            };
            return args
                .files
                .iter()
                .try_for_each(|file| output::json_line(&line(file)))
                .map(|()| problem.status);
        }
        Err(problem) => return Err(problem),
    };

    let bar = output::progress("Compiling", args.files.len());
    // Results are reported in the order of the inputs, each as soon as those before it are.
    let waiting = Mutex::new((0, BTreeMap::new(), Status::Done));
    engine.for_each_file(&args.files, |index, file| {
        let result = compile(&engine, file, args, &recipes, &destinations[index]);
        bar.inc(1);
        let (next, finished, status) =
            &mut *waiting.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        finished.insert(index, result);
        while let Some(result) = finished.remove(next) {
            *status = bar
                .suspend(|| report(&args.files[*next].to_string_lossy(), &result, args.common.json))
                .max(*status);
            *next += 1;
        }
    });
    Ok(waiting.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).2)
}

/// The target for the first GPU.
pub(crate) fn default_arch(toolkit: &Toolkit) -> Result<Arch> {
    let advice = |reason| {
        Problem::environment(format!("{reason}\nWithout a GPU, name the target, such as `--arch sm_90`."))
    };
    let system = System::query().map_err(|error| advice(error.to_string()))?;
    let gpu = system.gpus.first().ok_or_else(|| advice("there is no GPU".to_owned()))?;
    let target = choose_target(gpu.capability, system.driver, &[toolkit.version()], Features::Portable);
    Ok(target.map_err(Problem::environment)?.arch)
}

/// One recipe for each output of an input.
fn recipes(args: &CompileArgs, mut archs: Vec<Arch>, toolkit: &Toolkit) -> Result<Vec<Recipe>> {
    if archs.is_empty() {
        archs.push(default_arch(toolkit)?);
    }
    let define = |text: &String| {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        (name.to_owned(), value.to_owned())
    };
    let recipe = |archs: &[Arch]| Recipe {
        archs: archs.to_vec(),
        emit: args.emit,
        include_dirs: args.include_dirs.clone(),
        defines: args.defines.iter().map(define).collect(),
        name_expressions: args.names.clone(),
        kernels: args.kernels.clone(),
        raw_options: args.common.raw_options.clone(),
    };
    Ok(archs.chunks(if args.emit == Emit::Fatbin { archs.len() } else { 1 }).map(recipe).collect())
}

/// The output files of each input.
fn destinations(args: &CompileArgs, archs: &[Arch]) -> Result<Vec<Vec<PathBuf>>> {
    let suffixes = match archs {
        [_, _, ..] if args.emit != Emit::Fatbin => {
            archs.iter().map(|arch| format!(".{arch}.{}", args.emit)).collect()
        }
        _ => vec![format!(".{}", args.emit)],
    };
    let named = |file: &PathBuf| {
        let file = if is_standard_stream(file) { Path::new(&args.stdin_name) } else { file };
        let name = |suffix| {
            [file.file_stem().unwrap_or_default(), std::ffi::OsStr::new(suffix)]
                .into_iter()
                .collect::<std::ffi::OsString>()
        };
        suffixes.iter().map(|suffix| args.out_dir.clone().unwrap_or_default().join(name(suffix))).collect()
    };
    let destinations: Vec<Vec<PathBuf>> = match &args.output {
        Some(_) if args.files.len() * suffixes.len() > 1 => {
            return Err(Problem::usage(
                "-o takes one output; use --out-dir for several inputs or architectures",
            ));
        }
        Some(path) if is_standard_stream(path) && args.common.json => {
            return Err(Problem::usage("--json and `-o -` both need standard output"));
        }
        Some(path) => vec![vec![path.clone()]],
        None => args.files.iter().map(named).collect(),
    };
    let mut sources = HashMap::new();
    for (file, outputs) in args.files.iter().zip(&destinations) {
        if let Some(other) = sources.insert(&outputs[0], file) {
            return Err(Problem::usage(format!(
                "{} and {} would both be written to {}",
                other.display(),
                file.display(),
                outputs[0].display()
            )));
        }
    }
    output::check_not_input(destinations.iter().flatten().map(PathBuf::as_path), &args.files)?;
    Ok(destinations)
}

fn compile(
    engine: &Engine,
    file: &Path,
    args: &CompileArgs,
    recipes: &[Recipe],
    destinations: &[PathBuf],
) -> Result<(Compiled, Vec<PathBuf>)> {
    let (name, bytes) = output::read_input(file, &args.stdin_name)?;
    let results =
        engine.build_each(&name, &bytes, recipes).into_iter().collect::<rtc_jit::Result<Vec<_>>>()?;
    if let Some(output) = &args.output {
        output::check_not_input([output.as_path()].into_iter(), &results[0].headers_read())?;
    }
    for (compiled, destination) in results.iter().zip(destinations) {
        let artifact = compiled.artifact(args.emit.kind())?;
        output::to_file(destination, |output| output.write_all(artifact.as_bytes()))?;
    }
    Ok((results[0].clone().after(&results[1..]), destinations.to_vec()))
}
