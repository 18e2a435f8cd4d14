use std::{
    cmp::Reverse,
    env,
    ffi::OsString,
    fmt, iter,
    path::{Path, PathBuf},
};

use crate::{Error, Installer, Toolkit, Tried, Version, layout};

/// A search for toolkits.
///
/// If `RTC_TOOLKIT` is set, it is the only place. Otherwise the order is `CUDA_HOME`, `CUDA_PATH`,
/// `CUDA_ROOT`, the active virtual environment, the active conda environment, what [`Installer`] installed
/// (newest first), the prefix of the `nvcc` on `PATH`, the installs on `LD_LIBRARY_PATH`, `/usr/local/cuda`,
/// `/usr/local/cuda-*`, `/opt/cuda`, `/usr`, the HPC SDK, and the wheels of the user's and the system's Python.
pub struct Search {
    /// Lazy, because the first place usually has a toolkit and programs search as they start.
    places: Box<dyn Iterator<Item = Place>>,
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").finish_non_exhaustive()
    }
}

struct Place {
    origin: &'static str,
    /// `None` for a variable that is not set.
    root: Option<PathBuf>,
}

impl Place {
    /// The user asked for this toolkit by name, so a fuller one elsewhere must not displace it.
    fn is_chosen(&self) -> bool {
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
        let named =
            |origin| Place { origin, root: variable(origin).filter(|v| !v.is_empty()).map(PathBuf::from) };
        let only = named("RTC_TOOLKIT");
        if only.root.is_some() {
            return Self { places: Box::new(iter::once(only)) };
        }
        let path = variable("PATH").unwrap_or_default();
        let folder = |origin| move |root| Place { origin, root: Some(root) };
        let installed = iter::once_with(|| match Installer::new() {
            Ok(installer) => versioned_folders(installer.folder(), "", installer.folder().to_owned()),
            Err(_) => Vec::new(),
        });
        let nvcc = iter::once_with(move || {
            let nvcc = env::split_paths(&path).find_map(|dir| dir.join("nvcc").canonicalize().ok())?;
            Some(nvcc.parent()?.parent()?.to_owned())
        });
        let versioned = iter::once_with(|| {
            versioned_folders(Path::new("/usr/local"), "cuda-", "/usr/local/cuda-*".into())
        });
        let system = iter::once("/usr/local/cuda".into()).chain(versioned.flatten());
        let library_path = variable("LD_LIBRARY_PATH").unwrap_or_default();
        let loaded =
            iter::once_with(move || Vec::from_iter(env::split_paths(&library_path).filter_map(install_of)));
        let sdk_root = variable("NVHPC_ROOT").map(PathBuf::from);
        let hpc_sdk = iter::once_with(move || hpc_sdk_folders(sdk_root));
        let pythons = variable("HOME")
            .map(|home| Path::new(&home).join(".local"))
            .into_iter()
            .chain(["/usr/local".into()]);
        let places = iter::once(only)
            .chain(["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"].map(named))
            .chain(installed.flatten().map(folder("rtc toolkit install")))
            .chain(nvcc.flatten().map(folder("nvcc on PATH")))
            .chain(loaded.flatten().map(folder("LD_LIBRARY_PATH")))
            .chain(system.chain(["/opt/cuda".into(), "/usr".into()]).map(folder("system")))
            .chain(hpc_sdk.flatten().map(folder("HPC SDK")))
            .chain(pythons.map(folder("Python's packages")));
        Self { places: Box::new(places) }
    }

    /// The toolkit that a variable names, else the first [complete](Toolkit::is_complete) one, else the first.
    pub fn first(self) -> Result<Toolkit, Error> {
        self.best(|place, toolkit| place.is_chosen() || toolkit.is_complete())
    }

    /// The first toolkit that suits, else the first.
    pub(crate) fn first_where(self, suits: impl Fn(&Toolkit) -> bool) -> Result<Toolkit, Error> {
        self.best(|_, toolkit| suits(toolkit))
    }

    fn best(self, suits: impl Fn(&Place, &Toolkit) -> bool) -> Result<Toolkit, Error> {
        let mut chosen = None;
        let mut tried = Vec::new();
        let mut named_in_vain = Vec::new();
        for place in self.places {
            match place.toolkits() {
                Ok(toolkits) => {
                    if let Some(suitable) = toolkits.iter().find(|toolkit| suits(&place, toolkit)) {
                        chosen = Some(suitable.clone());
                        break;
                    }
                    chosen = chosen.or(toolkits.into_iter().next());
                }
                Err(failure) => {
                    if place.is_chosen() && place.root.is_some() {
                        named_in_vain.push(failure.to_string());
                    }
                    tried.push(failure);
                }
            }
        }
        let toolkit = chosen.ok_or(Error::NotFound(tried))?;
        for failure in named_in_vain {
            tracing::warn!("{failure}, so the toolkit in {} is used", toolkit.root.display());
        }
        Ok(toolkit)
    }

    /// Describes each folder that a variable names as a toolkit and that has none.
    #[doc(hidden)]
    pub fn named_in_vain(self) -> Vec<String> {
        let named = self.places.filter(|place| place.is_chosen() && place.root.is_some());
        let failures = named.filter_map(|place| place.toolkits().err());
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
        all.sort_by_cached_key(|(is_chosen, toolkit)| !is_chosen && !toolkit.is_complete());
        all.into_iter().map(|(_, toolkit)| toolkit).collect()
    }

    /// Each toolkit once, with whether the user named it.
    fn each(self) -> impl Iterator<Item = (bool, Toolkit)> {
        let mut seen = std::collections::HashSet::new();
        let toolkits = self
            .places
            .flat_map(|place| iter::repeat(place.is_chosen()).zip(place.toolkits().unwrap_or_default()));
        toolkits.filter(move |(_, toolkit)| seen.insert(toolkit.root.canonicalize().ok()))
    }
}

/// The install that a folder of libraries belongs to, if it holds NVRTC.
fn install_of(libraries: PathBuf) -> Option<PathBuf> {
    // An empty or relative entry would make the choice depend on the working directory.
    if libraries.is_relative() || !layout::names_in(&libraries).any(|name| name.starts_with("libnvrtc.so")) {
        return None;
    }
    let parent = libraries.parent()?;
    let root = if parent.ends_with("cuda_nvrtc") {
        parent.parent()?
    } else if parent.parent()?.ends_with("targets") {
        parent.parent()?.parent()?
    } else {
        parent
    };
    Some(root.to_owned())
}

/// The toolkits of the HPC SDK that `NVHPC_ROOT` names, and then of those in its usual place.
fn hpc_sdk_folders(named: Option<PathBuf>) -> Vec<PathBuf> {
    let usual = Path::new("/opt/nvidia/hpc_sdk").join(format!("Linux_{}", env::consts::ARCH));
    let sdks = named.into_iter().chain(versioned_folders(&usual, "", usual.clone()));
    sdks.flat_map(|sdk| versioned_folders(&sdk.join("cuda"), "", sdk.join("cuda"))).collect()
}

/// The folders `<prefix><version>` in `parent`, newest first, or else `placeholder` for the error message.
fn versioned_folders(parent: &Path, prefix: &str, placeholder: PathBuf) -> Vec<PathBuf> {
    let version = |name: &str| name.strip_prefix(prefix)?.parse::<Version>().ok();
    let mut names: Vec<_> = layout::names_in(parent).filter(|name| version(name).is_some()).collect();
    names.sort_by_key(|name| Reverse(version(name)));
    if names.is_empty() { vec![placeholder] } else { names.iter().map(|name| parent.join(name)).collect() }
}
