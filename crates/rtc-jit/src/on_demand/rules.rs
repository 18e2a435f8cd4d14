//! When a module means the same once it is split. Each error is the reason to keep it whole.

use rtc_core::{
    Artifact, LinkOptions, NvrtcOptions, Toolkit, Version,
    inspect::{Module, Variable},
    options::{Flag, Math},
    toolkit::Component,
};

/// `module` is what `ptx` holds.
pub(super) fn check_module(module: &Module, ptx: &Artifact) -> Result<(), String> {
    if let Some(variable) = module.variables.iter().find(|variable| is_state(variable)) {
        return Err(format!("its kernels share the variable `{}`", variable.name()));
    }
    if memchr::memmem::find(ptx.as_bytes(), b".callprototype").is_some() {
        return Err("it calls functions through pointers, which are valid in one module only".to_owned());
    }
    Ok(())
}

/// Whether a copy of the variable for each kernel could behave differently from one for all.
fn is_state(variable: &Variable) -> bool {
    const MADE_BY_COMPILER: [&str; 6] =
        ["__const", "__unnamed_", "__cudart_", "__T2", "__PRETTY_FUNCTION__", "__func__"];
    // NVIDIA's header libraries have constants and empty function objects, and nothing that changes.
    const LIBRARIES: [&str; 5] = ["cuda::", "thrust::", "cub::", "cute::", "__cccl_"];
    let name = variable.name();
    let name = name
        .strip_prefix("_INTERNAL_")
        .and_then(|rest| rest.split_once("::"))
        .map_or(&*name, |(_, name)| name);
    let is_constant = LIBRARIES.iter().any(|start| name.starts_with(start)) && variable.size <= 8;
    !is_constant && !MADE_BY_COMPILER.iter().any(|start| variable.symbol.starts_with(start))
}

/// The options that must reach the link, or why the module cannot be split with these.
pub(super) fn link_options(toolkit: &Toolkit, options: &NvrtcOptions) -> Result<LinkOptions, String> {
    if toolkit.version() < Version::new(12, 9) || !toolkit.has(Component::NvJitLink) {
        return Err("splitting needs NVRTC and nvJitLink from CUDA 12.9 or later".to_owned());
    }
    if options.arch().is_virtual() || options.is_relocatable() {
        return Err("only a whole program for a real architecture can be split".to_owned());
    }
    let base = if options.get("--use_fast_math").is_some() { Math::FAST } else { Math::DEFAULT };
    let switch =
        |name, default| options.get(name).and_then(Flag::value).map_or(default, |value| value == "true");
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
