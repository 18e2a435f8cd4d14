//! Telling cargo of a build's warnings, and of all that would change its result.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use rtc_jit::{
    Log, Toolkit,
    core::{diagnostics::Renderer, toolkit::Component},
};

use crate::{Error, cargo::Directives, unit::Unit};

/// `links` is a folder of the build's own.
pub(crate) fn report(
    toolkit: &Toolkit,
    units: &[Unit],
    links: &Path,
    directives: &mut Directives,
) -> Result<(), Error> {
    let compilers = Component::ALL.iter().flat_map(|part| toolkit.path(*part));
    let (mut read, mut missed): (BTreeSet<PathBuf>, _) =
        (compilers.map(Path::to_owned).collect(), BTreeSet::new());
    for (first, rest) in units.iter().filter_map(|unit| unit.images.split_first()) {
        let all = first.clone().after(rest);
        read.extend(all.headers_read());
        missed.extend(all.headers_missed());
        directives.show("warning", &Renderer::plain().render(&all.diagnostics()));
    }
    link_to(&missed, links).map_err(|source| Error::Write { path: links.to_owned(), source })?;
    read.iter().map(PathBuf::as_path).chain([links]).for_each(|path| directives.watch(path));
    Ok(())
}

/// Cargo would rerun on every build for a path that does not exist. In a folder that it watches, it passes
/// over a link to such a path until the path appears.
fn link_to(absent: &BTreeSet<PathBuf>, links: &Path) -> io::Result<()> {
    if links.exists() {
        fs::remove_dir_all(links)?;
    }
    fs::create_dir(links)?;
    // What is there already is a folder of a header's name, such as `memory`.
    for (index, path) in absent.iter().filter(|path| !path.is_dir()).enumerate() {
        symlink(path, links.join(index.to_string()))?;
    }
    // Otherwise the folder itself would count as changed since the build began.
    fs::File::open(links)?.set_modified(UNIX_EPOCH)
}
