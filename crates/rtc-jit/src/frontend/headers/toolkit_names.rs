//! The names that libcu++ declares or brings along, and that nvcc shows only after an include.

use super::Implied;

/// Where such a name comes from.
#[derive(Clone, Copy)]
pub(crate) struct ToolkitName {
    pub(crate) header: &'static str,
    pub(crate) implied: Implied,
}

impl ToolkitName {
    /// Of the small floats it knows the types, and the functions and constants that give a value of one.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let begins = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let is_about = |kind: &str| begins(&["__", "nv_"]) && name.contains(kind);
        let is_constant = |end: &str| begins(&["CUDART_"]) && name.ends_with(end);
        let (header, implied) = if name == "cuda" || begins(&["CCCL_", "LIBCUDACXX_"]) {
            ("cuda/std/version", Implied::Libcudacxx)
        } else if matches!(name, "nv" | "NV_IF_TARGET" | "NV_IF_ELSE_TARGET" | "NV_DISPATCH_TARGET") {
            ("nv/target", Implied::TargetMacros)
        } else if begins(&["__nv_fp6"]) {
            ("cuda_fp6.h", Implied::TinyFloats)
        } else if begins(&["__nv_fp4"]) {
            ("cuda_fp4.h", Implied::TinyFloats)
        } else if begins(&["__nv_fp8", "__nv_cvt_"]) {
            ("cuda_fp8.h", Implied::TinyFloats)
        } else if name == "make_bfloat162" || is_about("bfloat16") || is_constant("_BF16") {
            ("cuda_bf16.h", Implied::Bfloat)
        } else if matches!(name, "half" | "half2" | "make_half2") || is_about("half") || is_constant("_FP16")
        {
            ("cuda_fp16.h", Implied::Half)
        } else {
            return None;
        };
        Some(Self { header, implied })
    }
}
