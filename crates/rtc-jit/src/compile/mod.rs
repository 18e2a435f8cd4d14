//! Runs one task in this process, which is normally a worker.

mod assemble;
mod cuda;
mod explain;
pub(crate) mod pch;
mod repair;
mod threads;

use std::{path::PathBuf, sync::Arc};

pub(crate) use pch::{Affinity, PchReport, Reuse};
use rtc_core::{
    FatbinPacker, Linker, Nvvm, PtxProgram, Toolkit, compilation_output::Contents, hooks::Cancel,
    toolkit::Component,
};
use serde::{Deserialize, Serialize};
pub(crate) use threads::memory_share;

use crate::{
    job::Task,
    sources::{Dependencies, FileCache, Places},
    toolchain::Route,
};

/// A task with all that is needed to run it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) task: Arc<Task>,
    pub(crate) places: Arc<Places>,
    pub(crate) route: Route,
    /// The cores that it may use.
    pub(crate) threads: usize,
    pub(crate) reuse: Reuse,
}

/// A successful compile.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Product {
    pub(crate) contents: Contents,
    pub(crate) dependencies: Dependencies,
    /// Whether the dependencies are all that the result rests on.
    pub(crate) is_cacheable: bool,
    pub(crate) used_pch: bool,
}

/// What the compiling side is told once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) toolkit: Toolkit,
    pub(crate) bundled_headers: Option<PathBuf>,
}

/// Runs tasks, and keeps what serves the next one.
pub(crate) struct Runner {
    setup: Setup,
    /// The builds that were loaded. A library is never unloaded, so these stay true.
    loaded: Vec<(Component, String)>,
    files: FileCache,
    precompiled: pch::Precompiler,
}

impl Runner {
    pub(crate) fn new(setup: Setup) -> Self {
        let files = FileCache::new(setup.toolkit.version());
        Self { setup, loaded: Vec::new(), files, precompiled: pch::Precompiler::default() }
    }

    pub(crate) fn run(&mut self, request: &Request, cancel: Option<&Cancel>) -> rtc_core::Result<Product> {
        self.check_builds(&request.route)?;
        let toolkit = &self.setup.toolkit;
        let contents = match &*request.task {
            Task::Cuda { program, options } => return self.compile_cuda(program, options, request, cancel),
            Task::Nvvm { program, options, assemble: None } => {
                Nvvm::load(toolkit)?.compile(program, options)?.into_contents()
            }
            Task::Nvvm { program, options, assemble: Some(assemble) } => {
                let compiled = Nvvm::load(toolkit)?.compile(program, options)?;
                let ptx = PtxProgram::new(format!("{} (as PTX)", program.name()), compiled.ptx()?);
                let (mut contents, assembled) =
                    (compiled.into_contents(), self.assemble(&ptx, assemble, request, cancel)?);
                contents.artifacts.splice(..0, assembled.artifacts);
                contents.log += &assembled.log;
                contents.rename(program.name());
                contents
            }
            Task::Ptx { program, options } => {
                // The PTX comes along, because it tells the kinds of the parameters.
                let mut contents = self.assemble(program, options, request, cancel)?;
                contents.artifacts.extend(rtc_core::Artifact::from_bytes(program.name(), program.source()));
                contents
            }
            Task::Link { inputs, options } => Linker::load(toolkit)?.link(inputs, options)?.into_contents(),
            Task::Fatbin { inputs, options } => {
                FatbinPacker::load(toolkit)?.pack(inputs, options)?.into_contents()
            }
        };
        let dependencies = Dependencies::without_files(&contents.log, &request.places);
        Ok(Product { contents, dependencies, is_cacheable: true, used_pch: false })
    }

    /// The key names the builds that the engine saw. Code from any other must not be stored under it.
    fn check_builds(&mut self, route: &Route) -> rtc_core::Result<()> {
        for build @ (component, expected) in
            route.builds.iter().filter(|(component, _)| *component != Component::PtxCompiler)
        {
            if self.loaded.contains(build) {
                continue;
            }
            let path = self.setup.toolkit.path(*component)?;
            if rtc_core::toolkit::build_id(path)? != *expected {
                let reason = "it was replaced after the engine was made; make a new engine".to_owned();
                return Err(rtc_core::Error::Load { path: path.to_owned(), reason });
            }
            // The program is read anew for each task.
            self.loaded.extend((*component != Component::Ptxas).then(|| build.clone()));
        }
        Ok(())
    }

    /// The precompiled headers that it holds, and whether the last task would have gained from one.
    pub(crate) fn precompiled(&self) -> PchReport {
        self.precompiled.report()
    }
}
