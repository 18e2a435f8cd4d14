//! Advice for the common dead ends.

use std::collections::HashSet;

use super::{Diagnostic, Severity};
use crate::{Arch, Library, Version};

/// What NVRTC calls the file that it makes of the name expressions.
const NAME_MAP: &str = "__nv_name_map";

/// Ends advice with the way to compile a file as nvcc does.
#[doc(hidden)]
#[macro_export]
macro_rules! or_nvcc {
    ($advice:literal) => {
        concat!($advice, " the nvcc front end (`Job::nvcc`, or `--nvcc`)")
    };
}

const HOST_CODE: &str = or_nvcc!(
    "this is host code, and NVRTC takes device code only: mark a function `__device__` if kernels call it, put the \
     rest under `#ifndef __CUDACC_RTC__`, or use"
);
const LAUNCH: &str = or_nvcc!(
    "a launch from a kernel needs relocatable code (-dc), linked with the device runtime (--cudadevrt). Anywhere \
     else this is host code, which needs"
);
const DEVICE_RUNTIME: &str = or_nvcc!(
    "a kernel can launch kernels and make a few calls of the CUDA runtime, if it is compiled as relocatable code \
     (-dc) and linked with the device runtime (--cudadevrt). Any other such call is host code, which needs"
);
const GNU_EXTENSION: &str =
    or_nvcc!("this looks like an extension of GCC, which NVRTC lacks: write standard C++, or use");

/// Pairs of what a message contains, all of it, and the advice.
const ADVICE: &[(&[&str], &str)] = &[
    (&["wgmma"], "wgmma instructions need the target sm_90a, from CUDA 12.0"),
    (&["setmaxnreg", "not supported"], "setmaxnreg needs a target with a suffix, such as sm_90a"),
    (&["tcgen05", "not supported"], "tcgen05 instructions need a target such as sm_100a or sm_100f"),
    (
        &["parse expected type"],
        "if this is the opaque pointer type `ptr`, it needs compute_100 or later; older targets read LLVM 7's typed \
         pointers, such as `float*`",
    ),
    (
        &["Unsupported .version"],
        "this PTX is newer than its reader: assemble it with a newer toolkit, or produce it with an older one",
    ),
    (&["unrecognized option -O"], "NVRTC optimises fully unless it is given -G: drop this option of nvcc"),
    (
        &["unrecognized option", "-expt-relaxed-constexpr"],
        "NVRTC lets kernels call constexpr functions already: drop this option of nvcc",
    ),
    (&["Unsupported intrinsic"], INTRINSIC),
    (&["unsupported operation"], INTRINSIC),
    (
        &["atomicrmw"],
        "below sm_100 libNVVM reads LLVM 7, whose `atomicrmw` has no `fadd`; call `llvm.nvvm.atomic.load.add.f32.p0f32` \
         or `llvm.nvvm.atomic.load.add.f64.p0f64`",
    ),
    (
        &["dynamic initialization is not supported"],
        "the initialiser must be a constant expression: make the variables and functions that it uses `constexpr`",
    ),
];

const INTRINSIC: &str =
    "libNVVM lacks most of LLVM's math intrinsics; call libdevice instead, such as `__nv_sinf`";

const PTX_AS_CUDA: &str = "this is PTX, and it was compiled as CUDA C++: give it as a `PtxProgram`, or on the command \
    line by a name that ends in .ptx, which for standard input is `--stdin-name k.ptx`";

const UNRESOLVED: &str = "it is declared but defined nowhere: define it, or link the code that defines it. Code that \
    is to be linked is compiled as relocatable code (-dc) or LTO IR";

/// Names in `std` that only host code can use.
const HOST_ONLY: &str = "vector string cout cerr endl stringstream ostringstream ifstream ofstream map \
    unordered_map set unordered_set list deque queue exception runtime_error logic_error invalid_argument \
    out_of_range shared_ptr unique_ptr make_shared make_unique mutex lock_guard condition_variable thread function \
    to_string chrono mt19937 random_device";

/// Advice that depends on more than the words of a message.
fn advice_by_kind(error: &Diagnostic) -> Option<&'static str> {
    let says = |part: &str| error.notes.iter().chain([&error.message]).any(|text| text.contains(part));
    let says_any = |parts: &[&str]| parts.iter().any(|part| says(part));
    let shows = |part: &str| error.excerpt.as_deref().is_some_and(|line| line.contains(part));
    let name = error.message.rsplit('"').nth(1).unwrap_or_default();
    let is_undefined = error.message.starts_with("identifier");
    let is_syntax_error = error.message.starts_with("expected a");

    if error.excerpt.as_deref().is_some_and(|line| line.trim_start().starts_with(".version ")) {
        return Some(PTX_AS_CUDA);
    }
    if says_any(&["Unresolved extern function", "Undefined reference to"]) {
        let calls_runtime = ('A'..='Z').any(|letter| says(&format!("'cuda{letter}"))) || says("'__cudaCDP");
        return Some(if calls_runtime { DEVICE_RUNTIME } else { UNRESOLVED });
    }
    if says_any(&["device-side kernel launch", "kernel launch from __device__ or __global__ functions"]) {
        return Some(LAUNCH);
    }
    let is_api =
        |prefix| name.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(char::is_uppercase));
    let is_in = |folder| error.file.as_deref().is_some_and(|file| file.contains(folder));
    if says_any(&["not allowed in JIT mode", "calling a __host__ function", "exception handling"])
        || error.missing_from_std().is_some_and(|missing| HOST_ONLY.split(' ').any(|known| known == missing))
        || is_undefined && ["cuda", "cu", "cublas", "cufft", "cusparse", "nccl"].into_iter().any(is_api)
        || ["cub::Device", "std::chrono", "thrust::cuda::", "thrust::device_vector", "thrust::host_vector"]
            .into_iter()
            .any(shows)
            && says_any(&["has no member", "must be a class or namespace name"])
        || ["/cub/device/", "/thrust/system/", "/thrust/detail/vector_base."].into_iter().any(is_in)
    {
        return Some(HOST_CODE);
    }
    let gnu_words = [
        "__builtin_",
        "__sync_",
        "__atomic_",
        "typeof",
        "__typeof",
        "_Complex",
        "__complex__",
        "__COUNTER__",
        "__asm",
    ];
    // `int n = n` as a parameter means the member to GCC, and the parameter itself to the standard.
    let is_gnu = is_undefined && gnu_words.iter().any(|word| name.starts_with(word))
        || is_syntax_error
            && (["({", "?:", " ... ", "_Complex"].into_iter().any(shows) || is_at_gnu_initialiser(error))
        || says("must have a constant value")
            && ["__builtin_clz", "__builtin_ctz", "__builtin_ffs", "__builtin_popcount"]
                .into_iter()
                .any(shows)
        || says("must be greater than zero") && shows("[0]")
        || says_any(&["a parameter is not allowed", "\"register\" storage class"]);
    is_gnu.then_some(GNU_EXTENSION)
}

/// Whether an error points at a compound literal, `(float2){1, 2}`, or at a designator, `{.a = 1}` or `{[0] = 1}`.
fn is_at_gnu_initialiser(error: &Diagnostic) -> bool {
    let Some((before, rest)) = error.split_excerpt() else { return false };
    let before = before.trim_end();
    match rest.chars().next() {
        Some('{') => before.ends_with(')'),
        Some('.') => before.is_empty() || before.ends_with(['{', ',']),
        _ => before.strip_suffix('[').is_some_and(|rest| rest.trim_end().ends_with(['{', ','])),
    }
}

/// Gives each piece of advice once, on the first error that it concerns. `author` wrote the log, if that is known.
pub(super) fn attach(diagnostics: &mut Vec<Diagnostic>, extra: &[String], author: Option<Library>) {
    let mut given = HashSet::new();
    if author == Some(Library::Nvcc) {
        // These would send the user to the front end that is already in use.
        given.extend([HOST_CODE, LAUNCH, DEVICE_RUNTIME, GNU_EXTENSION]);
    }
    for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.severity == Severity::Error) {
        if diagnostic.file.as_deref().is_some_and(|file| file.ends_with(NAME_MAP)) {
            blame_name_expression(diagnostic);
        }
        if diagnostic.missing_from_std().is_some() {
            // After an unknown template the parser misreads standard code, and its errors resemble those for extensions.
            given.insert(GNU_EXTENSION);
        }
        for (needles, advice) in ADVICE {
            let says = |needle: &&str| {
                diagnostic.notes.iter().chain([&diagnostic.message]).any(|text| text.contains(needle))
            };
            if needles.iter().all(says) && given.insert(*advice) {
                diagnostic.help.push((*advice).to_owned());
            }
        }
        if let Some(advice) = advice_by_kind(diagnostic).filter(|advice| given.insert(*advice)) {
            diagnostic.help.push(advice.to_owned());
        }
    }
    match diagnostics.iter_mut().find(|diagnostic| diagnostic.severity == Severity::Error) {
        Some(first) => first.help.extend_from_slice(extra),
        None => diagnostics.extend(extra.iter().map(|hint| Diagnostic::new(Severity::Note, hint))),
    }
}

/// Shows the expression alone, without the `#pragma` that NVRTC wrapped it in.
fn blame_name_expression(diagnostic: &mut Diagnostic) {
    const PRAGMA: &str = "#pragma nv_mangled_name ";
    diagnostic.file = Some("<name expression>".to_owned());
    diagnostic.line = Some(1);
    if let Some(expression) = diagnostic.excerpt.as_deref().and_then(|excerpt| excerpt.strip_prefix(PRAGMA)) {
        diagnostic.excerpt = Some(expression.to_owned());
        diagnostic.column = diagnostic.column.map(|column| column.saturating_sub(PRAGMA.len() as u32).max(1));
    }
}

/// Names the expressions that the log complains of, as the user spelled them.
pub(crate) fn for_name_expressions(log: &str, expressions: &[String]) -> Vec<String> {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let quoted = log
        .lines()
        .filter_map(|line| line.split_once("Input name expression was: \"")?.1.trim_end().strip_suffix('"'));
    let blamed: HashSet<_> = quoted.map(squeeze).collect();
    let advice = |expression| {
        format!(
            "the name expression `{expression}` does not name exactly one kernel or variable; write a variable as `&name`"
        )
    };
    expressions.iter().filter(|expression| blamed.contains(&squeeze(expression))).map(advice).collect()
}

/// For a direct call whose log misses a header of the toolkit's.
#[cfg(feature = "nvrtc")]
pub(crate) fn toolkit_header(log: &str) -> Option<String> {
    let name = log.split_once("open source file \"")?.1.split('"').next()?;
    rtc_toolkit::is_toolkit_header(name).then(|| {
        format!(
            "{name} is a header of the CUDA toolkit, and a direct call searches no folder by itself: add each of \
             `Toolkit::include_dirs` with `NvrtcOptions::include_dir`, or compile through rtc-jit"
        )
    })
}

/// `supported` is empty where the library cannot be asked.
pub(crate) fn unsupported_arch(arch: Arch, library: Library, version: Version, supported: &[u32]) -> String {
    let lacks = format!("{library} {version} does not support {arch}");
    let (Some(oldest), Some(newest)) = (supported.first(), supported.last()) else {
        return format!("{lacks}; use another architecture or another toolkit");
    };
    let list: Vec<_> = supported.iter().map(u32::to_string).collect();
    let remedy = if arch.number() < *oldest {
        "an older"
    } else if arch.number() > *newest || supported.contains(&arch.number()) {
        "a newer"
    } else {
        "another"
    };
    format!("{lacks}; it covers sm_{oldest} to sm_{newest} ({}). Use {remedy} toolkit", list.join(", "))
}

pub(crate) fn ir_version(metadata: &str) -> String {
    format!("`nvvmir.version` is missing or wrong; this libNVVM wants:\n{metadata}")
}
