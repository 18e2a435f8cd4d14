//! What is said about each input, to people or as JSON.

use std::path::{Path, PathBuf};

use rtc_jit::{
    Compiled, Log, Output,
    core::{
        diagnostics::{Diagnostic, Renderer},
        inspect::{Kernel, Module},
    },
};
use serde_json::{Value, json};

use crate::{
    output,
    status::{Result, Status},
};

/// Reports one input's result and gives its status.
pub(crate) fn report(input: &str, result: &Result<(Compiled, Vec<PathBuf>)>, as_json: bool) -> Status {
    let (status, diagnostics) = match result {
        Ok((compiled, _)) => (Status::Done, compiled.diagnostics()),
        Err(problem) => (problem.status, problem.diagnostics.clone()),
    };
    output::tell(&Renderer::styled().render(&diagnostics));
    if !as_json {
        return status;
    }
    let compiled = result.as_ref().ok().map(|(compiled, _)| compiled);
    let mut object =
        object(input, compiled.and_then(|compiled| compiled.inspect().ok()).as_ref(), &diagnostics, status);
    object["cached"] = compiled.is_some_and(Compiled::is_cached).into();
    object["outputs"] =
        result.iter().flat_map(|(_, paths)| paths).map(|path| Path::to_string_lossy(path)).collect();
    object["lowered_names"] = json!(compiled.map_or(&[][..], Output::lowered_names));
    output::json_line(&object).map_or_else(|problem| problem.status, |()| status)
}

/// The members that every input's object has.
pub(crate) fn object(
    input: &str,
    module: Option<&Module>,
    diagnostics: &[Diagnostic],
    status: Status,
) -> Value {
    let variables = module.iter().flat_map(|module| &module.variables);
    let variables = variables.map(|found| json!({ "name": found.symbol, "demangled": found.name(), "space": found.space, "size": found.size }));
    json!({
        "input": input,
        "ok": status == Status::Done,
        "cached": false,
        "arch": module.map(|module| module.arch.to_string()),
        "kernels": module.iter().flat_map(|module| &module.kernels).map(kernel).collect::<Value>(),
        "variables": variables.collect::<Value>(),
        "unresolved": module.map_or(&[][..], |module| &module.unresolved),
        "diagnostics": diagnostics,
    })
}

fn kernel(kernel: &Kernel) -> Value {
    let resources = kernel.resources;
    json!({
        "name": kernel.symbol,
        "demangled": kernel.signature(),
        "registers": resources.map(|used| used.registers),
        "shared_bytes": resources.map(|used| used.shared_bytes),
        "local_bytes": resources.map(|used| used.local_bytes),
        "constant_bytes": resources.map(|used| used.constant_bytes),
        "max_threads": kernel.max_threads,
        "min_blocks": kernel.min_blocks,
        "required_block": kernel.required_block,
        "required_cluster": kernel.required_cluster,
        "params": kernel.params,
    })
}
