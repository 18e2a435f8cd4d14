//! What a compile returns. Each kind offers only the artifacts that its compiler can produce.
//!
//! Outputs own their bytes, so a fresh one, a cached one and one from another process are the same value.

mod inputs;
mod kinds;

use std::borrow::Cow;

pub use inputs::Inputs;
pub use kinds::{CudaOutput, FatbinOutput, LinkOutput, NvvmOutput, PchOutcome, PtxOutput};
use serde::{Deserialize, Serialize};

use crate::{Artifact, ArtifactKind, Error, Log, Result, inspect::Module, names};

/// A name expression and the symbol that it stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoweredName {
    /// The expression as it was given.
    pub expression: String,
    /// The symbol in the compiled code.
    pub symbol: String,
}

impl LoweredName {
    #[doc(hidden)]
    pub fn new(expression: &str, symbol: &str) -> Self {
        Self { expression: expression.to_owned(), symbol: symbol.to_owned() }
    }

    /// The symbol for an expression among `known`, however it is spaced.
    #[doc(hidden)]
    pub fn find<'a>(known: &'a [Self], expression: &str) -> Option<&'a str> {
        let respaced = || {
            let normal = names::normalise(expression);
            known.iter().find(|name| names::normalise(&name.expression) == normal)
        };
        known.iter().find(|name| name.expression == expression).or_else(respaced).map(|name| &*name.symbol)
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

    /// The first artifact of `kind`.
    ///
    /// # Errors
    /// [`Error::NoArtifact`], which says what there is instead.
    fn artifact(&self, kind: ArtifactKind) -> Result<&Artifact> {
        self.artifacts().iter().find(|artifact| artifact.kind == kind).ok_or_else(|| Error::NoArtifact {
            program: self.program().to_owned(),
            kind,
            available: self.artifacts().iter().map(Artifact::kind).collect(),
        })
    }

    /// The symbol for a name expression, however it is spaced.
    ///
    /// # Errors
    /// [`Error::NotFound`], which lists the expressions that there are.
    fn lowered_name(&self, expression: &str) -> Result<&str> {
        LoweredName::find(self.lowered_names(), expression).ok_or_else(|| {
            let known = self.lowered_names().iter().map(|name| Cow::from(&name.expression));
            Error::NotFound(names::not_found("name expression", expression, known))
        })
    }

    /// The kernels and variables of its cubin, with the parameter kinds that its PTX tells, else those of its PTX.
    ///
    /// # Errors
    /// [`Error::NoArtifact`] if it has neither.
    fn inspect(&self) -> Result<Module> {
        let code = self
            .artifact(ArtifactKind::Cubin)
            .or_else(|no_cubin| self.artifact(ArtifactKind::Ptx).map_err(|_| no_cubin))?;
        let mut module = code.inspect()?;
        module.learn_from(self);
        Ok(module)
    }
}

/// An output of any kind: what every other output holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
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

/// An output of this artifact alone.
impl From<Artifact> for Contents {
    fn from(artifact: Artifact) -> Self {
        Self { program: artifact.name.clone(), artifacts: vec![artifact], ..Self::default() }
    }
}

impl Contents {
    /// Gives the output and its artifacts another name.
    #[doc(hidden)]
    pub fn rename(&mut self, program: &str) {
        program.clone_into(&mut self.program);
        for artifact in &mut self.artifacts {
            program.clone_into(&mut artifact.name);
        }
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
