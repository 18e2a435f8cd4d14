//! The output of each compiler.

use serde::{Deserialize, Serialize};

use super::Contents;

/// Implements [`Output`] for a type with a field `contents`, and adds accessors for the given artifacts.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_output {
    ($type:ty $(, $kind:ident: $get:ident $has:ident $what:literal)* $(,)?) => {
        impl $type {$(
            #[doc = concat!("The ", $what, ".")]
            ///
            /// # Errors
            /// `NoArtifact`, which says what was produced instead.
            pub fn $get(&self) -> $crate::Result<&$crate::Artifact> {
                $crate::Output::artifact(self, $crate::ArtifactKind::$kind)
            }

            #[doc = concat!("Whether the ", $what, " was produced.")]
            pub fn $has(&self) -> bool {
                self.$get().is_ok()
            }
        )*}

        impl $crate::Log for $type {
            fn log(&self) -> &str {
                &self.contents.log
            }
        }

        impl $crate::Output for $type {
            fn program(&self) -> &str {
                &self.contents.program
            }

            fn artifacts(&self) -> &[$crate::Artifact] {
                &self.contents.artifacts
            }

            fn lowered_names(&self) -> &[$crate::compilation_output::LoweredName] {
                &self.contents.lowered_names
            }
        }
    };
}

macro_rules! output {
    ($(#[$doc:meta])* $type:ident { $($field:ident: $field_type:ty),* } $($artifacts:tt)*) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $type {
            pub(crate) contents: Contents,
            $(pub(crate) $field: $field_type,)*
        }

        impl $type {
            /// Takes the artifacts, names and log out, without a copy.
            pub fn into_contents(self) -> Contents {
                self.contents
            }
        }

        impl_output!($type $($artifacts)*);
    };
}

output! {
    /// What NVRTC made of CUDA C++.
    CudaOutput { pch: PchOutcome },
    Cubin: cubin has_cubin "cubin",
    Ptx: ptx has_ptx "PTX",
    LtoIr: lto_ir has_lto_ir "LTO IR",
    OptixIr: optix_ir has_optix_ir "OptiX IR",
    TileIr: tile_ir has_tile_ir "tile IR",
}

output! {
    /// What libNVVM made of NVVM IR.
    NvvmOutput {},
    Ptx: ptx has_ptx "PTX",
    LtoIr: lto_ir has_lto_ir "LTO IR",
}

output! {
    /// What an assembler made of PTX.
    PtxOutput { error_log_len: usize },
    Cubin: cubin has_cubin "cubin",
}

output! {
    /// What nvJitLink made of its inputs. It carries their lowered names.
    LinkOutput {},
    Cubin: cubin has_cubin "cubin",
    Ptx: ptx has_ptx "PTX",
    LtoIr: lto_ir has_lto_ir "LTO IR",
}

output! {
    /// What nvFatbin packed. It carries the inputs' lowered names.
    FatbinOutput {},
    Fatbin: fatbin has_fatbin "fatbin",
}

/// What became of a precompiled header in a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum PchOutcome {
    /// None was asked for, or an existing one was used.
    NotAttempted,
    /// One was written.
    Created,
    /// The heap was too small. Enlarge it and compile again.
    HeapTooSmall {
        /// The size in bytes that would do.
        required: usize,
    },
    /// The one that was to be used is out of date, or was not written by this process, so it was left out.
    Stale,
    /// It could not be written; the log says why.
    Failed,
}

impl CudaOutput {
    /// What became of the precompiled header.
    pub fn pch(&self) -> PchOutcome {
        self.pch
    }
}

impl PtxOutput {
    /// The assembler's error log: the first part of the log.
    pub fn error_log(&self) -> &str {
        self.contents.log.get(..self.error_log_len).unwrap_or_default()
    }

    /// The assembler's info log, with its warnings and statistics: the rest of the log.
    pub fn info_log(&self) -> &str {
        self.contents.log.get(self.error_log_len..).unwrap_or_default()
    }
}
