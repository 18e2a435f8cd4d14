//! Files that a job's options name, such as that of `--apply-controls`. A result depends on them as on headers.
//!
//! Each release of CUDA adds options, so there is no list of those that take a file: any value that is the
//! path of a file counts.

use std::path::PathBuf;

use rtc_core::options::{Flag, FlagKind};

use super::{Request, Response, headers::FileState};
use crate::{error::invalid, sys};

/// Whether an option's value is text for the preprocessor, or a file that is tracked in another way.
fn is_tracked_elsewhere(flag: &Flag) -> bool {
    use FlagKind::{Define, HostCompiler, IncludeDir, PreInclude, Standard, SystemIncludeDir, Undefine};
    matches!(
        flag.kind(),
        Define | Undefine | IncludeDir | SystemIncludeDir | PreInclude | Standard | HostCompiler
    )
}

/// The absolute paths of the files that a request's options name.
pub(super) fn named_by(request: &Request) -> Vec<PathBuf> {
    let values = request.task.flags().filter(|flag| !is_tracked_elsewhere(flag)).filter_map(Flag::value);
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

/// Runs `compile`, and adds the files to the dependencies of its response.
pub(super) fn track_during(
    request: &Request,
    compile: impl FnOnce() -> rtc_core::Result<Response>,
) -> rtc_core::Result<Response> {
    let before = read_all(request)?;
    let mut response = compile()?;
    if !before.is_empty() {
        let content = |(path, state): &(PathBuf, FileState)| (path.clone(), state.digest);
        response.is_cacheable &= request.roots.is_current()
            && read_all(request).is_ok_and(|after| after.iter().map(content).eq(before.iter().map(content)));
        response.dependencies.add_files(&request.roots, &before);
    }
    Ok(response)
}

fn read_all(request: &Request) -> rtc_core::Result<Vec<(PathBuf, FileState)>> {
    let read = |path: PathBuf| match FileState::of(&path) {
        Ok(state) => Ok((path, state)),
        Err(error) => Err(invalid(
            &path.to_string_lossy(),
            format!("an option names it, and it cannot be read: {error}"),
        )),
    };
    named_by(request).into_iter().map(read).collect()
}
