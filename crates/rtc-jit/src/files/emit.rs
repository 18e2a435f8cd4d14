//! The kinds of output that a file can be compiled to.

use std::{fmt, str::FromStr};

use rtc_core::ArtifactKind;

/// What to make of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// Machine code for one architecture.
    #[default]
    Cubin,
    /// PTX.
    Ptx,
    /// LTO IR.
    LtoIr,
    /// OptiX IR.
    OptixIr,
    /// A cubin for each real architecture and PTX for each virtual one, in one file.
    Fatbin,
}

impl Emit {
    const ALL: [(Self, &str, ArtifactKind); 5] = [
        (Self::Cubin, "cubin", ArtifactKind::Cubin),
        (Self::Ptx, "ptx", ArtifactKind::Ptx),
        (Self::LtoIr, "ltoir", ArtifactKind::LtoIr),
        (Self::OptixIr, "optixir", ArtifactKind::OptixIr),
        (Self::Fatbin, "fatbin", ArtifactKind::Fatbin),
    ];

    /// Every value's name.
    pub fn names() -> [&'static str; 5] {
        Self::ALL.map(|(_, name, _)| name)
    }

    /// The artifact that it asks for.
    pub fn kind(self) -> ArtifactKind {
        Self::ALL[self as usize].2
    }
}

/// Its name, which is also its files' extension.
impl fmt::Display for Emit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

impl FromStr for Emit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| *name == text);
        found.map(|(emit, ..)| *emit).ok_or_else(|| format!("choose one of {}", Self::names().join(", ")))
    }
}
