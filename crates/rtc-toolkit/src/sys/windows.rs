//! Windows.

use crate::Component;

/// A `*` stands for the release, as in `nvrtc64_130_0.dll`.
pub(crate) fn file_name(component: Component) -> &'static str {
    match component {
        Component::Nvrtc => "nvrtc64_*_0.dll",
        Component::NvrtcBuiltins => "nvrtc-builtins64_*.dll",
        Component::Nvvm => "nvvm64_*_0.dll",
        Component::Libdevice => "libdevice.10.bc",
        Component::NvJitLink => "nvJitLink_*_0.dll",
        Component::NvFatbin => "nvfatbin_*_0.dll",
        Component::PtxCompiler => "nvptxcompiler_static.lib",
        Component::Ptxas => "ptxas.exe",
        Component::Cudadevrt => "cudadevrt.lib",
        Component::Nvcc => "nvcc.exe",
    }
}

#[cfg(feature = "search")]
pub(crate) use places::*;

#[cfg(feature = "search")]
mod places {
    use std::{
        ffi::OsString,
        iter,
        path::{Path, PathBuf},
    };

    use super::file_name;
    use crate::{
        Component, Version,
        layout::{Layout, names_in},
        search::{Candidate, install_of, versioned_folders},
    };

    pub(crate) const PYTHON: &str = "python";
    /// The folder of a wheel that holds its shared libraries.
    pub(crate) const WHEEL_LIBRARIES: &str = "bin";

    /// The release in a file's name, such as `12.9` for `nvrtc-builtins64_129.dll`, if it is `component`.
    pub(crate) fn release_in_name(component: Component, name: &str) -> Option<String> {
        let name = name.to_ascii_lowercase();
        let pattern = file_name(component).to_ascii_lowercase();
        let Some((start, end)) = pattern.split_once('*') else {
            return (name == pattern).then(String::new);
        };
        let digits = name.strip_prefix(start)?.strip_suffix(end)?;
        let (major, minor) = digits.split_at_checked(2)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| format!("{major}.{minor}"))
    }

    pub(crate) fn builtins_name(version: Version) -> String {
        file_name(Component::NvrtcBuiltins).replace('*', &format!("{}{}", version.major, version.minor))
    }

    /// NVIDIA's installer, conda, and `nvidia/cu13` of the wheels.
    pub(crate) fn prefix_layout(root: &Path) -> Layout {
        let conda = root.join("Library");
        let root = if conda.is_dir() { &conda } else { root };
        Layout::new(
            root,
            &["bin/x64", "bin/x86_64", "bin"],
            &["nvvm/bin/x64", "nvvm/bin", "nvvm/libdevice", "lib/x64", "lib"],
            &["bin"],
            &["include", "include/cccl", "include/targets/x64", "include/targets/x64/cccl"],
        )
    }

    /// The folders of packages in a Python environment, or in the user's own.
    pub(crate) fn site_packages(root: &Path) -> Vec<PathBuf> {
        vec![root.join("Lib").join("site-packages"), root.join("site-packages")]
    }

    /// `%LOCALAPPDATA%`, because the folder for data is copied to each machine that the user signs in to.
    pub(crate) fn data_dir(base: &impl etcetera::BaseStrategy) -> PathBuf {
        base.cache_dir()
    }

    /// Where a toolkit may be if the user has named none, in search order.
    pub(crate) fn usual_candidates(
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> impl Iterator<Item = Candidate> + use<> {
        let folder = |name, below| variable(name).map(|folder| Path::new(&folder).join(below));
        let path = variable("PATH").unwrap_or_default();
        let on_path =
            iter::once_with(move || Vec::from_iter(std::env::split_paths(&path).filter_map(install_of)));
        let installer = folder("ProgramFiles", r"NVIDIA GPU Computing Toolkit\CUDA");
        let system = installer.into_iter().flat_map(|cuda| versioned_folders(&cuda, "v", cuda.join("v*")));
        let python_homes = [folder("APPDATA", "Python"), folder("LOCALAPPDATA", r"Programs\Python")];
        let pythons = python_homes
            .into_iter()
            .flatten()
            .flat_map(|home| names_in(&home).map(move |python| home.join(python)));
        (on_path.flatten().map(Candidate::found_by("PATH")))
            .chain(system.map(Candidate::found_by("system")))
            .chain(pythons.map(Candidate::found_by("Python's packages")))
    }
}
