//! Which failures are the program's own, and so can be cached like a result.

use rtc_core::{Error, Failure, Log, diagnostics::Severity};

use super::{
    Response,
    headers::{Dependencies, IncludeRoots},
};

/// The statuses with which the libraries blame the program or its options.
const BLAMING_STATUSES: &str = "NVRTC_ERROR_COMPILATION NVRTC_ERROR_INVALID_OPTION NVVM_ERROR_COMPILATION \
    NVVM_ERROR_INVALID_IR NVVM_ERROR_INVALID_OPTION NVPTXCOMPILE_ERROR_COMPILATION_FAILURE \
    NVJITLINK_ERROR_PTX_COMPILE NVJITLINK_ERROR_NVVM_COMPILE";

/// How the compilers and the system say that the machine has failed them. They have no statuses for most of these.
const MACHINE_FAULTS: [&str; 11] = [
    "out of memory",
    "memory allocation",
    "cannot allocate",
    "no space left",
    "disk quota",
    "too many open files",
    "temporarily unavailable",
    "input/output error",
    "internal error",
    "internal compiler error",
    "ended by",
];

impl Response {
    /// The output for a compiler's rejection. Any other error stays one. `is_complete` says whether the
    /// dependencies are all that the compiler saw.
    pub(super) fn rejected(
        error: Error,
        dependencies: Dependencies,
        roots: &IncludeRoots,
        is_complete: bool,
    ) -> rtc_core::Result<Self> {
        let Error::Compile(failure) = error else { return Err(error) };
        // A rejection's log and hints are stored with their full paths, so it holds only for these folders.
        let dependencies = dependencies.tied_to(roots, "", true);
        Ok(Self { is_cacheable: is_complete && is_lasting(&failure), result: Err(failure), dependencies })
    }
}

fn is_lasting(failure: &Failure) -> bool {
    let status = failure.code.as_ref().and_then(|code| code.name.as_deref());
    let has_blaming_status =
        status.is_some_and(|status| BLAMING_STATUSES.split_whitespace().any(|known| known == status));
    // nvcc and ptxas have no status codes, and nvJitLink has one for every failure, so their messages must tell.
    let blames_input = || {
        let mut errors =
            failure.diagnostics().into_iter().filter(|message| message.severity == Severity::Error);
        errors.any(|error| error.line.is_some() || error.message.starts_with("Undefined reference"))
    };
    let log = failure.log.to_ascii_lowercase();
    !MACHINE_FAULTS.iter().any(|fault| log.contains(fault)) && (has_blaming_status || blames_input())
}
