//! Where each kind of install keeps its files on Linux.

use std::{
    collections::BTreeMap,
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
};

use crate::{Component, Toolkit, Version};

/// The folders of one install, in order of preference.
struct Layout {
    root: PathBuf,
    /// Those that may hold NVRTC.
    nvrtc_dirs: Vec<PathBuf>,
    other_dirs: Vec<PathBuf>,
    include_dirs: Vec<PathBuf>,
}

impl Layout {
    fn new(root: &Path, nvrtc_dirs: &[&str], other_dirs: &[&str], include_dirs: &[&str]) -> Self {
        let under_root = |dirs: &[&str]| dirs.iter().map(|dir| root.join(dir)).collect();
        Self {
            root: root.to_owned(),
            nvrtc_dirs: under_root(nvrtc_dirs),
            other_dirs: under_root(other_dirs),
            include_dirs: under_root(include_dirs),
        }
    }

    /// NVIDIA's installers, conda, Debian's `/usr`, and `nvidia/cu13` of the wheels.
    fn prefix(root: &Path) -> Self {
        let target = format!("targets/{}-linux", if ARCH == "aarch64" { "sbsa" } else { ARCH });
        let jetson = format!("targets/{ARCH}-linux");
        let target = if root.join(&target).is_dir() { target } else { jetson };
        let include =
            if root.join(&target).is_dir() { format!("{target}/include") } else { "include".into() };
        Self::new(
            root,
            &[&format!("{target}/lib"), "lib64", &format!("lib/{ARCH}-linux-gnu"), "lib"],
            &["nvvm/lib64", "nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice", "bin"],
            &[&include, &format!("{include}/cccl")],
        )
    }

    /// The `nvidia` folder of the wheels before CUDA 13, which has one folder for each wheel.
    fn split_wheels(root: &Path) -> Self {
        Self::new(
            root,
            &["cuda_nvrtc/lib"],
            &[
                "cuda_nvcc/nvvm/lib64",
                "cuda_nvcc/nvvm/libdevice",
                "cuda_nvcc/bin",
                "nvjitlink/lib",
                "nvfatbin/lib",
                "cuda_runtime/lib",
            ],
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
                format!("{} has libnvrtc.so but no libnvrtc-builtins.so.<version>", nvrtc_dir.display())
            })?;
        let other_dirs = || self.other_dirs.iter();
        libraries.extend(other_dirs().filter(|dir| !dir.ends_with("bin")).flat_map(|dir| libraries_in(dir)));

        let mut files = BTreeMap::new();
        for library in libraries.into_iter().filter(|library| library.belongs_to(version)) {
            files.entry(library.component).or_insert(library.path);
        }
        for program in [Component::Ptxas, Component::Nvcc] {
            if let Some(path) =
                other_dirs().map(|dir| dir.join(program.file_name())).find(|path| path.is_file())
            {
                files.insert(program, path);
            }
        }
        if !files.contains_key(&Component::Nvrtc) {
            return Err(format!("{} has no libnvrtc.so.{}", nvrtc_dir.display(), version.major));
        }
        let include_dirs = self.include_dirs.into_iter().filter(|dir| dir.is_dir()).collect();
        Ok(Some(Toolkit { root: self.root, version, files, include_dirs }))
    }
}

struct Library {
    component: Component,
    /// The version after `.so.`, if any.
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
        let (component, rest) =
            Component::ALL.iter().find_map(|&part| Some((part, name.strip_prefix(part.file_name())?)))?;
        let is_version = rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit());
        let path = dir.join(&name);
        (is_version && path.is_file()).then(|| Library {
            component,
            suffix: rest.trim_start_matches('.').to_owned(),
            path,
        })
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
    let mut toolkits = Vec::from_iter(read(Layout::prefix(&root)));
    if toolkits.is_empty() {
        let lib = root.join("lib");
        let pythons = names_in(&lib).filter(|name| name.starts_with("python"));
        let sites = pythons.flat_map(|python| {
            ["site", "dist"].map(|kind| lib.join(&python).join(format!("{kind}-packages/nvidia")))
        });
        for nvidia in [root.join("nvidia"), root.clone()].into_iter().chain(sites) {
            let merged = names_in(&nvidia).filter(|name| name.strip_prefix("cu").is_some_and(is_number));
            toolkits.extend(merged.filter_map(|name| read(Layout::prefix(&nvidia.join(name)))));
            toolkits.extend(read(Layout::split_wheels(&nvidia)));
        }
    }
    toolkits.sort_by_key(|toolkit| std::cmp::Reverse(toolkit.version));
    if toolkits.is_empty() {
        Err(problem.unwrap_or_else(|| "no libnvrtc.so there".to_owned()))
    } else {
        Ok(toolkits)
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}
