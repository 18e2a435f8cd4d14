//! Files that a job's options name, such as that of `--apply-controls`. A result depends on them as on headers.
//!
//! Each release of CUDA adds options, so there is no list of those that take a file: any value that is the
//! path of a file counts.

use std::path::PathBuf;

use super::{
    Output, Request,
    headers::{FileState, read_with_state},
};
use crate::{error::invalid, sys};

/// The options whose values are text for the preprocessor, or files that it reports itself.
const FOR_PREPROCESSOR: [&str; 6] =
    ["--define-macro", "--undefine-macro", "--include-path", "--system-include", "--pre-include", "--std"];

/// Their absolute paths.
pub(super) fn named_by(request: &Request) -> Vec<PathBuf> {
    let flags = request.task.flags().filter(|flag| !FOR_PREPROCESSOR.contains(&flag.name()));
    let values = flags.filter(|flag| flag.name() != "--compiler-bindir").filter_map(|flag| flag.value());
    // A value can be a list of another tool's options, and a path can hold the separators of such a list.
    let words = values.flat_map(|value| {
        let tails = value.match_indices('=').map(|(at, _)| &value[at + 1..]);
        value.split([' ', ',', '=', '@']).chain(tails).chain([value])
    });
    let mut paths: Vec<_> = words
        .map(|word| sys::path_from_bytes(&request.roots.absolute(word.as_bytes())).to_owned())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Runs `compile`, and adds the files to the dependencies of its output.
pub(super) fn record_around(
    request: &Request,
    compile: impl FnOnce() -> rtc_core::Result<Output>,
) -> rtc_core::Result<Output> {
    let before = read_all(request)?;
    let mut output = compile()?;
    if !before.is_empty() {
        let content = |(path, state): &(PathBuf, FileState)| (path.clone(), state.digest);
        output.is_cacheable &= request.roots.is_current()
            && read_all(request).is_ok_and(|after| after.iter().map(content).eq(before.iter().map(content)));
        output.dependencies.add_files(&request.roots, &before);
    }
    Ok(output)
}

fn read_all(request: &Request) -> rtc_core::Result<Vec<(PathBuf, FileState)>> {
    let read = |path: PathBuf| match read_with_state(&path) {
        Ok((_, state)) => Ok((path, state)),
        Err(error) => Err(invalid(
            &path.to_string_lossy(),
            format!("an option names it, and it cannot be read: {error}"),
        )),
    };
    named_by(request).into_iter().map(read).collect()
}
