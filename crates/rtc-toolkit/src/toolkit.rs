//! One toolkit that was found.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Component, Error, Search, Tried, Version, layout,
    package::{self, Package},
};

/// One CUDA install. Its libraries, headers and libdevice belong together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toolkit {
    pub(crate) root: PathBuf,
    pub(crate) version: Version,
    pub(crate) files: BTreeMap<Component, PathBuf>,
    pub(crate) include_dirs: Vec<PathBuf>,
}

impl Toolkit {
    /// The toolkit that the environment selects. See [`Search`] for the order.
    ///
    /// # Errors
    /// Those of [`Search::first`].
    pub fn find() -> Result<Self, Error> {
        Search::from_env().first()
    }

    /// The first toolkit in search order that has `component`.
    ///
    /// # Errors
    /// Those of [`find`](Self::find), and [`Error::Missing`] if none has it.
    pub fn find_with(component: Component) -> Result<Self, Error> {
        let toolkit = Search::from_env().first_where(|toolkit| toolkit.has(component))?;
        toolkit.path(component)?;
        Ok(toolkit)
    }

    /// The newest toolkit in `root`: a system or conda prefix, a virtual environment or a folder of wheels.
    ///
    /// # Errors
    /// [`Error::NotFound`], which says what the folder lacks.
    pub fn at(root: impl AsRef<Path>) -> Result<Self, Error> {
        let root = root.as_ref();
        match layout::toolkits_in(root) {
            Ok(mut toolkits) => Ok(toolkits.swap_remove(0)),
            Err(reason) => Err(Error::NotFound(vec![Tried { place: root.display().to_string(), reason }])),
        }
    }

    /// The folder in which it was found.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The CUDA release of its NVRTC.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Whether it has `component`.
    pub fn has(&self, component: Component) -> bool {
        self.files.contains_key(&component)
    }

    /// The full path of `component`.
    ///
    /// # Errors
    /// [`Error::Missing`], which names the package that would provide it.
    pub fn path(&self, component: Component) -> Result<&Path, Error> {
        let missing = || Error::Missing { component, version: self.version, root: self.root.clone() };
        self.files.get(&component).map(PathBuf::as_path).ok_or_else(missing)
    }

    /// Its header folders, in search order.
    pub fn include_dirs(&self) -> &[PathBuf] {
        &self.include_dirs
    }

    /// Where it has the header that `#include <name>` asks for.
    pub fn header(&self, name: &str) -> Option<PathBuf> {
        self.include_dirs.iter().map(|dir| dir.join(name)).find(|path| path.is_file())
    }

    /// How to get the header `name`, if `name` looks like one of the toolkit's.
    pub fn header_remedy(&self, name: &str) -> Option<String> {
        Some(Package::of_header(name, self.version)?.remedy(self.version, &self.root))
    }

    /// Names its wheels that are of another release than its NVRTC, with the cure, if it has any.
    pub fn mixed_releases(&self) -> Option<String> {
        let wheels = package::foreign_wheels(&self.root, self.version);
        let found: Vec<_> =
            wheels.iter().map(|(name, release, _)| format!("{name} is of CUDA {release}")).collect();
        let extras: Vec<_> = wheels.iter().map(|(.., extra)| *extra).collect();
        let version = self.version;
        (!wheels.is_empty()).then(|| {
            format!(
                "the wheels in {} are of several releases: NVRTC is of CUDA {version}, and {}. Run \
                 `pip install \"cuda-toolkit[{}]=={version}.*\"` in that environment",
                self.root.display(),
                found.join(", "),
                extras.join(","),
            )
        })
    }

    /// The common headers that it lacks.
    pub fn missing_headers(&self) -> impl Iterator<Item = &'static str> {
        ["cuda_fp16.h", "crt/mma.h", "cuda/std/limits"].into_iter().filter(|name| self.header(name).is_none())
    }

    /// Whether it has both front ends and the common headers, of one release. PyTorch's wheels bring only part.
    pub fn is_complete(&self) -> bool {
        self.has(Component::Nvvm)
            && self.has(Component::Libdevice)
            && self.missing_headers().next().is_none()
            && self.mixed_releases().is_none()
    }
}

/// Whether `#include <name>` asks for one of a toolkit's headers, judging by the name.
#[doc(hidden)]
pub fn is_toolkit_header(name: &str) -> bool {
    Package::of_header(name, Version::new(13, 0)).is_some()
}

/// The CUDA release of the runtime headers in `dir`, if it holds any.
pub fn header_version(dir: &Path) -> Option<Version> {
    let text = std::fs::read(dir.join("cuda_runtime_api.h")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let number = text.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
    number.trim().parse().ok().map(Version::from_cuda_number)
}
