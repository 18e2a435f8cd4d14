//! When a module means the same once it is split. Each error is the reason to keep it whole.

use std::collections::HashMap;

use rtc_core::{
    Artifact, Features, LinkOptions, Toolkit, Version,
    inspect::{Kernel, Module, Variable, calls_through_pointers},
    toolkit::Component,
};

use crate::CudaOptions;

/// Checks the code. `module` is what inspecting `ptx` gave.
pub(super) fn check_module(module: &Module, ptx: &Artifact, options: &CudaOptions) -> Result<(), String> {
    if let Some(symbol) = module.static_kernels.first().filter(|_| options.is_nvcc()) {
        let name = module.kernel(symbol).map_or(symbol.into(), Kernel::name);
        return Err(format!("nvcc gives its static kernel `{name}` another symbol when it is linked"));
    }
    if let Some(variable) = first_state(module, ptx) {
        return Err(format!("its kernels share the variable `{}`", variable.name()));
    }
    if calls_through_pointers(ptx) {
        return Err("it calls functions through pointers, which are valid in one module only".to_owned());
    }
    Ok(())
}

/// The first variable through which kernels could share state. Splitting would give each its own copy.
///
/// NVRTC also emits a variable for every `constexpr` value, so one counts only if the PTX names it again after
/// its declaration.
fn first_state<'a>(module: &'a Module, ptx: &Artifact) -> Option<&'a Variable> {
    let mut mentions: HashMap<_, _> = module
        .variables
        .iter()
        .filter(|variable| !is_compilers(variable))
        .map(|variable| (variable.symbol.as_bytes(), 0))
        .collect();
    if !mentions.is_empty() {
        for word in ptx.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"_$%.".contains(byte)) {
            if let Some(count) = mentions.get_mut(word) {
                *count += 1;
            }
        }
    }
    let is_used =
        |variable: &Variable| mentions.get(variable.symbol.as_bytes()).is_some_and(|count| *count != 1);
    module.variables.iter().find(|variable| is_used(variable) && !is_library_constant(variable))
}

/// Whether it is a string or a table that the compiler made, and that nothing writes.
fn is_compilers(variable: &Variable) -> bool {
    let stem = variable.symbol.trim_end_matches(|c: char| c.is_ascii_digit());
    // No identifier can hold a `$`.
    stem.ends_with('$')
        || matches!(stem, "$str" | "__unnamed_")
        || ["__const_$", "__cudart_", "__PRETTY_FUNCTION__", "__func__"]
            .iter()
            .any(|start| stem.starts_with(start))
}

/// Whether it is an empty function object of NVIDIA's header libraries, or the value of one of libcu++'s traits.
fn is_library_constant(variable: &Variable) -> bool {
    let name = variable.name();
    match name.strip_prefix("_INTERNAL_").and_then(|rest| rest.split_once("::")) {
        Some((_, name)) => {
            let libraries = ["cuda::std::", "cuda::__", "thrust::", "cub::", "cute::"];
            variable.size == 1 && libraries.iter().any(|start| name.starts_with(start))
        }
        None => {
            name.starts_with("cuda::std::")
                && name.contains("::integral_constant<")
                && name.ends_with(">::value")
        }
    }
}

/// The options that must reach the link, or why the module cannot be split with these.
pub(super) fn link_options(toolkit: &Toolkit, options: &CudaOptions) -> Result<LinkOptions, String> {
    if toolkit.version() < Version::new(12, 9) || !toolkit.has(Component::NvJitLink) {
        return Err("splitting needs a front end and nvJitLink from CUDA 12.9 or later".to_owned());
    }
    // The older linker drops the `f`, and with it the instructions that only the family has.
    if options.arch().features() == Features::Family && toolkit.version() < Version::new(13, 5) {
        return Err(format!("splitting for {} needs CUDA 13.5 or later", options.arch()));
    }
    if options.is_relocatable() {
        return Err("only a whole program can be split".to_owned());
    }
    LinkOptions::for_finishing(options.arch(), options.flags())
        .map_err(|flag| format!("`{flag}` applies to whole modules"))
}
