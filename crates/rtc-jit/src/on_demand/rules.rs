//! When a module means the same once it is split. Each error is the reason to keep it whole.

use std::collections::HashMap;

use rtc_core::{
    Artifact, LinkOptions, Toolkit, Version,
    inspect::{Kernel, Module, Variable},
    options::{Flag, Math},
    toolkit::Component,
};

use crate::CudaOptions;

/// `module` is what `ptx` holds.
pub(super) fn check_module(module: &Module, ptx: &Artifact, options: &CudaOptions) -> Result<(), String> {
    let is_internal = |kernel: &&Kernel| {
        memchr::memmem::find(ptx.as_bytes(), format!("\n.entry {}(", kernel.symbol).as_bytes()).is_some()
    };
    let has_internal = options.is_nvcc() && memchr::memmem::find(ptx.as_bytes(), b"\n.entry ").is_some();
    if has_internal && let Some(kernel) = module.kernels.iter().find(is_internal) {
        return Err(format!(
            "nvcc gives its static kernel `{}` another symbol when it is linked",
            kernel.name()
        ));
    }
    if let Some(variable) = first_state(module, ptx) {
        return Err(format!("its kernels share the variable `{}`", variable.name()));
    }
    if memchr::memmem::find(ptx.as_bytes(), b".callprototype").is_some() {
        return Err("it calls functions through pointers, which are valid in one module only".to_owned());
    }
    Ok(())
}

/// A variable of which a copy for each kernel could behave differently from one for all. NVRTC emits every
/// `constexpr` value too, so only those count that are named again after their declaration.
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
    if options.arch().is_virtual() || options.is_relocatable() {
        return Err("only a whole program for a real architecture can be split".to_owned());
    }
    let get = |name: &str| options.flags().iter().find(|flag| flag.name() == name);
    let base = if get("--use_fast_math").is_some() { Math::FAST } else { Math::DEFAULT };
    let switch = |name, default| get(name).and_then(Flag::value).map_or(default, |value| value == "true");
    let mut math = base;
    math.flush_to_zero = switch("--ftz", base.flush_to_zero);
    math.precise_sqrt = switch("--prec-sqrt", base.precise_sqrt);
    math.precise_division = switch("--prec-div", base.precise_division);
    math.fused_multiply_add = switch("--fmad", base.fused_multiply_add);
    options.flags().iter().try_fold(LinkOptions::new(options.arch()).math(math), |link, flag| {
        let value = flag.value().unwrap_or_default();
        Ok(match flag.name() {
            "--generate-line-info" => link.line_info(true),
            "--ptxas-options" => {
                value.split([' ', ',']).filter(|word| !word.is_empty()).fold(link, LinkOptions::ptxas_option)
            }
            "--maxrregcount" | "--jump-table-density" => link.raw([flag.to_string().split_off(1)]),
            "--device-debug"
            | "-Xcicc"
            | "--optix-ir"
            | "--extensible-whole-program"
            | "--Ofast-compile"
            | "--device-stack-protector"
            | "--fdevice-syntax-only" => return Err(format!("`{flag}` applies to whole modules")),
            name if name.contains("tile") => return Err(format!("`{flag}` applies to whole modules")),
            _ => link,
        })
    })
}
