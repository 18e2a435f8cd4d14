//! Name expressions, which nvcc lacks.
//!
//! Host code that takes a kernel's address instantiates it. A second, quick compile also stores each address
//! in a device variable, and its PTX then shows the symbols.

use std::collections::BTreeSet;

use rtc_core::{
    CudaProgram, NvccOptions, Version, compilation_output::LoweredName, demangle, options::FastCompile,
};

use crate::error::invalid;

fn each(expressions: &[String], declaration: &str) -> String {
    let line = |(number, expression): (usize, &String)| {
        let expression = expression.replace(['\n', '\r'], " ");
        format!("#line 1 \"<name expression>\"\n{declaration}{number} = (const void*)({expression});\n")
    };
    expressions.iter().enumerate().map(line).collect()
}

/// The text to add to the source.
pub(super) fn instantiations(expressions: &[String]) -> String {
    each(expressions, "const void* __rtc_instance_")
}

/// The text to add for the second compile.
pub(super) fn addresses(expressions: &[String]) -> String {
    instantiations(expressions) + &each(expressions, "__device__ const void* __rtc_address_")
}

/// The options for the second compile.
pub(super) fn options(options: &NvccOptions, version: Version) -> NvccOptions {
    let quick = options
        .clone()
        .lto(false)
        .relocatable(options.is_relocatable())
        .with_arch(options.arch().to_virtual());
    if version >= Version::new(12, 9) { quick.fast_compile(FastCompile::Max) } else { quick }
}

/// The symbols, from the PTX of the second compile.
pub(super) fn lower(program: &CudaProgram, ptx: &[u8]) -> rtc_core::Result<Vec<LoweredName>> {
    let ptx = String::from_utf8_lossy(ptx);
    let symbol = |number: usize| {
        let value = ptx.split_once(&format!(" __rtc_address_{number} = "))?.1.split(';').next()?;
        let symbol =
            value.strip_prefix("generic(").and_then(|inner| inner.strip_suffix(')')).unwrap_or(value);
        let is_symbol = !symbol.starts_with(|c: char| c.is_ascii_digit()) && !symbol.contains(['+', '(']);
        is_symbol.then_some(symbol)
    };
    let lower = |(number, expression): (usize, &String)| {
        let not_found = || {
            let reason = format!(
                "`{expression}` does not name exactly one kernel or variable; write a variable as `&name`"
            );
            invalid(program.name(), reason)
        };
        Ok(LoweredName::new(expression, symbol(number).ok_or_else(not_found)?))
    };
    program.name_expressions().iter().enumerate().map(lower).collect()
}

/// Each kernel's C++ declaration, with the symbol that it has if it is `extern "C"`. The name of its launch
/// stub is mangled with the parameters' types even then.
pub(super) fn declarations(stubs: &str) -> impl Iterator<Item = LoweredName> {
    let words = stubs.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mangled: BTreeSet<_> = words.filter_map(|word| word.strip_prefix("__device_stub_")).collect();
    mangled.into_iter().filter_map(|mangled| {
        let declaration = demangle(mangled);
        let symbol = declaration.split_once('(')?.0.rsplit("::").next()?;
        (!symbol.contains(['<', '>', ' '])).then(|| LoweredName::new(&declaration, symbol))
    })
}
