//! `rtc link`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use rtc_jit::{
    Arch, Artifact, ArtifactKind, Compiled, Inputs, Job, LinkOptions, Output,
    core::toolkit::Component,
    files::{self, Emit, Recipe, Source},
};

use crate::{
    args::LinkArgs,
    compile::engine_for,
    destinations, output, progress,
    report::{Written, report},
    status::{Problem, Result, Status},
};

pub(crate) fn run(args: &LinkArgs) -> Result<Status> {
    let emit = if args.arch.is_some_and(|arch| arch.is_virtual()) { Emit::Ptx } else { Emit::Cubin };
    let remedy = "name it .cubin, or give a virtual --arch, such as compute_90, for PTX";
    destinations::check_named(&args.output, emit, args.common.json, remedy)?;
    destinations::check_not_input([&args.output], &args.files)?;
    let result = progress::during("Linking", || link(args));
    let names: Vec<_> = args.files.iter().map(|file| file.to_string_lossy()).collect();
    Ok(report(&names.join(" "), &result, args.common.json))
}

fn link(args: &LinkArgs) -> Result<Written> {
    let read = |file: &PathBuf| Ok((file.clone(), output::read_input(file, "standard input")?));
    let contents = args.files.iter().map(read).collect::<Result<HashMap<_, _>>>()?;
    let arch = args.arch.or_else(|| common_target(contents.values()));
    let (engine, archs) = engine_for(&args.common, args.files.len(), Vec::from_iter(arch))?;
    // With --nvcc the options after `--` are nvcc's, and otherwise the linker's.
    let raw_options = args.common.raw_options.clone();
    let (for_nvcc, for_linker) =
        if args.preprocessor.nvcc { (raw_options, Vec::new()) } else { (Vec::new(), raw_options) };
    let to_lto_ir = Recipe { emit: Emit::LtoIr, ..args.preprocessor.recipe() };
    let cuda_to_lto_ir = Recipe { raw_options: for_nvcc, ..to_lto_ir.clone() };
    let prepare = |_, file: &Path| -> Result<Compiled> {
        let (name, bytes) = &contents[file];
        let engine = args.preprocessor.engine_for(file, &engine)?;
        Ok(match Source::new(name, bytes, &[]) {
            Ok(source @ Source::Cuda(_)) => cuda_to_lto_ir.build(&engine, &source, &archs)?.remove(0),
            Ok(source @ Source::Nvvm(_)) => to_lto_ir.build(&engine, &source, &archs)?.remove(0),
            _ => Artifact::from_bytes(name, bytes.clone())?.into(),
        })
    };
    let parts = files::for_each(&engine, &args.files, prepare).into_iter().collect::<Result<Vec<_>>>()?;
    let mut inputs = parts.iter().fold(Inputs::new(), Inputs::output);
    if args.cudadevrt {
        inputs = inputs.artifact(Artifact::from_file(engine.toolkit().path(Component::Cudadevrt)?)?);
    }
    let options = LinkOptions::new(archs[0]).raw(for_linker);
    let linker = args.preprocessor.engine_for(Path::new("-"), &engine)?;
    let compiled = linker.compile(Job::link(inputs, options))?.after(&parts);
    let artifact = compiled
        .artifacts()
        .first()
        .ok_or_else(|| Problem::new(Status::Rejected, "the link produced nothing"))?;
    destinations::write(&args.output, &compiled, artifact)?;
    Ok(Written { compiled, paths: vec![args.output.clone()] })
}

/// The target of the cubins among the inputs. They can be linked for no other, whereas PTX and LTO IR can.
/// Without a cubin or a GPU, it is the newest target of the inputs that name one.
fn common_target<'a>(inputs: impl Iterator<Item = &'a (String, Vec<u8>)>) -> Option<Arch> {
    let artifacts: Vec<_> =
        inputs.flat_map(|(name, bytes)| Artifact::from_bytes(name, bytes.clone())).collect();
    let cubins = artifacts.iter().filter(|artifact| artifact.kind() == ArtifactKind::Cubin);
    let newest = || artifacts.iter().filter_map(Artifact::arch).map(Arch::to_real).max();
    cubins.filter_map(Artifact::arch).max().or_else(|| rtc_driver::System::query().err().and(newest()))
}
