//! The artifacts that go into a link or a fatbin.

use serde::{Deserialize, Serialize};

use super::{Contents, LoweredName, Output};
use crate::Artifact;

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
    #[doc(hidden)]
    pub fn without_folders(&self) -> Self {
        let mut inputs = self.clone();
        for artifact in &mut inputs.artifacts {
            artifact.name = crate::file_name(&artifact.name).to_owned();
        }
        inputs
    }

    /// What the result is called: the first input's name, and how many more there are.
    #[doc(hidden)]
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
