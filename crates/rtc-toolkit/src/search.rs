//! The order in which toolkits are looked for.

use std::{
    cmp::Reverse,
    env,
    ffi::OsString,
    fmt, iter,
    path::{Path, PathBuf},
};

use crate::{Component, Error, Installer, Toolkit, Tried, Version, layout, sys};

/// A search for toolkits.
///
/// If `RTC_TOOLKIT` is set, it is the only place. Otherwise the order is `CUDA_HOME`, `CUDA_PATH`,
/// `CUDA_ROOT`, the active virtual environment, the active conda environment, what [`Installer`] installed
/// (newest first), the prefix of the `nvcc` on `PATH`, and then the system's usual places.
///
/// On Linux those are the installs on `LD_LIBRARY_PATH`, `/usr/local/cuda`, `/usr/local/cuda-*`, `/opt/cuda`,
/// `/usr`, the HPC SDK, and the wheels of the user's and the system's Python. On Windows they are the installs
/// on `PATH`, those of NVIDIA's installer (newest first), and the wheels of the user's Python.
pub struct Search {
    /// Lazy, because the first place usually has a toolkit and programs search as they start.
    candidates: Box<dyn Iterator<Item = Candidate>>,
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").finish_non_exhaustive()
    }
}

pub(crate) struct Candidate {
    origin: &'static str,
    /// `None` for a variable that is not set.
    root: Option<PathBuf>,
}

impl Candidate {
    /// Makes places of the folders that were found in one way.
    pub(crate) fn found_by(origin: &'static str) -> impl Fn(PathBuf) -> Self {
        move |root| Self { origin, root: Some(root) }
    }

    /// The user asked for this toolkit by name, so a fuller one elsewhere must not displace it.
    fn is_named_by_user(&self) -> bool {
        matches!(self.origin, "RTC_TOOLKIT" | "CUDA_HOME" | "CUDA_PATH" | "CUDA_ROOT")
    }

    fn toolkits(&self) -> Result<Vec<Toolkit>, Tried> {
        let Some(root) = &self.root else {
            return Err(Tried { place: self.origin.to_owned(), reason: "not set".to_owned() });
        };
        layout::toolkits_in(root)
            .map_err(|reason| Tried { place: format!("{} ({})", root.display(), self.origin), reason })
    }
}

impl Search {
    /// Searches by this process's environment.
    pub fn from_env() -> Self {
        Self::new(|name| env::var_os(name))
    }

    /// Searches by the environment variables that `variable` gives.
    #[doc(hidden)]
    pub fn new(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let named = |origin| Candidate {
            origin,
            root: variable(origin).filter(|v| !v.is_empty()).map(PathBuf::from),
        };
        let only = named("RTC_TOOLKIT");
        if only.root.is_some() {
            return Self { candidates: Box::new(iter::once(only)) };
        }
        let path = variable("PATH").unwrap_or_default();
        let installed = iter::once_with(|| match Installer::new() {
            Ok(installer) => versioned_folders(installer.folder(), "", installer.folder().to_owned()),
            Err(_) => Vec::new(),
        });
        let nvcc = iter::once_with(move || {
            let nvcc = env::split_paths(&path)
                .find_map(|dir| dir.join(Component::Nvcc.file_name()).canonicalize().ok())?;
            Some(nvcc.parent()?.parent()?.to_owned())
        });
        let candidates = iter::once(only)
            .chain(["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"].map(named))
            .chain(installed.flatten().map(Candidate::found_by("rtc toolkit install")))
            .chain(nvcc.flatten().map(Candidate::found_by("nvcc on PATH")))
            .chain(sys::usual_candidates(&variable));
        Self { candidates: Box::new(candidates) }
    }

    /// The toolkit that a variable names, else the first [complete](Toolkit::is_complete) one, else the first.
    ///
    /// # Errors
    /// [`Error::NotFound`], which lists each place that was tried, or [`Error::Unsupported`].
    pub fn first(self) -> Result<Toolkit, Error> {
        self.best(|candidate, toolkit| candidate.is_named_by_user() || toolkit.is_complete())
    }

    /// The first toolkit that suits, else the first.
    pub(crate) fn first_where(self, suits: impl Fn(&Toolkit) -> bool) -> Result<Toolkit, Error> {
        self.best(|_, toolkit| suits(toolkit))
    }

    fn best(self, suits: impl Fn(&Candidate, &Toolkit) -> bool) -> Result<Toolkit, Error> {
        let mut chosen = None;
        let mut tried = Vec::new();
        let mut unusable_variables = Vec::new();
        for candidate in self.candidates {
            match candidate.toolkits() {
                Ok(toolkits) => {
                    if let Some(suitable) = toolkits.iter().find(|toolkit| suits(&candidate, toolkit)) {
                        chosen = Some(suitable.clone());
                        break;
                    }
                    chosen = chosen.or(toolkits.into_iter().next());
                }
                Err(failure) => {
                    if candidate.is_named_by_user() && candidate.root.is_some() {
                        unusable_variables.push(failure.to_string());
                    }
                    tried.push(failure);
                }
            }
        }
        let unsupported = sys::UNSUPPORTED.map(|reason| Error::Unsupported(reason.to_owned()));
        let toolkit = chosen.ok_or(unsupported.unwrap_or(Error::NotFound(tried)))?;
        for failure in unusable_variables {
            tracing::warn!("{failure}, so the toolkit in {} is used", toolkit.root.display());
        }
        Ok(toolkit)
    }

    /// Describes each folder that a variable names as a toolkit and that has none.
    pub fn unusable_variables(self) -> Vec<String> {
        let named =
            self.candidates.filter(|candidate| candidate.is_named_by_user() && candidate.root.is_some());
        let failures = named.filter_map(|candidate| candidate.toolkits().err());
        failures.map(|tried| format!("{}: {}", tried.place, tried.reason)).collect()
    }

    /// Every toolkit in search order, each once.
    pub fn all(self) -> Vec<Toolkit> {
        self.each().map(|(_, toolkit)| toolkit).collect()
    }

    /// The same, but those that [`first`](Self::first) would pass over come last.
    #[doc(hidden)]
    pub fn all_by_preference(self) -> Vec<Toolkit> {
        let mut all: Vec<_> = self.each().collect();
        all.sort_by_cached_key(|(is_named_by_user, toolkit)| !is_named_by_user && !toolkit.is_complete());
        all.into_iter().map(|(_, toolkit)| toolkit).collect()
    }

    /// Each toolkit once, with whether the user named it.
    fn each(self) -> impl Iterator<Item = (bool, Toolkit)> {
        let mut seen = std::collections::HashSet::new();
        let toolkits = self.candidates.flat_map(|candidate| {
            iter::repeat(candidate.is_named_by_user()).zip(candidate.toolkits().unwrap_or_default())
        });
        toolkits.filter(move |(_, toolkit)| seen.insert(toolkit.root.canonicalize().ok()))
    }
}

/// The install that a folder of libraries belongs to, if it holds NVRTC.
pub(crate) fn install_of(libraries: PathBuf) -> Option<PathBuf> {
    // An empty or relative entry would make the choice depend on the working directory.
    let is_nvrtc = |name: String| sys::release_in_name(Component::Nvrtc, &name).is_some();
    if libraries.is_relative() || !layout::names_in(&libraries).any(is_nvrtc) {
        return None;
    }
    let parent = libraries.parent()?;
    let root = if parent.ends_with("cuda_nvrtc") || parent.ends_with("bin") {
        parent.parent()?
    } else if parent.parent().is_some_and(|above| above.ends_with("targets")) {
        parent.parent()?.parent()?
    } else {
        parent
    };
    Some(root.to_owned())
}

/// The folders `<prefix><version>` in `parent`, newest first, or else `placeholder` for the error message.
pub(crate) fn versioned_folders(parent: &Path, prefix: &str, placeholder: PathBuf) -> Vec<PathBuf> {
    let version = |name: &str| name.strip_prefix(prefix)?.parse::<Version>().ok();
    let mut names: Vec<_> = layout::names_in(parent).filter(|name| version(name).is_some()).collect();
    names.sort_by_key(|name| Reverse(version(name)));
    if names.is_empty() { vec![placeholder] } else { names.iter().map(|name| parent.join(name)).collect() }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A folder with empty files in place of NVRTC, and nothing else of a toolkit.
    fn partial_toolkit(root: &Path, version: Version) -> OsString {
        let libraries = root.join(sys::WHEEL_LIBRARIES);
        fs::create_dir_all(&libraries).unwrap();
        let nvrtc = Component::Nvrtc.file_name();
        let nvrtc = if nvrtc.contains('*') { nvrtc.replace('*', "130") } else { format!("{nvrtc}.13") };
        for name in [nvrtc, sys::builtins_name(version)] {
            fs::write(libraries.join(name), "").unwrap();
        }
        root.into()
    }

    #[test]
    fn a_toolkit_that_the_user_names_wins_in_the_order_of_the_variables() {
        let folder = tempfile::tempdir().unwrap();
        let older = partial_toolkit(&folder.path().join("older"), Version::new(13, 0));
        let newer = partial_toolkit(&folder.path().join("newer"), Version::new(13, 1));
        let empty = OsString::from(folder.path());
        let minor_found = |variables: &[(&str, &OsString)]| {
            let value = |name: &str| {
                variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).clone())
            };
            Search::new(value).first().ok().map(|toolkit| toolkit.version().minor)
        };
        assert_eq!(minor_found(&[("CUDA_HOME", &older), ("CUDA_PATH", &newer)]), Some(0));
        assert_eq!(minor_found(&[("CUDA_HOME", &empty), ("CUDA_PATH", &newer)]), Some(1));
        assert_eq!(minor_found(&[("RTC_TOOLKIT", &newer), ("CUDA_HOME", &older)]), Some(1));
        assert_eq!(minor_found(&[("RTC_TOOLKIT", &empty), ("CUDA_HOME", &older)]), None);
    }
}
