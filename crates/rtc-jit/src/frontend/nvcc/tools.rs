//! The programs that a compile by nvcc runs on, which are dependencies like any header.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

use rtc_core::{Toolkit, toolkit::Component};

use super::Host;
use crate::{
    frontend::headers::FileState,
    lock,
    sys::{self, Stamp},
};

/// The programs behind nvcc, as they were last seen. They are large, so each is hashed once.
#[derive(Default)]
pub(crate) struct Tools(Mutex<BTreeMap<PathBuf, FileState>>);

impl Tools {
    /// The programs and data that a compile runs on, as they are now.
    pub(super) fn examine(&self, toolkit: &Toolkit, host: &Host) -> io::Result<Vec<(PathBuf, FileState)>> {
        let mut paths: Vec<_> = [Component::Nvcc, Component::Ptxas, Component::Libdevice]
            .iter()
            .flat_map(|part| toolkit.path(*part).map(Path::to_owned))
            .collect();
        // Debian keeps the real nvcc and cicc in a folder of their own.
        let others = [
            "bin/nvcc.profile",
            "nvvm/bin/cicc",
            "lib/nvidia-cuda-toolkit/bin/nvcc",
            "lib/nvidia-cuda-toolkit/bin/cicc",
        ];
        paths.extend(others.map(|name| toolkit.root().join(name)));
        let mut ask = Command::new(&host.compiler);
        ask.arg("-print-prog-name=cc1plus").envs(host.variables.iter().cloned()).stdin(Stdio::null());
        let preprocessor = sys::path_from_bytes(ask.output()?.stdout.trim_ascii()).to_owned();
        paths.extend([PathBuf::from(&host.compiler), preprocessor]);

        let mut known = lock(&self.0);
        let mut states = Vec::new();
        for path in paths.into_iter().filter(|path| path.is_absolute() && path.is_file()) {
            let state = match known.get(&path) {
                Some(state) if state.stamp.is_some() && state.stamp == Stamp::of(&path)? => *state,
                _ => FileState::of(&path)?,
            };
            known.insert(path.clone(), state);
            states.push((path, state));
        }
        Ok(states)
    }
}
