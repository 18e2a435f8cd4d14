//! Telling cargo of a build's warnings, and of all that would change its result.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use rtc_jit::{
    Log, Toolkit,
    core::{diagnostics::Renderer, toolkit::Component},
};

use crate::{Error, cargo::Directives, compiled_file::CompiledFile, sys};

/// Tells cargo the warnings and the files to watch. `links` is a folder for [`link_to`] to fill.
pub(crate) fn report(
    toolkit: &Toolkit,
    compiled_files: &[CompiledFile],
    links: &Path,
    directives: &mut Directives,
) -> Result<(), Error> {
    let compilers = Component::ALL.iter().flat_map(|part| toolkit.path(*part));
    let mut read: BTreeSet<_> = compilers.map(Path::to_owned).collect();
    let mut missed = BTreeSet::new();
    for (first, rest) in compiled_files.iter().filter_map(|compiled| compiled.fatbins.images.split_first()) {
        let all = first.clone().after(rest);
        read.extend(all.headers_read());
        missed.extend(all.headers_missed());
        // Each target and each group of kernels can repeat a warning.
        let mut seen = HashSet::new();
        let mut warnings = all.diagnostics();
        warnings.retain(|warning| seen.insert(warning.clone()));
        directives.show("warning", &Renderer::plain().render(&warnings));
    }
    let folders =
        link_to(&missed, links).map_err(|source| Error::Write { path: links.to_owned(), source })?;
    for path in read.iter().chain(&folders) {
        directives.watch(path);
    }
    Ok(())
}

/// The folders that cargo must watch to notice when an absent path appears.
///
/// Cargo would rerun on every build for a path that does not exist. In a folder that it watches, it passes over a
/// link to such a path until the path appears. Where links cannot be made, as on Windows without developer mode,
/// it has to watch the whole folder in which the path would appear.
fn link_to(absent: &BTreeSet<PathBuf>, links: &Path) -> io::Result<BTreeSet<PathBuf>> {
    if links.exists() {
        fs::remove_dir_all(links)?;
    }
    fs::create_dir(links)?;
    let mut folders = BTreeSet::new();
    // A folder that has a header's name, such as `memory`, is no header, and a link to it would be followed.
    for (index, path) in absent.iter().filter(|path| !path.is_dir()).enumerate() {
        let link = links.join(index.to_string());
        if sys::symlink(path, &link).is_ok() && link.is_symlink() {
            folders.insert(links.to_owned());
        } else {
            folders.extend(path.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned));
        }
    }
    // Otherwise the folder itself would count as changed since the build began.
    sys::open_folder(links)?.set_modified(UNIX_EPOCH)?;
    Ok(folders)
}
