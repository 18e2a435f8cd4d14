//! The C++ types of `extern "C"` kernels, whose symbols do not tell them.

use rtc_jit::{
    CudaProgram, Engine, Job, NvrtcOptions, Output,
    core::{demangle, inspect::Kernel},
};

/// Asks the compiler for the symbol of a variable template instantiated on each kernel's type. That also
/// serves kernels that macros declare. Where it fails, as for a kernel in a namespace, the types stay unknown.
pub(crate) fn learn(engine: &Engine, program: &CudaProgram, options: &NvrtcOptions, kernels: &mut [Kernel]) {
    let mut kernels: Vec<_> = kernels.iter_mut().filter(|kernel| !kernel.symbol.starts_with("_Z")).collect();
    if kernels.is_empty() {
        return;
    }
    // A kernel that is not visible at global scope falls back on this declaration, instead of failing the rest.
    let mut probe =
        "\n\ntemplate <class T> __device__ char __rtc_type;\nnamespace __rtc_unseen {\n".to_owned();
    probe.extend(kernels.iter().map(|kernel| format!("extern __device__ char {};\n", kernel.symbol)));
    probe += "}\nusing namespace __rtc_unseen;\n";
    let expression = |symbol: &str| format!("&__rtc_type<decltype(&::{symbol})>");
    let program = program.with_source([program.source(), probe.as_bytes()].concat());
    let program =
        kernels.iter().fold(program, |program, kernel| program.name_expression(expression(&kernel.symbol)));
    // LTO IR is the cheapest output that comes with symbols.
    let Ok(output) = engine.compile(Job::cuda(program, options.clone().lto(true).disable_warnings(true)))
    else {
        return;
    };
    let symbols = output.lowered_names().iter().rev().take(kernels.len()).rev();
    for (kernel, lowered) in kernels.iter_mut().zip(symbols) {
        if let Some(declaration) = demangle(&lowered.symbol).strip_suffix('>') {
            kernel.learn_types(declaration.trim_end());
        }
    }
}
