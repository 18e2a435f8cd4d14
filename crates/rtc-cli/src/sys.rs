//! All that depends on the operating system.

use std::{hash::Hash, io, path::Path};

/// Is equal for two paths of one file.
#[cfg(unix)]
pub(crate) fn identity(path: &Path) -> io::Result<impl Eq + Hash + use<>> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|file| (file.dev(), file.ino()))
}

/// Is equal for two paths of one file, apart from hard links, which replacing a file leaves as they are.
#[cfg(not(unix))]
pub(crate) fn identity(path: &Path) -> io::Result<impl Eq + Hash + use<>> {
    path.canonicalize()
}
