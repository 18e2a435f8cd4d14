//! Where outputs go, and the places that they may not.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use rtc_jit::{Arch, Artifact, Compiled, files::Emit};

use crate::{
    args::CompileArgs,
    output::{self, is_standard_stream},
    status::{Problem, Result},
};

/// The output files of each input.
pub(crate) fn of(args: &CompileArgs, archs: &[Arch]) -> Result<Vec<Vec<PathBuf>>> {
    let suffixes = match archs {
        [_, _, ..] if args.emit != Emit::Fatbin => {
            archs.iter().map(|arch| format!(".{arch}.{}", args.emit)).collect()
        }
        _ => vec![format!(".{}", args.emit)],
    };
    let named = |file: &PathBuf| {
        let file = if is_standard_stream(file) { Path::new(&args.stdin_name) } else { file };
        let name = |suffix| {
            [file.file_stem().unwrap_or_default(), OsStr::new(suffix)].into_iter().collect::<OsString>()
        };
        suffixes.iter().map(|suffix| args.out_dir.clone().unwrap_or_default().join(name(suffix))).collect()
    };
    let destinations: Vec<Vec<PathBuf>> = match &args.output {
        Some(_) if args.files.len() * suffixes.len() > 1 => {
            return Err(Problem::usage(
                "-o takes one output; use --out-dir for several inputs or architectures",
            ));
        }
        Some(path) => {
            check_named(path, args.emit, args.common.json, "add --emit to say what to make")?;
            vec![vec![path.clone()]]
        }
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
    check_not_input(destinations.iter().flatten(), &args.files)?;
    Ok(destinations)
}

/// Refuses an output that does not suit what goes into it. A cubin is what is made unasked, so the extension of
/// another kind on one shows a mistake, which `remedy` mends.
pub(crate) fn check_named(output: &Path, emit: Emit, as_json: bool, remedy: &str) -> Result<()> {
    let implied = output.extension().and_then(|extension| extension.to_str()?.parse::<Emit>().ok());
    if emit == Emit::Cubin && implied.is_some_and(|implied| implied != emit) {
        return Err(Problem::usage(format!("{} would be a cubin: {remedy}", output.display())));
    }
    check_stdout(output, emit != Emit::Ptx, as_json)
}

/// Refuses standard output where `--json` needs it, and a terminal for what is not text.
pub(crate) fn check_stdout(output: &Path, is_binary: bool, as_json: bool) -> Result<()> {
    if !is_standard_stream(output) {
        Ok(())
    } else if as_json {
        Err(Problem::usage("--json and the output `-` both need standard output"))
    } else if is_binary && io::stdout().is_terminal() {
        Err(Problem::usage("the output is not text and would go to a terminal: redirect it, or name a file"))
    } else {
        Ok(())
    }
}

/// Refuses an output that is one of the inputs.
pub(crate) fn check_not_input<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: &[PathBuf],
) -> Result<()> {
    let identity = |path: &Path| crate::sys::identity(path).ok().filter(|_| path.is_file());
    let existing: HashMap<_, _> =
        outputs.into_iter().filter_map(|output| Some((identity(output)?, output))).collect();
    inputs.iter().find_map(|input| existing.get(&identity(input)?)).map_or(Ok(()), |output| {
        Err(Problem::usage(format!(
            "the output would overwrite the input {}; choose another with -o or --out-dir",
            output.display()
        )))
    })
}

/// Writes an artifact of `compiled`, unless that would replace a header that went into it.
pub(crate) fn write(path: &PathBuf, compiled: &Compiled, artifact: &Artifact) -> Result<()> {
    if path.exists() {
        check_not_input([path], &compiled.headers_read())?;
    }
    output::to_file(path, |output| output.write_all(artifact.as_bytes()))
}
