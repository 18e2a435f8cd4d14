//! Standard streams and files.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anstream::{AutoStream, ColorChoice};
use rtc_jit::core::diagnostics::{Diagnostic, Renderer};
use serde::Serialize;

use crate::status::{Problem, Result, Status};

pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Writes for people, to standard error.
pub(crate) fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Tells diagnostics, in colour where that is wanted.
pub(crate) fn show(diagnostics: &[Diagnostic]) {
    let is_plain = AutoStream::choice(&io::stderr()) == ColorChoice::Never;
    tell(&if is_plain { Renderer::plain() } else { Renderer::styled() }.render(diagnostics));
}

/// Tells a problem, and gives its status.
pub(crate) fn fail(problem: &Problem) -> Status {
    show(&problem.diagnostics);
    problem.status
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

pub(crate) fn json_line(value: &impl Serialize) -> Result<()> {
    to_file(Path::new("-"), |output| {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        output.write_all(&line)
    })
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
        let Some(path) = file_to_replace(path)? else {
            return buffered(&mut fs::File::options().append(true).open(path)?);
        };
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(".rtc-")
            // This way it has the permissions of an ordinary file.
            .make_in(folder, |path| fs::File::create_new(path))
            // The message would name the temporary file, which the user never asked for.
            .map_err(|error| error.kind())?;
        let value = buffered(&mut file)?;
        file.into_temp_path().persist(&path).map(|()| value).map_err(|failure| failure.error)
    };
    written(attempt(), path)
}

/// The path behind any links, which are to keep pointing at it. `None` for what is written to and not
/// replaced: a device, a pipe, or an open file such as `/dev/stdout`.
fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    const MOST_LINKS: usize = 40;
    if path.metadata().is_ok_and(|file| !file.is_file()) {
        return Ok(None);
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Ok(target), Some(folder)) = (path.read_link(), path.parent()) else { return Ok(Some(path)) };
        if folder.canonicalize()?.starts_with("/proc") {
            break;
        }
        path = folder.join(target);
    }
    Ok(None)
}

/// A file's name and content. `-` is standard input, which is then called `stdin_name`.
pub(crate) fn read_input(path: &Path, stdin_name: &str) -> Result<(String, Vec<u8>)> {
    if !is_standard_stream(path) {
        return Ok(rtc_jit::core::read_file(path)?);
    }
    Ok((stdin_name.to_owned(), rtc_jit::core::read_stream(stdin_name, io::stdin().lock())?))
}
