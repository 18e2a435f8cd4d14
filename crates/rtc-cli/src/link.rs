//! `rtc link`.

use std::path::Path;

use rtc_jit::{
    Arch, Artifact, Compiled, Inputs, Job, LinkOptions, Output,
    core::toolkit::Component,
    files::{self, Emit, FileOptions, Source},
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

/// One file of a link.
enum Input {
    /// CUDA C++ or NVVM IR, which is compiled to LTO IR first.
    Source(Source),
    Compiled(Artifact),
}

impl Input {
    /// The extension tells a source. Any other kind follows from the content.
    fn read(file: &Path) -> Result<Self> {
        let (name, bytes) = output::read_input(file, "standard input")?;
        Ok(match Source::new(&name, &bytes, &[]) {
            Ok(source @ (Source::Cuda(_) | Source::Nvvm(_))) => Self::Source(source),
            Ok(Source::Compiled(artifact)) => Self::Compiled(artifact),
            _ => Self::Compiled(Artifact::from_bytes(name, bytes)?),
        })
    }
}

fn link(args: &LinkArgs) -> Result<Written> {
    let given = args.files.iter().map(|file| Input::read(file)).collect::<Result<Vec<_>>>()?;
    let arch = args.arch.or_else(|| common_target(&given));
    let (engine, archs) = engine_for(&args.common, args.files.len(), Vec::from_iter(arch))?;
    // With --nvcc the options after `--` are nvcc's, and otherwise the linker's.
    let raw_options = args.common.raw_options.clone();
    let (for_nvcc, for_linker) =
        if args.preprocessor.nvcc { (raw_options, Vec::new()) } else { (Vec::new(), raw_options) };
    let to_lto_ir = FileOptions { emit: Emit::LtoIr, ..args.preprocessor.file_options() };
    let cuda_to_lto_ir = FileOptions { raw_options: for_nvcc, ..to_lto_ir.clone() };
    let prepare = |index: usize, file: &Path| -> Result<Compiled> {
        let (options, source) = match &given[index] {
            Input::Compiled(artifact) => return Ok(artifact.clone().into()),
            Input::Source(source @ Source::Cuda(_)) => (&cuda_to_lto_ir, source),
            Input::Source(source) => (&to_lto_ir, source),
        };
        Ok(options.compile(&args.preprocessor.engine_for(file, &engine)?, source, &archs)?.remove(0))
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
fn common_target(inputs: &[Input]) -> Option<Arch> {
    let targets = inputs.iter().filter_map(|input| match input {
        Input::Compiled(artifact) => artifact.arch(),
        Input::Source(_) => None,
    });
    // Only a cubin has a real target.
    if let Some(of_cubins) = targets.clone().filter(|arch| !arch.is_virtual()).max() {
        return Some(of_cubins);
    }
    let has_gpu = rtc_driver::System::query().is_ok();
    if has_gpu { None } else { targets.map(Arch::to_real).max() }
}
