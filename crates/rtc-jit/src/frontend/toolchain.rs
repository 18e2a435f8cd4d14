//! The toolkit as the engine uses it: which parts serve a task, and their exact builds.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use rtc_core::{
    PtxOptions, Toolkit, Version,
    toolkit::{Component, build_id},
};
use serde::{Deserialize, Serialize};

use super::{Task, nvcc::Host};
use crate::lock;

/// What turns PTX into a cubin. Their code can differ, so the choice is part of the cache key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Assembler {
    /// nvPTXCompiler, linked in by the `nvptx` feature.
    PtxCompiler,
    /// The toolkit's nvJitLink.
    NvJitLink,
    /// The toolkit's `ptxas` program.
    Ptxas,
}

impl fmt::Display for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PtxCompiler => "nvPTXCompiler",
            Self::NvJitLink => "nvJitLink",
            Self::Ptxas => "ptxas",
        })
    }
}

/// The release and build of the linked nvPTXCompiler.
fn linked_assembler() -> Option<(Version, &'static str)> {
    #[cfg(feature = "nvptx")]
    return rtc_core::PtxCompiler::linked()
        .ok()
        .map(rtc_core::Compiler::cuda_version)
        .zip(rtc_core::PtxCompiler::BUILD_ID);
    #[cfg(not(feature = "nvptx"))]
    None
}

/// Which builds of which parts a task is compiled with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ToolBuilds {
    pub(crate) assembler: Option<Assembler>,
    pub(crate) components: Vec<(Component, String)>,
    /// For nvcc. Its programs and the host compiler's are among the result's dependencies.
    pub(crate) host: Option<Host>,
}

impl ToolBuilds {
    /// Whether the task runs other programs, which need a folder to work in.
    pub(crate) fn runs_programs(&self) -> bool {
        self.host.is_some() || self.assembler == Some(Assembler::Ptxas)
    }
}

pub(crate) struct Toolchain {
    pub(crate) toolkit: Toolkit,
    /// The workers run this executable, so what is linked in here is there too.
    may_use_linked: bool,
    /// The folder for NVRTC's own copy of the headers, if the install lacks some and NVRTC has one.
    pub(crate) bundled_headers: Option<PathBuf>,
    builds: Mutex<BTreeMap<Component, String>>,
}

impl Toolchain {
    pub(crate) fn new(
        toolkit: Toolkit,
        may_use_linked: bool,
        cache_dir: Option<&Path>,
    ) -> rtc_core::Result<Self> {
        let mut toolchain = Self { toolkit, may_use_linked, bundled_headers: None, builds: Mutex::default() };
        if toolchain.toolkit.version() >= Version::new(13, 3)
            && toolchain.toolkit.missing_headers().next().is_some()
        {
            let folder = format!("headers-{}", toolchain.build(Component::Nvrtc)?);
            toolchain.bundled_headers = cache_dir.map(|dir| dir.join(folder));
        }
        Ok(toolchain)
    }

    /// The folders of NVIDIA's headers, in search order.
    pub(crate) fn include_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let bundled = self.bundled_headers.iter().flat_map(|dir| [dir.clone(), dir.join("cccl")]);
        self.toolkit.include_dirs().iter().cloned().chain(bundled)
    }

    /// The linked library where it reads this toolkit's PTX and writes for the same drivers, else the toolkit's own.
    pub(crate) fn assembler(&self, is_relocatable: bool) -> Assembler {
        let version = self.toolkit.version();
        let linked = linked_assembler().filter(|_| self.may_use_linked);
        if linked.is_some_and(|(linked, _)| linked.major == version.major && linked >= version) {
            Assembler::PtxCompiler
        } else if self.toolkit.has(Component::Ptxas)
            && (is_relocatable || !self.toolkit.has(Component::NvJitLink))
        {
            Assembler::Ptxas
        } else {
            Assembler::NvJitLink
        }
    }

    pub(crate) fn builds(&self, task: &Task) -> rtc_core::Result<ToolBuilds> {
        let (components, assemble): (&[Component], Option<&PtxOptions>) = match task {
            Task::Cuda { .. } => (&[Component::Nvrtc, Component::NvrtcBuiltins], None),
            Task::Nvcc { .. } => (&[Component::NvrtcBuiltins], None),
            Task::Nvvm { assemble, .. } => (&[Component::Nvvm, Component::Libdevice], assemble.as_ref()),
            Task::Ptx { options, .. } => (&[], Some(options)),
            Task::Link { .. } => (&[Component::NvJitLink], None),
            Task::Fatbin { .. } => (&[Component::NvFatbin], None),
        };
        let assembler = assemble.map(|options| self.assembler(options.is_relocatable()));
        let assembling = assembler.map(|assembler| match assembler {
            Assembler::PtxCompiler => Component::PtxCompiler,
            Assembler::NvJitLink => Component::NvJitLink,
            Assembler::Ptxas => Component::Ptxas,
        });
        let builds = components.iter().copied().chain(assembling).map(|part| Ok((part, self.build(part)?)));
        let mut host = None;
        if let Task::Nvcc { options, .. } = task {
            if let Some(reason) = crate::sys::NO_NVCC {
                return Err(rtc_core::Error::System(reason.to_owned()));
            }
            self.toolkit.path(Component::Nvcc)?;
            host = Some(Host::find(options)?);
        }
        Ok(ToolBuilds { assembler, host, components: builds.collect::<rtc_core::Result<_>>()? })
    }

    /// The build of a part. It is read once, and a worker refuses a library that has been replaced since.
    pub(crate) fn build(&self, component: Component) -> rtc_core::Result<String> {
        if let Some((_, build)) = linked_assembler().filter(|_| component == Component::PtxCompiler) {
            return Ok(build.to_owned());
        }
        let mut builds = lock(&self.builds);
        if let Some(build) = builds.get(&component) {
            return Ok(build.clone());
        }
        let build = build_id(self.toolkit.path(component)?)?;
        Ok(builds.entry(component).or_insert(build).clone())
    }
}
