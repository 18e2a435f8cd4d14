//! Where each kind of install keeps its files.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::{Component, Toolkit, Version, sys};

/// The folders of one install, in order of preference.
pub(crate) struct Layout {
    root: PathBuf,
    /// Those that may hold NVRTC.
    nvrtc_dirs: Vec<PathBuf>,
    library_dirs: Vec<PathBuf>,
    program_dirs: Vec<PathBuf>,
    include_dirs: Vec<PathBuf>,
}

impl Layout {
    pub(crate) fn new(
        root: &Path,
        nvrtc_dirs: &[&str],
        library_dirs: &[&str],
        program_dirs: &[&str],
        include_dirs: &[&str],
    ) -> Self {
        let under_root =
            |dirs: &[&str]| dirs.iter().map(|dir| root.join(dir).components().collect()).collect();
        Self {
            root: root.to_owned(),
            nvrtc_dirs: under_root(nvrtc_dirs),
            library_dirs: under_root(library_dirs),
            program_dirs: under_root(program_dirs),
            include_dirs: under_root(include_dirs),
        }
    }

    /// The `nvidia` folder of the wheels before CUDA 13, which has one folder for each wheel.
    fn split_wheels(root: &Path) -> Self {
        let libraries = |wheel: &str| format!("{wheel}/{}", sys::WHEEL_LIBRARIES);
        Self::new(
            root,
            &[&libraries("cuda_nvrtc")],
            &[
                "cuda_nvcc/nvvm/lib64",
                "cuda_nvcc/nvvm/bin",
                "cuda_nvcc/nvvm/libdevice",
                &libraries("nvjitlink"),
                &libraries("nvfatbin"),
                "cuda_runtime/lib",
                "cuda_runtime/lib/x64",
            ],
            &["cuda_nvcc/bin"],
            &["cuda_runtime/include", "cuda_cccl/include", "cuda_nvcc/include", "curand/include"],
        )
    }

    /// `Ok(None)` where there is no NVRTC at all.
    fn toolkit(self) -> Result<Option<Toolkit>, String> {
        let mut listings = self.nvrtc_dirs.iter().map(|dir| (dir, libraries_in(dir)));
        let is_nvrtc = |library: &Library| library.component == Component::Nvrtc;
        let Some((nvrtc_dir, mut libraries)) = listings.find(|(_, found)| found.iter().any(is_nvrtc)) else {
            return Ok(None);
        };
        // Only the builtins library carries the minor release in its name.
        let builtins = libraries.iter().filter(|library| library.component == Component::NvrtcBuiltins);
        let version: Version =
            builtins.filter_map(|library| library.suffix.parse().ok()).max().ok_or_else(|| {
                format!(
                    "{} has {} but no {}",
                    nvrtc_dir.display(),
                    Component::Nvrtc,
                    Component::NvrtcBuiltins
                )
            })?;
        libraries.extend(self.library_dirs.iter().flat_map(|dir| libraries_in(dir)));

        let mut files = BTreeMap::new();
        for library in libraries.into_iter().filter(|library| library.belongs_to(version)) {
            files.entry(library.component).or_insert(library.path);
        }
        for program in [Component::Ptxas, Component::Nvcc] {
            if let Some(path) =
                self.program_dirs.iter().map(|dir| dir.join(program.file_name())).find(|path| path.is_file())
            {
                files.insert(program, path);
            }
        }
        if !files.contains_key(&Component::Nvrtc) {
            return Err(format!(
                "{} has no {} of CUDA {}",
                nvrtc_dir.display(),
                Component::Nvrtc,
                version.major
            ));
        }
        let include_dirs = self.include_dirs.into_iter().filter(|dir| dir.is_dir()).collect();
        Ok(Some(Toolkit { root: self.root, version, files, include_dirs }))
    }
}

struct Library {
    component: Component,
    /// The version in its name, if any.
    suffix: String,
    path: PathBuf,
}

impl Library {
    /// A folder can hold several releases side by side.
    fn belongs_to(&self, version: Version) -> bool {
        match self.component {
            Component::NvrtcBuiltins => self.suffix.parse().is_ok_and(|found: Version| found == version),
            Component::Nvrtc | Component::NvJitLink | Component::NvFatbin => {
                self.suffix.split('.').next() == Some(&version.major.to_string())
            }
            _ => true,
        }
    }
}

/// The components in `dir`, shortest name first, so that a soname wins over the files that it may name.
fn libraries_in(dir: &Path) -> Vec<Library> {
    let recognise = |name: String| {
        let (component, suffix) =
            Component::ALL.iter().find_map(|&part| Some((part, sys::release_in_name(part, &name)?)))?;
        let path = dir.join(&name);
        path.is_file().then_some(Library { component, suffix, path })
    };
    let mut libraries: Vec<_> = names_in(dir).filter_map(recognise).collect();
    libraries.sort_by(|a, b| (a.suffix.len(), &a.suffix).cmp(&(b.suffix.len(), &b.suffix)));
    libraries
}

pub(crate) fn names_in(dir: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

/// The toolkits in `root`, newest first and never none, or why there are none.
pub(crate) fn toolkits_in(root: &Path) -> Result<Vec<Toolkit>, String> {
    let root = std::path::absolute(root).map_err(|error| error.to_string())?;
    if !root.is_dir() {
        return Err("no such folder".to_owned());
    }
    let mut problem = None;
    let mut read =
        |layout: Layout| layout.toolkit().unwrap_or_else(|reason| problem.replace(reason).and(None));
    let mut toolkits = Vec::from_iter(read(sys::prefix_layout(&root)));
    if toolkits.is_empty() {
        let sites = sys::site_packages(&root).into_iter().map(|site| site.join("nvidia"));
        for nvidia in [root.join("nvidia"), root.clone()].into_iter().chain(sites) {
            let merged = names_in(&nvidia).filter(|name| name.strip_prefix("cu").is_some_and(is_number));
            toolkits.extend(merged.filter_map(|name| read(sys::prefix_layout(&nvidia.join(name)))));
            toolkits.extend(read(Layout::split_wheels(&nvidia)));
        }
    }
    toolkits.sort_by_key(|toolkit| std::cmp::Reverse(toolkit.version));
    if toolkits.is_empty() {
        Err(problem.unwrap_or_else(|| format!("no {} there", Component::Nvrtc)))
    } else {
        Ok(toolkits)
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

/// The file that NVRTC of a release opens for its built-in declarations, which lies beside it.
#[doc(hidden)]
pub fn builtins_beside(nvrtc: &Path, version: Version) -> PathBuf {
    nvrtc.with_file_name(sys::builtins_name(version))
}
