//! Linux.

use crate::Component;

pub(crate) fn file_name(component: Component) -> &'static str {
    match component {
        Component::Nvrtc => "libnvrtc.so",
        Component::NvrtcBuiltins => "libnvrtc-builtins.so",
        Component::Nvvm => "libnvvm.so",
        Component::Libdevice => "libdevice.10.bc",
        Component::NvJitLink => "libnvJitLink.so",
        Component::NvFatbin => "libnvfatbin.so",
        Component::PtxCompiler => "libnvptxcompiler_static.a",
        Component::Ptxas => "ptxas",
        Component::Cudadevrt => "libcudadevrt.a",
        Component::Nvcc => "nvcc",
    }
}

#[cfg(feature = "search")]
pub(crate) use places::*;

#[cfg(feature = "search")]
mod places {
    use std::{
        env::consts::ARCH,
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

    pub(crate) const PYTHON: &str = "python3";
    /// The folder of a wheel that holds its shared libraries.
    pub(crate) const WHEEL_LIBRARIES: &str = "lib";

    /// The numbers in a file's name, such as `13.0` in `libnvrtc-builtins.so.13.0`, if it is `component`.
    pub(crate) fn release_in_name(component: Component, name: &str) -> Option<String> {
        let rest = name.strip_prefix(file_name(component))?;
        let is_version = rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit());
        is_version.then(|| rest.trim_start_matches('.').to_owned())
    }

    pub(crate) fn builtins_name(version: Version) -> String {
        format!("{}.{version}", Component::NvrtcBuiltins)
    }

    /// NVIDIA's installers, conda, Debian's `/usr`, and `nvidia/cu13` of the wheels.
    pub(crate) fn prefix_layout(root: &Path) -> Layout {
        let server = format!("targets/{}-linux", if ARCH == "aarch64" { "sbsa" } else { ARCH });
        let jetson = format!("targets/{ARCH}-linux");
        let target = if root.join(&server).is_dir() { server } else { jetson };
        let include =
            if root.join(&target).is_dir() { format!("{target}/include") } else { "include".into() };
        Layout::new(
            root,
            &[&format!("{target}/lib"), "lib64", &format!("lib/{ARCH}-linux-gnu"), "lib"],
            &["nvvm/lib64", "nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice"],
            &["bin"],
            &[&include, &format!("{include}/cccl")],
        )
    }

    /// The folders of packages in a Python environment.
    pub(crate) fn site_packages(root: &Path) -> Vec<PathBuf> {
        let lib = root.join("lib");
        let pythons = names_in(&lib).filter(|name| name.starts_with("python"));
        pythons
            .flat_map(|python| ["site-packages", "dist-packages"].map(|site| lib.join(&python).join(site)))
            .collect()
    }

    pub(crate) fn data_dir(base: &impl etcetera::BaseStrategy) -> PathBuf {
        base.data_dir()
    }

    /// Where a toolkit may be if the user has named none, in search order.
    pub(crate) fn usual_candidates(
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> impl Iterator<Item = Candidate> + use<> {
        let library_path = variable("LD_LIBRARY_PATH").unwrap_or_default();
        let loaded = iter::once_with(move || {
            Vec::from_iter(std::env::split_paths(&library_path).filter_map(install_of))
        });
        let versioned = iter::once_with(|| {
            versioned_folders(Path::new("/usr/local"), "cuda-", "/usr/local/cuda-*".into())
        });
        let system = iter::once("/usr/local/cuda".into())
            .chain(versioned.flatten())
            .chain(["/opt/cuda".into(), "/usr".into()]);
        let sdk_root = variable("NVHPC_ROOT").map(PathBuf::from);
        let hpc_sdk = iter::once_with(move || hpc_sdk_folders(sdk_root));
        let user_python = variable("HOME").map(|home| Path::new(&home).join(".local"));
        let pythons = user_python.into_iter().chain(["/usr/local".into()]);
        (loaded.flatten().map(Candidate::found_by("LD_LIBRARY_PATH")))
            .chain(system.map(Candidate::found_by("system")))
            .chain(hpc_sdk.flatten().map(Candidate::found_by("HPC SDK")))
            .chain(pythons.map(Candidate::found_by("Python's packages")))
    }

    /// The toolkits of the HPC SDK that `NVHPC_ROOT` names, and then of those in its usual place.
    fn hpc_sdk_folders(named: Option<PathBuf>) -> Vec<PathBuf> {
        let usual = Path::new("/opt/nvidia/hpc_sdk").join(format!("Linux_{ARCH}"));
        let sdks = named.into_iter().chain(versioned_folders(&usual, "", usual.clone()));
        sdks.flat_map(|sdk| versioned_folders(&sdk.join("cuda"), "", sdk.join("cuda"))).collect()
    }
}
