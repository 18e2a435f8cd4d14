//! The temporary folder of a request that runs programs, such as nvcc.
//!
//! The engine only chooses its name. The worker makes the folder and removes it, during the time in which it
//! outlives a killed host. The engine removes it too, in case it is the worker that was killed.

use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
    process,
};

use rtc_core::Error;
use tempfile::TempDir;

use super::Request;

/// The engine's side. Dropping it removes whatever is left of the folder.
pub(crate) struct Scratch(Option<PathBuf>);

impl Scratch {
    /// The request with a new name for its folder, if it needs one.
    pub(crate) fn name_for(request: &Request) -> (Request, Self) {
        let path = request.builds.runs_programs().then(|| {
            // Nobody can guess this number, and a fork of this process gets another.
            let random = RandomState::new().hash_one(process::id());
            let path = env::temp_dir().join(format!("rtc-{random:016x}"));
            std::path::absolute(&path).unwrap_or(path)
        });
        (Request { scratch: path.clone(), ..request.clone() }, Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = fs::remove_dir_all(path);
        }
    }
}

/// The worker's side. It fails if anything has that name already.
pub(super) fn create(path: &Path) -> rtc_core::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(path.file_name().unwrap_or_default())
        .rand_bytes(0)
        .tempdir_in(path.parent().unwrap_or(path))
        .map_err(|error| Error::System(format!("cannot make a temporary folder: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_has_the_name_that_was_chosen_and_goes_with_either_side() {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("rtc-1");
        let of_worker = create(&path).unwrap();
        assert!(path.is_dir() && create(&path).is_err());
        drop(of_worker);
        assert!(!path.exists());

        let _of_killed_worker = create(&path).unwrap().keep();
        drop(Scratch(Some(path.clone())));
        assert!(!path.exists());
    }
}
