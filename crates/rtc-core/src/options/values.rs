//! The values that options of several compilers take.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How single-precision arithmetic is compiled. The same for NVRTC, libNVVM and nvJitLink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Math {
    /// Treat subnormal numbers as zero.
    pub flush_to_zero: bool,
    /// Round square roots as IEEE 754 does.
    pub precise_sqrt: bool,
    /// Round divisions as IEEE 754 does.
    pub precise_division: bool,
    /// Contract a multiplication and an addition into one instruction.
    pub fused_multiply_add: bool,
    /// Use the hardware's approximations for `sinf`, `expf` and their like. Only CUDA C++ has this:
    /// it is `--use_fast_math`.
    pub fast_functions: bool,
}

impl Math {
    /// What the compilers do when told nothing.
    pub const DEFAULT: Self = Self {
        flush_to_zero: false,
        precise_sqrt: true,
        precise_division: true,
        fused_multiply_add: true,
        fast_functions: false,
    };

    /// What `--use_fast_math` does.
    pub const FAST: Self = Self {
        flush_to_zero: true,
        precise_sqrt: false,
        precise_division: false,
        fused_multiply_add: true,
        fast_functions: true,
    };

    /// The four switches under the names that libNVVM and nvJitLink use.
    pub(super) fn switches(self) -> [(&'static str, bool); 4] {
        [
            ("-ftz", self.flush_to_zero),
            ("-prec-sqrt", self.precise_sqrt),
            ("-prec-div", self.precise_division),
            ("-fma", self.fused_multiply_add),
        ]
    }
}

impl Default for Math {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// The percentage of cases from which a `switch` becomes a jump table. 101 means never.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JumpTableDensity(u32);

impl JumpTableDensity {
    /// The density for this percentage.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] for a value above 101.
    pub fn new(percent: u32) -> Result<Self> {
        match percent {
            0..=101 => Ok(Self(percent)),
            _ => Err(Error::InvalidOption(format!("a jump-table density is 0 to 101, not {percent}"))),
        }
    }
}

impl fmt::Display for JumpTableDensity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`.")] $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $text,)* })
            }
        }
    )*};
}

choices! {
    /// A dialect of C++.
    Standard { Cpp03 = "c++03", Cpp11 = "c++11", Cpp14 = "c++14", Cpp17 = "c++17", Cpp20 = "c++20", Cpp23 = "c++23" }
    /// How much optimisation to give up for a faster compile.
    FastCompile { Off = "0", Min = "min", Mid = "mid", Max = "max" }
    /// The two optimisation levels of libNVVM and nvJitLink.
    Optimisation { None = "0", Full = "3" }
    /// The assembler's optimisation levels.
    AssemblerLevel { O0 = "0", O1 = "1", O2 = "2", O3 = "3" }
    /// A class of warnings.
    Warnings { All = "all-warnings", Reorder = "reorder", Deprecated = "deprecated-declarations", Conversion = "conversion" }
    /// Where loads are cached.
    LoadCache { AllLevels = "ca", Global = "cg", Streaming = "cs", LastUse = "lu", Volatile = "cv" }
    /// How stores are cached.
    StoreCache { WriteBack = "wb", Global = "cg", Streaming = "cs", WriteThrough = "wt" }
    /// What a fatbin's compression aims at.
    Compression { Default = "default", Size = "size", Speed = "speed", Balance = "balance", None = "none" }
    /// The system that a fatbin is for.
    Host { Linux = "linux", Windows = "windows" }
}
