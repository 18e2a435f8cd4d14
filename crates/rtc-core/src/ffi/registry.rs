//! The libraries that this process has loaded.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::{Error, Result, lock, sys};

/// The loaded copies of one library, by real path. Each is loaded once and kept for good.
pub(crate) struct Registry<T: 'static>(Mutex<BTreeMap<PathBuf, &'static T>>);

impl<T: Sync> Registry<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// The library at `path`. `describe` runs only the first time.
    ///
    /// # Safety
    /// The file's constructors must be sound.
    pub(crate) unsafe fn open(
        &self,
        path: &Path,
        describe: impl FnOnce(&sys::SharedLibrary, &Path) -> Result<T>,
    ) -> Result<&'static T> {
        let unreadable =
            |error: std::io::Error| Error::Load { path: path.to_owned(), reason: error.to_string() };
        let path = path.canonicalize().map_err(unreadable)?;
        let mut loaded = lock(&self.0);
        if let Some(found) = loaded.get(&path) {
            return Ok(found);
        }
        // An exit in the middle of the library's initialisers would crash too.
        let _running = sys::Running::start()?;
        // SAFETY: by the contract above.
        let library = unsafe { sys::SharedLibrary::open(&path) }?;
        let described = describe(&library, &path)?;
        library.redirect_imports()?;
        sys::wait_first_at_exit();
        Ok(loaded.entry(path).or_insert(Box::leak(Box::new(described))))
    }
}
