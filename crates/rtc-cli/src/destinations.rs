//! Where outputs go, and the places that they may not.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::MetadataExt,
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
            check_not_json(path, args.common.json)?;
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

/// Refuses standard output as a destination where `--json` needs it.
pub(crate) fn check_not_json(output: &Path, as_json: bool) -> Result<()> {
    match as_json && is_standard_stream(output) {
        true => Err(Problem::usage("--json and `-o -` both need standard output")),
        false => Ok(()),
    }
}

/// Refuses an output that is one of the inputs.
pub(crate) fn check_not_input<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: &[PathBuf],
) -> Result<()> {
    let identity =
        |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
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
