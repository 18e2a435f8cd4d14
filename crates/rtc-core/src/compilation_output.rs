//! What a compile returns. Each kind offers only the artifacts that its compiler can produce.
//!
//! Outputs own their bytes, so a fresh one, a cached one and one from another process are the same value.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Artifact, ArtifactKind, Error, Log, Result, inspect::Module, names};

/// A name expression and the symbol that it stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoweredName {
    /// The expression as it was given.
    pub expression: String,
    /// The symbol in the compiled code.
    pub symbol: String,
}

impl LoweredName {
    /// The symbol for an expression among `known`, however it is spaced.
    pub fn find<'a>(known: &'a [Self], expression: &str) -> Option<&'a str> {
        let exact = known.iter().find(|name| name.expression == expression);
        let normal = names::normalise(expression);
        exact
            .or_else(|| known.iter().find(|name| names::normalise(&name.expression) == normal))
            .map(|name| &*name.symbol)
    }
}

/// The result of any compiler, as loaders, linkers and tools see it.
pub trait Output: Log {
    /// The name of the program.
    fn program(&self) -> &str;

    /// All that was produced.
    fn artifacts(&self) -> &[Artifact];

    /// The symbols of the name expressions.
    fn lowered_names(&self) -> &[LoweredName];

    /// The first artifact of `kind`. The error says what there is instead.
    fn artifact(&self, kind: ArtifactKind) -> Result<&Artifact> {
        self.artifacts().iter().find(|artifact| artifact.kind == kind).ok_or_else(|| Error::NoArtifact {
            program: self.program().to_owned(),
            kind,
            available: self.artifacts().iter().map(Artifact::kind).collect(),
        })
    }

    /// The symbol for a name expression, however it is spaced.
    fn lowered_name(&self, expression: &str) -> Result<&str> {
        LoweredName::find(self.lowered_names(), expression).ok_or_else(|| {
            let known = self.lowered_names().iter().map(|name| Cow::from(&name.expression));
            Error::NotFound(names::not_found("name expression", expression, known))
        })
    }

    /// The kernels and variables of its cubin, with the parameter kinds that its PTX tells, else those of its PTX.
    fn inspect(&self) -> Result<Module> {
        let ptx = self.artifact(ArtifactKind::Ptx);
        match self.artifact(ArtifactKind::Cubin) {
            Ok(cubin) => {
                let mut module = cubin.inspect()?;
                if let Ok(ptx) = ptx {
                    module.learn_kinds(ptx);
                }
                Ok(module)
            }
            Err(no_cubin) => ptx.map_err(|_| no_cubin)?.inspect(),
        }
    }
}

/// An output of any kind: what every other output holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    /// The name of the program.
    pub program: String,
    /// All that was produced.
    pub artifacts: Vec<Artifact>,
    /// The symbols of the name expressions.
    pub lowered_names: Vec<LoweredName>,
    /// Warnings and remarks.
    pub log: String,
}

impl Contents {
    /// Gives the output and its artifacts another name.
    pub fn rename(&mut self, program: &str) {
        program.clone_into(&mut self.program);
        self.artifacts.iter_mut().for_each(|artifact| program.clone_into(&mut artifact.name));
    }
}

impl Log for Contents {
    fn log(&self) -> &str {
        &self.log
    }
}

impl Output for Contents {
    fn program(&self) -> &str {
        &self.program
    }

    fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    fn lowered_names(&self) -> &[LoweredName] {
        &self.lowered_names
    }
}

/// An artifact from a file is an output with no log, so it can be loaded and linked like any other.
impl Log for Artifact {
    fn log(&self) -> &str {
        ""
    }
}

impl Output for Artifact {
    fn program(&self) -> &str {
        &self.name
    }

    fn artifacts(&self) -> &[Artifact] {
        std::slice::from_ref(self)
    }

    fn lowered_names(&self) -> &[LoweredName] {
        &[]
    }
}

/// Implements [`Output`] for a type with a field `contents`, and adds accessors for the given artifacts.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_output {
    ($type:ty $(, $kind:ident: $get:ident $has:ident $what:literal)* $(,)?) => {
        impl $type {$(
            #[doc = concat!("The ", $what, ". The error says what was produced instead.")]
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

/// Artifacts to link or to pack, with the lowered names that came with them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) lowered_names: Vec<LoweredName>,
}

impl Inputs {
    /// No inputs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one artifact.
    pub fn artifact(mut self, artifact: Artifact) -> Self {
        self.artifacts.push(artifact);
        self
    }

    /// Adds an output's first artifact (its cubin, else its LTO IR, else its PTX) and its lowered names.
    pub fn output(mut self, output: &(impl Output + ?Sized)) -> Self {
        self.artifacts.extend(output.artifacts().first().cloned());
        self.lowered_names.extend_from_slice(output.lowered_names());
        self
    }

    /// The artifacts.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// The same inputs, each named by its file name alone.
    pub fn without_folders(&self) -> Self {
        let mut inputs = self.clone();
        for artifact in &mut inputs.artifacts {
            artifact.name.drain(..artifact.name.rfind('/').map_or(0, |slash| slash + 1));
        }
        inputs
    }

    /// What the result is called: the first input's name, and how many more there are.
    pub fn name(&self) -> String {
        match self.artifacts.as_slice() {
            [] => "no input".to_owned(),
            [first, rest @ ..] if rest.iter().all(|other| other.name == first.name) => first.name.clone(),
            [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
        }
    }

    /// The contents of a result that was made from these inputs.
    pub(crate) fn contents(&self, artifacts: Vec<Artifact>, log: String) -> Contents {
        let mut seen = std::collections::HashSet::new();
        let distinct = self.lowered_names.iter().filter(|name| seen.insert(&name.expression));
        Contents { program: self.name(), artifacts, lowered_names: distinct.cloned().collect(), log }
    }
}
