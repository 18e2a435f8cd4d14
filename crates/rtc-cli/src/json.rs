//! The object that `--json` prints for an input. Scripts depend on these names.

use std::borrow::Cow;

use rtc_jit::core::{
    ArtifactKind,
    compilation_output::LoweredName,
    diagnostics::Diagnostic,
    inspect::{self, Module, ParamKind},
};
use serde::Serialize;

#[derive(Default, Serialize)]
pub(crate) struct Input<'a> {
    pub(crate) input: &'a str,
    pub(crate) ok: bool,
    pub(crate) cached: bool,
    pub(crate) outputs: Vec<Cow<'a, str>>,
    pub(crate) arch: Option<String>,
    #[serde(flatten)]
    pub(crate) contents: ModuleFields<'a>,
    pub(crate) lowered_names: &'a [LoweredName],
    pub(crate) diagnostics: &'a [Diagnostic],
}

#[derive(Default, Serialize)]
pub(crate) struct ModuleFields<'a> {
    kernels: Vec<Kernel<'a>>,
    variables: Vec<Variable<'a>>,
    unresolved: &'a [String],
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    demangled: Cow<'a, str>,
    registers: Option<u32>,
    shared_bytes: Option<u64>,
    local_bytes: Option<u64>,
    constant_bytes: Option<u64>,
    max_threads: Option<u32>,
    min_blocks: Option<u32>,
    required_block: Option<[u32; 3]>,
    required_cluster: Option<[u32; 3]>,
    params: Vec<Param<'a>>,
}

#[derive(Serialize)]
struct Param<'a> {
    offset: u32,
    size: u32,
    kind: &'static str,
    cpp_type: Option<&'a str>,
}

#[derive(Serialize)]
struct Variable<'a> {
    name: &'a str,
    demangled: Cow<'a, str>,
    space: String,
    size: u64,
}

impl<'a> ModuleFields<'a> {
    pub(crate) fn of(module: Option<&'a Module>) -> Self {
        module.map_or_else(Self::default, |module| Self {
            kernels: module.kernels.iter().map(kernel).collect(),
            variables: module.variables.iter().map(variable).collect(),
            unresolved: &module.unresolved,
        })
    }
}

fn kernel(kernel: &inspect::Kernel) -> Kernel<'_> {
    let resources = kernel.resources;
    Kernel {
        name: &kernel.symbol,
        demangled: kernel.signature(),
        registers: resources.map(|used| used.registers),
        shared_bytes: resources.map(|used| used.shared_bytes),
        local_bytes: resources.map(|used| used.local_bytes),
        constant_bytes: resources.map(|used| used.constant_bytes),
        max_threads: kernel.max_threads,
        min_blocks: kernel.min_blocks,
        required_block: kernel.required_block,
        required_cluster: kernel.required_cluster,
        params: kernel.params.iter().map(param).collect(),
    }
}

fn param(param: &inspect::Param) -> Param<'_> {
    let kind = match param.kind {
        ParamKind::Pointer => "pointer",
        ParamKind::Integer => "integer",
        ParamKind::Float => "float",
        ParamKind::PointerOrInteger => "pointer_or_integer",
        ParamKind::Struct => "struct",
        _ => "unknown",
    };
    Param { offset: param.offset, size: param.size, kind, cpp_type: param.cpp_type.as_deref() }
}

fn variable(variable: &inspect::Variable) -> Variable<'_> {
    Variable {
        name: &variable.symbol,
        demangled: variable.name(),
        space: variable.space.to_string(),
        size: variable.size,
    }
}

/// Spelled as `--emit` spells it.
pub(crate) fn kind(kind: ArtifactKind) -> String {
    kind.to_string().replace(' ', "").to_lowercase()
}
