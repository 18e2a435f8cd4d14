//! The two forms of the PTX assembler, and the result that they share.

#[cfg(feature = "nvptx")]
mod library;
#[cfg(feature = "ptxas")]
mod program;

#[cfg(feature = "nvptx")]
pub use library::PtxCompiler;
#[cfg(feature = "ptxas")]
pub use program::Ptxas;

use crate::{
    Artifact, ArtifactKind, Code, Error, Failure, Library, PtxOptions, Version,
    artifact::Origin,
    compilation_output::{Contents, PtxOutput},
    diagnostics::{self, hints},
    ffi,
};

/// One run of an assembler.
struct Assembly<'a> {
    name: &'a str,
    options: &'a PtxOptions,
    version: Version,
    error_log: String,
    info_log: String,
}

impl Assembly<'_> {
    fn log(&self) -> String {
        diagnostics::name_ptx_input(&ffi::join_logs(self.error_log.clone(), &self.info_log), self.name)
    }

    fn succeeded(self, cubin: Vec<u8>) -> PtxOutput {
        let origin = Origin { name: self.name, arch: Some(self.options.arch()), producer: self.version };
        let artifacts = Vec::from_iter(Artifact::produced(ArtifactKind::Cubin, &origin, cubin));
        let contents =
            Contents { program: self.name.to_owned(), artifacts, lowered_names: Vec::new(), log: self.log() };
        PtxOutput { contents, error_log_len: diagnostics::name_ptx_input(&self.error_log, self.name).len() }
    }

    fn failed(self, code: Option<Code>, supported_archs: &[u32]) -> Error {
        let log = self.log();
        let library = Library::PtxCompiler;
        let wrong_arch = log.contains("is not defined for option 'gpu-name'");
        let hint = wrong_arch
            .then(|| hints::unsupported_arch(self.options.arch(), library, self.version, supported_archs));
        Failure { program: self.name.to_owned(), library, code, log, hints: Vec::from_iter(hint) }.into()
    }
}
