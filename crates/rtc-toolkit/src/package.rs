//! NVIDIA's Python packages: which one holds a file, and how to get it.

use std::path::Path;

use crate::{Component, Version};

/// The releases that `rtc toolkit install` has, oldest first.
pub(crate) const INSTALLABLE: [Version; 4] =
    [Version::new(11, 8), Version::new(12, 9), Version::new(13, 0), Version::new(13, 5)];

/// A part of the toolkit, by its name among the extras of NVIDIA's `cuda-toolkit` package.
#[derive(Clone, Copy)]
pub(crate) struct Package {
    extra: &'static str,
    /// The first release whose wheels have the file in question.
    since: Version,
}

impl Package {
    pub(crate) fn of(component: Component, version: Version) -> Self {
        let (extra, major, minor) = match component {
            Component::Nvrtc | Component::NvrtcBuiltins => ("nvrtc", 11, 8),
            Component::Nvvm | Component::Libdevice if version.major >= 13 => ("nvvm", 13, 0),
            Component::Nvvm | Component::Libdevice | Component::Ptxas => ("nvcc", 11, 8),
            Component::NvJitLink => ("nvjitlink", 12, 0),
            Component::NvFatbin => ("nvfatbin", 12, 4),
            Component::PtxCompiler => ("nvptxcompiler", 13, 0),
            Component::Nvcc => ("nvcc", 13, 0),
            Component::Cudadevrt => ("cudart", 12, 9),
        };
        Self { extra, since: Version::new(major, minor) }
    }

    /// `None` unless `name` looks like one of the toolkit's headers.
    #[cfg(feature = "search")]
    pub(crate) fn of_header(name: &str, version: Version) -> Option<Self> {
        const RUNTIME: &str = "cuda.h cuda_ cudaTypedefs cuComplex cooperative_groups mma.h builtin_types \
            channel_descriptor common_functions device_ driver_ host_config host_defines library_types \
            math_constants math_functions nvfunctional sm_ surface_ texture_ vector_";
        let packages = [
            ("curand", "curand"),
            ("cccl", "cub/ thrust/ cuda/ nv/ cccl/"),
            (if version.major >= 13 { "crt" } else { "nvcc" }, "crt/"),
            ("cudart", RUNTIME),
        ];
        let has_it = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
        let (extra, _) = packages.into_iter().find(|(_, starts)| has_it(starts))?;
        Some(Self { extra, since: INSTALLABLE[0] })
    }

    pub(crate) fn exists_in(self, version: Version) -> bool {
        version >= self.since
    }

    /// How the user of the toolkit at `root` can get it.
    pub(crate) fn remedy(self, version: Version, root: &Path) -> String {
        let suitable = INSTALLABLE.into_iter().filter(|release| self.exists_in(*release));
        let release = suitable
            .min_by_key(|release| (release.major != version.major, *release < version, *release))
            .unwrap_or(version);
        let option = if self.extra == "curand" { " --curand" } else { "" };
        let install =
            format!("run `rtc toolkit install {release}{option}` and set RTC_TOOLKIT to its folder");
        if site_packages(root).is_none() {
            format!("add it through NVIDIA's installer or your package manager, or {install}")
        } else if self.exists_in(version) {
            format!(
                "run `pip install \"cuda-toolkit[{}]=={version}.*\"` in that environment, or {install}",
                self.extra
            )
        } else {
            format!("no wheel of this release has it; {install}")
        }
    }
}

/// The folder that holds the wheels' records, if the toolkit at `root` is made of wheels.
fn site_packages(root: &Path) -> Option<&Path> {
    root.ancestors().take(2).find(|folder| folder.ends_with("nvidia"))?.parent()
}

/// The wheels at `root` that do not fit NVRTC of `version`, each with its release and its extra.
#[cfg(feature = "search")]
pub(crate) fn foreign_wheels(root: &Path, version: Version) -> Vec<(String, Version, &'static str)> {
    // CCCL and cuRAND have version numbers of their own.
    const WHEELS: [(&str, &str); 6] = [
        ("cuda_runtime", "cudart"),
        ("cuda_crt", "crt"),
        ("cuda_nvcc", "nvcc"),
        ("nvvm", "nvvm"),
        ("nvjitlink", "nvjitlink"),
        ("nvfatbin", "nvfatbin"),
    ];
    let suffix = if version.major >= 13 { String::new() } else { format!("_cu{}", version.major) };
    let foreign = |record: String| {
        let (name, release) = record.strip_suffix(".dist-info")?.split_once('-')?;
        let project = name.strip_prefix("nvidia_")?.strip_suffix(&suffix)?;
        let (_, extra) = WHEELS.into_iter().find(|(known, _)| *known == project)?;
        let release: Version = release.parse().ok()?;
        // A linker reads what earlier releases made.
        let is_later_linker = matches!(extra, "nvjitlink" | "nvfatbin") && release > version;
        (release != version && !is_later_linker).then(|| (name.replace('_', "-"), release, extra))
    };
    let mut wheels: Vec<_> =
        site_packages(root).into_iter().flat_map(crate::layout::names_in).filter_map(foreign).collect();
    wheels.sort();
    wheels
}
