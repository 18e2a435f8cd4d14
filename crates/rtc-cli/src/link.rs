//! `rtc link`.

use std::path::{Path, PathBuf};

use rtc_jit::{Artifact, Compiled, Emit, Inputs, Job, LinkOptions, Output, Recipe, core::toolkit::Component};

use crate::{
    args::LinkArgs,
    compile::default_arch,
    output,
    report::report,
    status::{Problem, Result, Status},
};

pub(crate) fn run(args: &LinkArgs) -> Result<Status> {
    if output::is_standard_stream(&args.output) && args.common.json {
        return Err(Problem::usage("--json and `-o -` both need standard output"));
    }
    output::check_not_input([args.output.as_path()].into_iter(), &args.files)?;
    let bar = output::progress("Linking", 1);
    let result = link(args);
    drop(bar);
    let names: Vec<_> = args.files.iter().map(|file| file.to_string_lossy()).collect();
    Ok(report(&names.join(" "), &result, args.common.json))
}

fn link(args: &LinkArgs) -> Result<(Compiled, Vec<PathBuf>)> {
    let engine = args.common.config().build()?;
    let arch = args.arch.map_or_else(|| default_arch(engine.toolkit()), Ok)?;
    let to_lto_ir = Recipe { archs: vec![arch], emit: Emit::LtoIr, ..Recipe::default() };
    let prepare = |_, file: &Path| -> Result<(Compiled, bool)> {
        let (name, bytes) = output::read_input(file, "standard input")?;
        let is_source = file
            .extension()
            .is_some_and(|extension| ["cu", "ll", "bc"].iter().any(|source| extension == *source));
        Ok((
            if is_source {
                engine.build(&name, &bytes, &to_lto_ir)?
            } else {
                Artifact::from_bytes(name, bytes)?.into()
            },
            is_source,
        ))
    };
    let parts = engine.for_each_file(&args.files, prepare).into_iter().collect::<Result<Vec<_>>>()?;
    let mut inputs = parts.iter().fold(Inputs::new(), |inputs, (part, _)| inputs.output(part));
    if args.cudadevrt {
        inputs = inputs.artifact(Artifact::from_file(engine.toolkit().path(Component::Cudadevrt)?)?);
    }
    let linked = engine.compile(Job::link(inputs, LinkOptions::new(arch).raw(&args.common.raw_options)))?;
    let linked = linked.after(parts.iter().filter(|(_, is_source)| *is_source).map(|(part, _)| part));
    let artifact = linked
        .artifacts()
        .first()
        .ok_or_else(|| Problem::new(Status::Rejected, "the link produced nothing"))?;
    output::check_not_input([args.output.as_path()].into_iter(), &linked.headers_read())?;
    output::to_file(&args.output, |output| output.write_all(artifact.as_bytes()))?;
    Ok((linked, vec![args.output.clone()]))
}
