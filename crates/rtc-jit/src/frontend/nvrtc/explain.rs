//! Advice that needs the engine's knowledge of the toolkit and of its own headers.

use rtc_core::{Error, Failure, Log, Toolkit, diagnostics::Severity, toolkit::header_version};

use crate::{
    frontend::headers::{IncludeRoots, Root, standard},
    sys,
};

const HOST_CODE: &str = "this is host code, and run-time compilation takes device code only: put it under \
    `#ifndef __CUDACC_RTC__`, or in a file of its own";

pub(super) fn add_hints(error: Error, toolkit: &Toolkit, roots: &IncludeRoots) -> Error {
    let Error::Compile(mut failure) = error else { return error };
    failure.log = roots.concrete_log(&roots.abstract_log(&without_system_warnings(&failure.log, roots)));
    let hints =
        [missing_package(&failure, toolkit), foreign_headers(&failure, toolkit, roots), host_code(&failure)];
    failure.hints.extend(hints.into_iter().flatten());
    Error::Compile(failure)
}

fn missing_package(failure: &Failure, toolkit: &Toolkit) -> Option<String> {
    let name = failure.log.split_once(" open source file \"")?.1.split('"').next()?;
    let (package, version) = (toolkit.header_package(name)?, toolkit.version());
    let option = if name.starts_with("curand") { " --curand" } else { "" };
    Some(format!(
        "CUDA {version} at {} has no {name}. If that is NVIDIA's header, it comes with the package {package}, \
         or with `rtc toolkit install {version}{option}`",
        toolkit.root().display()
    ))
}

/// Another release's headers fail deep inside, with errors that say nothing of the cause.
fn foreign_headers(failure: &Failure, toolkit: &Toolkit, roots: &IncludeRoots) -> Option<String> {
    let version = toolkit.version();
    roots.list.iter().find_map(|root| {
        let found = header_version(sys::path_from_bytes(&root.absolute)).filter(|found| *found != version)?;
        let shown = root.shown();
        (failure.log.contains(&shown) || !root.is_toolkit && failure.log.contains(&root.spelled)).then(|| {
            let library = toolkit.path(rtc_core::toolkit::Component::Nvrtc).unwrap_or(toolkit.root());
            format!(
                "the headers in {shown} are of CUDA {found}, and the compiler {} is of CUDA {version}; use headers and \
                 compiler of one release",
                library.display()
            )
        })
    })
}

fn host_code(failure: &Failure) -> Option<String> {
    const HOST_ONLY: &[&str] = &[
        "vector",
        "string",
        "cout",
        "cerr",
        "endl",
        "ostream",
        "stringstream",
        "ostringstream",
        "map",
        "unordered_map",
        "set",
        "runtime_error",
        "invalid_argument",
        "shared_ptr",
        "unique_ptr",
        "mutex",
        "thread",
        "function",
        "to_string",
    ];
    let is_runtime_call = |name: &str| {
        name.strip_prefix("cuda")
            .or(name.strip_prefix("cu"))
            .is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let diagnostics = failure.diagnostics();
    let is_host_code =
        diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).any(|error| {
            let name = error.message.rsplit('"').nth(1).unwrap_or_default();
            error.message.starts_with("namespace \"std\" has no member") && HOST_ONLY.contains(&name)
                || error.message.starts_with("identifier") && is_runtime_call(name)
                || error.message.contains("Unresolved extern function 'cuda")
                || error.message.contains("Unresolved extern function '__cuda")
                || error.file.as_deref().is_some_and(|file| {
                    ["/cub/device/", "/thrust/system/"].iter().any(|dir| file.contains(dir))
                })
                || error.message.contains("exception handling")
                || error.message.contains("device-side kernel launch")
                || error.excerpt.as_deref().is_some_and(|line| line.contains("<<<"))
        });
    let is_said =
        diagnostics.iter().flat_map(|diagnostic| &diagnostic.help).any(|help| help.contains("host code"));
    (is_host_code && !is_said).then(|| HOST_CODE.to_owned())
}

/// Drops the warnings that the user can do nothing about, as nvcc does for system headers: those in the
/// toolkit's headers, and those that a stand-in's macro was defined again.
pub(super) fn without_system_warnings(log: &str, roots: &IncludeRoots) -> String {
    let toolkit_dirs: Vec<_> = roots.list.iter().filter(|root| root.is_toolkit).map(Root::logged).collect();
    let is_system = |message: &&str| {
        let first_line = message.trim_start().lines().next().unwrap_or_default();
        let is_in_toolkit = toolkit_dirs.iter().any(|dir| first_line.starts_with(&**dir));
        is_in_toolkit && first_line.contains("): warning #")
            || first_line.contains("warning #47-D") && message.contains(standard::FOLDER)
    };
    let kept: Vec<_> = log.split_inclusive("\n\n").filter(|message| !is_system(message)).collect();
    let has_warnings = kept.iter().any(|message| message.contains("warning #"));
    kept.into_iter().filter(|message| has_warnings || !message.starts_with("Remark: The warnings")).collect()
}
