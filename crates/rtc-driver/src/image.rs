//! Choosing and checking what the driver is given.

use rtc_core::{
    Artifact, ArtifactKind, Output, Version,
    inspect::{self, Module},
};

use crate::{Error, Result, system::driver_version};

/// The artifact of an output that is to be loaded, and what it holds as far as that is known.
pub(crate) struct Image<'a> {
    pub(crate) artifact: &'a Artifact,
    pub(crate) contents: Option<Module>,
}

impl<'a> Image<'a> {
    /// The fatbin, else the cubin, else the PTX: the first whose architecture suits `gpu`.
    pub(crate) fn choose(output: &'a (impl Output + ?Sized), gpu: u32) -> Result<Self> {
        let refuse = |reason| Error::Load { program: output.program().to_owned(), reason };
        let loadable = [ArtifactKind::Fatbin, ArtifactKind::Cubin, ArtifactKind::Ptx]
            .map(|kind| output.artifact(kind).ok());
        let mut targets = Vec::new();
        for artifact in loadable.into_iter().flatten() {
            let archs = match artifact.arch() {
                Some(arch) => vec![arch],
                None => inspect::fatbin_entries(artifact)?
                    .iter()
                    .filter(|entry| entry.kind != Some(ArtifactKind::LtoIr))
                    .map(|entry| entry.arch)
                    .collect(),
            };
            if archs.iter().any(|arch| arch.runs_on(gpu)) {
                let image = Self { artifact, contents: contents(output, artifact, gpu)? };
                return image.objection(driver_version()?).map_or(Ok(image), |reason| Err(refuse(reason)));
            }
            targets.extend(archs.iter().map(ToString::to_string));
        }
        Err(refuse(if targets.is_empty() {
            "it has no cubin, PTX or fatbin; link it first".to_owned()
        } else {
            format!("it is compiled for {}, which cannot run on this sm_{gpu} GPU", targets.join(", "))
        }))
    }

    /// Why the driver would refuse it, for the cases in which the driver itself gives only a code.
    fn objection(&self, driver: Version) -> Option<String> {
        if let Some(symbol) = self.contents.as_ref().and_then(|contents| contents.unresolved.first()) {
            return Some(format!(
                "it uses `{}`, which it does not define; link it with the code that does",
                rtc_core::demangle(symbol)
            ));
        }
        let producer = self.artifact.producer().or_else(|| self.contents.as_ref()?.producer)?;
        let is_ptx = self.artifact.kind() == ArtifactKind::Ptx;
        // A compatibility package can let an older driver read newer PTX, so that is left for the driver to judge.
        (!is_ptx && producer.major > driver.major).then(|| {
            format!("it is from CUDA {producer}, and the driver supports only CUDA {driver}: update the driver, or use an older toolkit")
        })
    }

    /// What `cuModuleLoadData` takes, which reads PTX up to a NUL.
    pub(crate) fn bytes(&self) -> Vec<u8> {
        [self.artifact.as_bytes(), &[0]].concat()
    }
}

fn contents(output: &(impl Output + ?Sized), artifact: &Artifact, gpu: u32) -> Result<Option<Module>> {
    let module = match artifact.kind() {
        ArtifactKind::Fatbin => match inspect::fatbin_image_for(artifact, gpu) {
            Some(image) => Some(image.inspect()),
            None => output.inspect().ok().map(Ok),
        },
        _ => Some(artifact.inspect()),
    };
    let mut module = module.transpose()?;
    if let Some(module) = &mut module {
        module.learn_from(output);
    }
    Ok(module)
}
