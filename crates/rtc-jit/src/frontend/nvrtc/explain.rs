//! Advice that needs the engine's knowledge of the toolkit and of its own headers.

use rtc_core::{Failure, Log, Toolkit, diagnostics::Severity, or_nvcc, toolkit::header_version};

use super::repair::{self, Missing};
use crate::{
    frontend::{
        headers::{IncludeRoots, Root, ToolkitName, standard, supply::Use},
        text::contains,
    },
    sys,
};

pub(super) fn add_hints(failure: &mut Failure, toolkit: &Toolkit, roots: &IncludeRoots, is_confined: bool) {
    drop_system_warnings(&mut failure.log, roots);
    // The round trip spells the toolkit's folders without their doubled slash.
    let log = roots.abstract_log(std::mem::take(&mut failure.log));
    failure.log = roots.concrete_log(&log).unwrap_or(log);
    let missing = match missing_name(failure) {
        Some(name) if is_confined && !lacks_toolkit_header(failure, toolkit) => Some(format!(
            "this engine is confined: it finds {name} only inside the folders that it was given"
        )),
        name => name.and_then(|name| missing_header(name, failure, toolkit)),
    };
    let foreign = if is_confined { None } else { foreign_headers(failure, toolkit, roots) };
    let hints = [missing, foreign, standard_name(failure), toolkit_name(failure)];
    failure.hints.extend(hints.into_iter().flatten());
}

/// The header that NVRTC could not find.
fn missing_name(failure: &Failure) -> Option<&str> {
    failure.log.split_once(" open source file \"")?.1.split('"').next()
}

pub(super) fn lacks_toolkit_header(failure: &Failure, toolkit: &Toolkit) -> bool {
    missing_name(failure).is_some_and(|name| !name.contains("..") && toolkit.header_remedy(name).is_some())
}

fn missing_header(name: &str, failure: &Failure, toolkit: &Toolkit) -> Option<String> {
    let Some(remedy) = toolkit.header_remedy(name) else {
        let is_projects = failure.log.contains(&format!("include \"{name}\""));
        return (!is_projects).then(|| {
            const OTHERWISE: &str = or_nvcc!("If it is a header of the host's system, it needs");
            format!("add the folder of {name} to the include folders. {OTHERWISE}")
        });
    };
    let root = toolkit.root().display();
    Some(format!("CUDA {} at {root} has no {name}. If that is NVIDIA's header: {remedy}", toolkit.version()))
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

/// Advice for the first error about a standard name that was not supplied, or was declared in two ways.
fn standard_name(failure: &Failure) -> Option<String> {
    let diagnostics = failure.diagnostics();
    diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).find_map(|error| {
        if let Some(name) = repair::redeclared_integer(&error.message) {
            return Some(format!(
                "rtc's standard headers declare `{name}` as the host's do: remove any other declaration of it, \
                 and include the header"
            ));
        }
        let Some(Missing { usage, name, supply }) = repair::missing_name(error) else {
            if error.message == "qualified name is not allowed" && error.missing_from_std().is_none() {
                return Some("if this begins with a template such as `std::pair`, include its header".to_owned());
            }
            if error.message.contains("\"cuda::std::") && error.message.ends_with("specialized in the current scope") {
                return Some(or_nvcc!("rtc's `std` takes this from `cuda::std`: specialise it there, or use").to_owned());
            }
            let is_unexplained = error.missing_from_std().is_some()
                && diagnostics.iter().all(|diagnostic| diagnostic.help.is_empty());
            return is_unexplained.then(|| {
                or_nvcc!("if its header is included, it may need a later -std. rtc's headers hold part of the standard library, and the rest needs").to_owned()
            });
        };
        let is_standard = usage != Use::MixedMath && !supply.header.starts_with("rtc/");
        is_standard.then(|| format!("if `{name}` is the standard library's, include <{}>, under a -std that has it", supply.header))
    })
}

/// Advice for the first error about a name such as `__half`.
fn toolkit_name(failure: &Failure) -> Option<String> {
    failure.diagnostics().iter().find_map(|error| {
        let (_, name) = repair::lacked_name(error).filter(|(usages, _)| usages[0] == Use::Global)?;
        Some(format!("if `{name}` is the toolkit's, include <{}>", ToolkitName::of(name)?.header))
    })
}

/// Drops the warnings that the user can do nothing about, as nvcc does for system headers: those in the
/// toolkit's headers, and those that a standard header's macro was defined again.
pub(super) fn drop_system_warnings(log: &mut String, roots: &IncludeRoots) {
    let toolkit_dirs: Vec<_> = roots.list.iter().filter(|root| root.is_toolkit).map(Root::logged).collect();
    if !contains(&*log, standard::FOLDER) && !toolkit_dirs.iter().any(|dir| contains(&*log, &**dir)) {
        return;
    }
    let is_system = |message: &&str| {
        let first_line = message.trim_start().lines().next().unwrap_or_default();
        let is_in_toolkit = toolkit_dirs.iter().any(|dir| first_line.starts_with(&**dir));
        is_in_toolkit && first_line.contains("): warning #")
            || first_line.contains("warning #47-D") && message.contains(standard::FOLDER)
    };
    let kept: Vec<_> = log.split_inclusive("\n\n").filter(|message| !is_system(message)).collect();
    let has_warnings = kept.iter().any(|message| message.contains("warning #"));
    *log = kept
        .into_iter()
        .filter(|message| has_warnings || !message.starts_with("Remark: The warnings"))
        .collect();
}
