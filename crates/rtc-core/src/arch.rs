//! The GPU architectures that code is compiled for.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Version};

const fn v(major: u32, minor: u32) -> Version {
    Version::new(major, minor)
}

/// Each architecture with the first release that has it and the last major release that does.
const ARCHS: &[(u32, Version, u32)] = &[
    (35, v(11, 0), 11),
    (37, v(11, 0), 11),
    (50, v(11, 0), 12),
    (52, v(11, 0), 12),
    (53, v(11, 0), 12),
    (60, v(11, 0), 12),
    (61, v(11, 0), 12),
    (62, v(11, 0), 12),
    (70, v(11, 0), 12),
    (72, v(11, 0), 12),
    (75, v(11, 0), u32::MAX),
    (80, v(11, 0), u32::MAX),
    (86, v(11, 1), u32::MAX),
    (87, v(11, 5), u32::MAX),
    (88, v(13, 0), u32::MAX),
    (89, v(11, 8), u32::MAX),
    (90, v(11, 8), u32::MAX),
    (100, v(12, 8), u32::MAX),
    (101, v(12, 8), 12),
    (103, v(12, 9), u32::MAX),
    (107, v(13, 4), u32::MAX),
    (110, v(13, 0), u32::MAX),
    (120, v(12, 8), u32::MAX),
    (121, v(12, 9), u32::MAX),
];

/// A compilation target: real (`sm_90`, machine code) or virtual (`compute_90`, PTX).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Arch {
    number: u32,
    features: Features,
    is_virtual: bool,
}

/// Which instructions beyond the portable ones a target may use. Each set includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Features {
    /// No suffix: what every later GPU has too.
    Portable,
    /// The `f` suffix, from 10.0: what the GPUs of one family have.
    Family,
    /// The `a` suffix, from 9.0: all that exactly this GPU has.
    Specific,
}

impl Arch {
    /// `sm_<number>`.
    pub const fn sm(number: u32) -> Self {
        Self { number, features: Features::Portable, is_virtual: false }
    }

    /// `compute_<number>`.
    pub const fn compute(number: u32) -> Self {
        Self::sm(number).to_virtual()
    }

    /// The same target with another suffix.
    pub const fn with_features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// The `compute_` form.
    pub const fn to_virtual(self) -> Self {
        Self { is_virtual: true, ..self }
    }

    /// The `sm_` form.
    pub const fn to_real(self) -> Self {
        Self { is_virtual: false, ..self }
    }

    /// The 90 of `sm_90a`.
    pub const fn number(self) -> u32 {
        self.number
    }

    /// The suffix.
    pub const fn features(self) -> Features {
        self.features
    }

    /// Whether it is a `compute_` target.
    pub const fn is_virtual(self) -> bool {
        self.is_virtual
    }

    /// Whether code for this target runs on a GPU of compute capability `gpu` (90 for 9.0).
    pub const fn runs_on(self, gpu: u32) -> bool {
        match self.features {
            Features::Specific => gpu == self.number,
            Features::Portable if self.is_virtual => gpu >= self.number,
            _ if gpu == self.number => true,
            // NVIDIA promises machine code for later GPUs of a generation on the desktop only.
            _ => {
                gpu > self.number && gpu / 10 == self.number / 10 && !is_tegra(gpu) && !is_tegra(self.number)
            }
        }
    }

    /// The numbers of the architectures that a CUDA release compiles for, in ascending order, as far as they were
    /// known by CUDA 13.5. Unlike asking NVRTC, this loads no library.
    pub fn supported_by(release: Version) -> impl Iterator<Item = u32> {
        let supported =
            ARCHS.iter().filter(move |(_, first, last)| *first <= release && release.major <= *last);
        supported.map(|(number, ..)| *number)
    }

    /// Whether it is the architecture of an embedded GPU, such as Jetson Orin's or Thor's.
    pub const fn is_tegra(self) -> bool {
        is_tegra(self.number)
    }

    /// Whether code for this target can become part of a program for `target`.
    pub(crate) fn links_into(self, target: Arch) -> bool {
        self.runs_on(target.number) && self.features <= target.features
    }

    /// The number and suffix alone, as in `90a`.
    pub(crate) fn short_name(self) -> String {
        let suffix = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::Specific => "a",
        };
        format!("{}{suffix}", self.number)
    }

    /// Whether there is such a suffix for its number: `a` from 90, and `f` from 100.
    pub fn exists(self) -> bool {
        match self.features {
            Features::Portable => true,
            Features::Family => self.number >= 100,
            Features::Specific => self.number >= 90,
        }
    }
}

const fn is_tegra(number: u32) -> bool {
    matches!(number, 53 | 62 | 72 | 87 | 88 | 101 | 110)
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}_{}", if self.is_virtual { "compute" } else { "sm" }, self.short_name()))
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (kind, rest) = text.split_once('_').filter(|(kind, _)| matches!(*kind, "sm" | "compute"))?;
            let (digits, features) = match rest.split_at_checked(rest.len().checked_sub(1)?)? {
                (digits, "a") => (digits, Features::Specific),
                (digits, "f") => (digits, Features::Family),
                _ => (rest, Features::Portable),
            };
            let number =
                digits.parse().ok().filter(|n: &u32| (10..1000).contains(n) && n.to_string() == digits)?;
            Some(Self { number, features, is_virtual: kind == "compute" }).filter(|arch| arch.exists())
        };
        let expected = "an architecture such as sm_80, sm_90a, sm_100f or compute_90";
        parse().ok_or_else(|| Error::InvalidOption(format!("`{text}` is not {expected}")))
    }
}
