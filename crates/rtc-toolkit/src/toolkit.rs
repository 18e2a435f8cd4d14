use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Component, Error, Search, Tried, Version, component::wheel_name, layout};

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
    pub fn find() -> Result<Self, Error> {
        Search::from_env().first()
    }

    /// The first toolkit in search order that has `component`.
    pub fn find_with(component: Component) -> Result<Self, Error> {
        let toolkit = Search::from_env().first_where(|toolkit| toolkit.has(component))?;
        toolkit.path(component)?;
        Ok(toolkit)
    }

    /// The newest toolkit in `root`: a system or conda prefix, a virtual environment or a folder of wheels.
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

    /// The full path of `component`. The error names the package that would provide it.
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

    /// The wheel that provides the header `name`, if `name` looks like one of the toolkit's.
    #[doc(hidden)]
    pub fn header_package(&self, name: &str) -> Option<String> {
        const PROJECTS: &[(&str, &[&str])] = &[
            ("curand", &["curand"]),
            ("cuda-cccl", &["cub/", "thrust/", "cuda/", "nv/", "cccl/"]),
            ("cuda-crt", &["crt/"]),
            (
                "cuda-runtime",
                &["cuda.h", "cuda_", "cudaTypedefs", "cuComplex", "cooperative_groups", "mma.h"],
            ),
            (
                "cuda-runtime",
                &["builtin_types", "channel_descriptor", "common_functions", "device_", "driver_"],
            ),
            (
                "cuda-runtime",
                &["host_config", "host_defines", "library_types", "math_constants", "math_functions"],
            ),
            ("cuda-runtime", &["nvfunctional", "sm_", "surface_", "texture_", "vector_"]),
        ];
        let (project, _) =
            PROJECTS.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)))?;
        let project = if *project == "cuda-crt" && self.version.major < 13 { "cuda-nvcc" } else { project };
        Some(wheel_name(project, self.version))
    }

    /// The common headers that it lacks.
    #[doc(hidden)]
    pub fn missing_headers(&self) -> impl Iterator<Item = &'static str> {
        ["cuda_fp16.h", "crt/mma.h", "cuda/std/limits"].into_iter().filter(|name| self.header(name).is_none())
    }

    /// Whether it has both front ends and the common headers. PyTorch's wheels, for one, bring only part.
    pub fn is_complete(&self) -> bool {
        self.has(Component::Nvvm) && self.has(Component::Libdevice) && self.missing_headers().next().is_none()
    }
}

/// The CUDA release of the runtime headers in `dir`, if it holds any.
#[doc(hidden)]
pub fn header_version(dir: &Path) -> Option<Version> {
    let text = std::fs::read(dir.join("cuda_runtime_api.h")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let number = text.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
    number.trim().parse().ok().map(Version::from_cuda_number)
}
