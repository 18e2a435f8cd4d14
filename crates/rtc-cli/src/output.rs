//! Standard streams, files and progress.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufWriter, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::status::{Problem, Result};

pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Writes for people, to standard error. Colours are dropped where they are not wanted.
pub(crate) fn tell(text: &str) {
    let _ = anstream::stderr().lock().write_all(text.as_bytes());
}

/// A reader that has gone, such as `head`, is no error.
fn written<T: Default>(result: io::Result<T>, path: &Path) -> Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(T::default()),
        other => {
            other.map_err(|error| Problem::environment(format!("cannot write {}: {error}", path.display())))
        }
    }
}

pub(crate) fn to_stdout(bytes: &[u8]) -> Result<()> {
    to_file(Path::new("-"), |output| output.write_all(bytes))
}

pub(crate) fn json_line(value: &serde_json::Value) -> Result<()> {
    to_stdout(format!("{value}\n").as_bytes())
}

/// Writes a file whole or not at all. `-` is standard output.
pub(crate) fn to_file<T: Default>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> Result<T> {
    let buffered = |output: &mut dyn Write| {
        let mut output = BufWriter::new(output);
        write(&mut output).and_then(|value| output.flush().map(|()| value))
    };
    let attempt = || {
        if is_standard_stream(path) {
            return buffered(&mut io::stdout().lock());
        }
        // A device or a pipe is written to, not replaced, and a link keeps pointing at its file.
        if path.metadata().is_ok_and(|file| !file.is_file()) {
            return buffered(&mut fs::File::options().write(true).open(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(".rtc-")
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let value = buffered(&mut file)?;
        file.persist(&path).map(|_| value).map_err(|failure| failure.error)
    };
    written(attempt(), path)
}

/// A file's name and content. `-` is standard input, which is then called `stdin_name`.
pub(crate) fn read_input(path: &Path, stdin_name: &str) -> Result<(String, Vec<u8>)> {
    if !is_standard_stream(path) {
        return Ok(rtc_jit::core::read_file(path)?);
    }
    Ok((stdin_name.to_owned(), rtc_jit::core::read_stream(stdin_name, io::stdin().lock())?))
}

/// Refuses an output that is one of the inputs.
pub(crate) fn check_not_input<'a>(
    outputs: impl Iterator<Item = &'a Path>,
    inputs: &[std::path::PathBuf],
) -> Result<()> {
    let identity =
        |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
    let existing: HashMap<_, _> = outputs.filter_map(|output| Some((identity(output)?, output))).collect();
    inputs.iter().find_map(|input| existing.get(&identity(input)?)).map_or(Ok(()), |output| {
        Err(Problem::usage(format!(
            "the output would overwrite the input {}; choose another with -o or --out-dir",
            output.display()
        )))
    })
}

/// A bar for `steps` steps, or a spinner for one. It shows only on a terminal, and only if the work takes a while.
pub(crate) fn progress(message: &'static str, steps: usize) -> ProgressBar {
    let template =
        if steps > 1 { "{msg} [{bar:30}] {pos}/{len} {elapsed}" } else { "{msg} {spinner} {elapsed}" };
    let style = ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style)
        .with_message(message)
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}
