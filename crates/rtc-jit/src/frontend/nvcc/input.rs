//! The file that nvcc is given.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use rtc_core::{CudaProgram, Error};

use super::options::is_shell_safe;
use crate::{
    error::invalid,
    frontend::{headers::IncludeRoots, text::plain_file_name},
    sys,
};

/// A program as files, and a folder for all that nvcc writes.
pub(super) struct Input {
    pub(super) folder: PathBuf,
    /// The file to compile.
    pub(super) path: PathBuf,
    /// The program's own file, if nvcc reads that and not a copy.
    pub(super) original: Option<PathBuf>,
    /// Where the copy and the headers in memory lie.
    pub(super) copies: Option<PathBuf>,
    /// If `path` is temporary: what to derive the names of internal symbols from instead.
    pub(super) stable_path: Option<String>,
}

impl Input {
    /// Uses the program's own file if that holds its very source, so that nvcc does all as it would by hand.
    /// `appended` is compiled after the source.
    pub(super) fn prepare(
        program: &CudaProgram,
        appended: &str,
        folder: &Path,
        roots: &IncludeRoots,
    ) -> rtc_core::Result<Self> {
        let name = program.name();
        let source = program.source();
        if memchr::memchr(0, source).is_some() {
            return Err(invalid(
                name,
                "it holds a NUL byte: this is not text, or is UTF-16 without a byte-order mark",
            ));
        }
        let leaves_folder = |name: &str| {
            Path::new(name).components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir))
        };
        if let Some((header, _)) = program.headers().find(|(header, _)| leaves_folder(header)) {
            return Err(invalid(
                header,
                "for nvcc, the name of a header in memory must be relative and without `..`",
            ));
        }
        Self::write(program, appended, folder, roots).map_err(|error| {
            Error::System(format!("cannot write nvcc's input to {}: {error}", folder.display()))
        })
    }

    fn write(program: &CudaProgram, appended: &str, folder: &Path, roots: &IncludeRoots) -> io::Result<Self> {
        let name = program.name();
        let absolute = sys::path_from_bytes(&roots.absolute(name.as_bytes())).to_owned();
        let absolute_text = absolute.to_string_lossy();
        let is_on_disk = program.headers().next().is_none()
            && !absolute_text.contains(['"', '\n'])
            && absolute
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() == program.source().len() as u64)
            && fs::read(&absolute).is_ok_and(|bytes| bytes == program.source());
        // nvcc puts the file's full path into a shell command.
        let is_safe = is_shell_safe(&absolute_text)
            && absolute.canonicalize().is_ok_and(|real| is_shell_safe(&real.to_string_lossy()));
        let sources = folder.join("sources");
        fs::create_dir_all(&sources)?;
        let mut input = Self {
            folder: folder.to_owned(),
            path: name.into(),
            original: is_on_disk.then(|| absolute.clone()),
            copies: None,
            stable_path: None,
        };
        if is_on_disk && is_safe && appended.is_empty() && !name.starts_with(['-', '@']) {
            return Ok(input);
        }

        let base = plain_file_name(name);
        input.path = sources.join(&base);
        let digest = blake3::hash(absolute_text.as_bytes()).to_hex();
        let is_one_word = is_shell_safe(&absolute_text) && !absolute_text.contains([' ', ',']);
        input.stable_path =
            Some(if is_one_word { absolute_text.to_string() } else { format!("/{digest}/{base}") });
        let start = if is_on_disk {
            format!("#include \"{absolute_text}\"").into_bytes()
        } else {
            for (header, text) in program.headers() {
                let path = sources.join(header);
                fs::create_dir_all(path.parent().unwrap_or(&sources))?;
                fs::write(path, with_name(header, text))?;
            }
            input.copies = Some(sources);
            with_name(name, program.source())
        };
        fs::write(&input.path, [&start, &b"\n\n"[..], appended.as_bytes()].concat())?;
        Ok(input)
    }
}

/// Text that messages and `__FILE__` call `name`, wherever it lies.
fn with_name(name: &str, text: &[u8]) -> Vec<u8> {
    let escaped = name.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\r'], " ");
    [format!("#line 1 \"{escaped}\"\n").as_bytes(), text].concat()
}
