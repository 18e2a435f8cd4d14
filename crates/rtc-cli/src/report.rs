//! What is said about each input, to people and as JSON.

use std::path::PathBuf;

use rtc_jit::{Compiled, Log, Output};

use crate::{
    json, output,
    status::{Problem, Result, Status},
};

/// What an input became, and where that went.
pub(crate) struct Written {
    pub(crate) compiled: Compiled,
    pub(crate) paths: Vec<PathBuf>,
}

/// Reports one input's result and gives its status.
pub(crate) fn report(input: &str, result: &Result<Written>, as_json: bool) -> Status {
    let Written { compiled, paths } = match result {
        Ok(written) => written,
        Err(problem) => return failure([input], problem, as_json),
    };
    let diagnostics = compiled.diagnostics();
    output::show(&diagnostics);
    if !as_json {
        return Status::Done;
    }
    let module = compiled.inspect().ok();
    let arch = compiled.artifacts().iter().find_map(|artifact| artifact.arch());
    let object = json::Input {
        input,
        ok: true,
        cached: compiled.is_cached(),
        outputs: paths.iter().map(|path| path.to_string_lossy()).collect(),
        arch: arch.map(|arch| arch.to_string()),
        contents: json::ModuleFields::of(module.as_ref()),
        lowered_names: compiled.lowered_names(),
        diagnostics: &diagnostics,
    };
    output::json_line(&object).map_or_else(|problem| output::fail(&problem), |()| Status::Done)
}

/// Reports a problem once. A script still gets its line for each input that the problem stopped.
pub(crate) fn failure(
    inputs: impl IntoIterator<Item = impl AsRef<str>>,
    problem: &Problem,
    as_json: bool,
) -> Status {
    let status = output::fail(problem);
    let line = |input: &str| {
        output::json_line(&json::Input { input, diagnostics: &problem.diagnostics, ..json::Input::default() })
    };
    let written = inputs.into_iter().filter(|_| as_json).try_for_each(|input| line(input.as_ref()));
    written.map_or_else(|problem| output::fail(&problem), |()| status)
}
