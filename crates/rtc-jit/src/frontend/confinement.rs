//! Keeps the jobs of a confined engine from reading, or learning of, any file outside its folders.

use std::path::{Component, Path, PathBuf};

use rtc_core::{Error::InvalidOption, options::Flag};
use serde::{Deserialize, Serialize};

use super::{Request, Task, option_files};
use crate::{Error, Result};

/// The options whose values are text that names no file, or a file that the preprocessor asks the engine for.
const TAKE_ANY_TEXT: &str = "define-macro undefine-macro include-path pre-include entry e kernels-used variables-used \
    frandom-seed";
/// Words in the names of options that write files, copy source into the output, or reach a tool's hidden options.
const NEVER: &str =
    "o file output dir path time trace dump keep save src source pch controls plugin Xcicc Xnvvm";

/// The real paths of the folders that jobs may read, besides the toolkit's headers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Confinement(Vec<PathBuf>);

impl Confinement {
    /// `outer` is the confinement that is already in force, which this one can only narrow.
    pub(crate) fn new(folders: impl Iterator<Item = PathBuf>, outer: Option<&Self>) -> Result<Self> {
        let resolve = |folder: PathBuf| {
            let refuse = |why: String| {
                Error::Config(format!("cannot confine the engine to {}: {why}", folder.display()))
            };
            let real = folder.canonicalize().map_err(|error| refuse(error.to_string()))?;
            if outer.is_some_and(|outer| !outer.holds(&real)) {
                return Err(refuse("it is already confined to other folders".to_owned()));
            }
            Ok(real)
        };
        folders.map(resolve).collect::<Result<_>>().map(Self)
    }

    /// Whether a path without links lies inside.
    pub(crate) fn holds(&self, real: &Path) -> bool {
        self.0.iter().any(|folder| real.starts_with(folder))
    }

    /// Whether the folder that a path would lie in is inside, or else the nearest above it that exists.
    pub(crate) fn surrounds(&self, path: &Path) -> bool {
        path.ancestors()
            .skip(1)
            .find_map(|folder| folder.canonicalize().ok())
            .is_some_and(|real| self.holds(&real))
    }

    /// Refuses a job that could reach a file in any other way than through the preprocessor.
    pub(crate) fn check(&self, request: &Request) -> Result<()> {
        let refuse = |why: String| Err(InvalidOption(format!("this engine is confined, and {why}")).into());
        if matches!(*request.task, Task::Nvcc { .. }) {
            return refuse("nvcc would read any file; use NVRTC".to_owned());
        }
        if let Some(flag) = request.task.flags().find(|flag| !is_harmless(flag)) {
            return refuse(format!("the option `{flag}` could name a file"));
        }
        if option_files::named_by(request)
            .iter()
            .any(|file| !file.canonicalize().is_ok_and(|real| self.holds(&real)))
        {
            return refuse("the value of an option is the name of a file outside its folders".to_owned());
        }
        Ok(())
    }
}

/// Whether a relative path stays below the folder that it starts from, if its links do.
pub(crate) fn stays_below(path: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::ParentDir => depth.checked_sub(1),
        Component::Normal(_) => Some(depth + 1),
        _ => Some(depth),
    };
    path.components().try_fold(0, step).is_some()
}

/// Whether an option surely names no file. No list of options stays complete from one CUDA release to the next, so
/// this goes by their form: a value must be a plain word or a number.
fn is_harmless(flag: &Flag) -> bool {
    let takes_any_text =
        |name: &str| TAKE_ANY_TEXT.split(' ').any(|known| known == name.trim_start_matches('-'));
    if takes_any_text(flag.name()) || matches!(flag.name(), "--no-source-include" | "--dlink-time-opt") {
        return true;
    }
    let is_harmless_word = |word: &str| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_+-".contains(c));
        let is_refused =
            name.starts_with('-') && name.split('-').any(|part| NEVER.split(' ').any(|never| never == part));
        is_plain(name) && is_plain(value) && (takes_any_text(name) || !is_refused)
    };
    flag.value().unwrap_or_default().split([' ', ',']).chain([flag.name()]).all(is_harmless_word)
}

#[cfg(test)]
mod tests {
    use rtc_core::{Arch, NvrtcOptions};

    use super::*;

    #[test]
    fn options_that_could_name_a_file_are_told_from_the_usual_ones() {
        let is_taken =
            |option: &str| NvrtcOptions::new(Arch::sm(90)).raw([option]).flags().iter().all(is_harmless);
        let usual = [
            "-DPATH=/a/b",
            "--std=c++20",
            "-lineinfo",
            "-Xptxas=-O2,-v",
            "-Xptxas=--entry=my_file",
            "--ftz=true",
            "-dlto",
        ];
        assert_eq!(usual.iter().find(|option| !is_taken(option)), None);
        let suspect = [
            "--time=1",
            "-Xptxas=-o,x",
            "-Xptxas=--apply-controls=x",
            "-Xcicc=-O1",
            "--new=/etc/x",
            "--new=@x",
        ];
        assert_eq!(suspect.iter().find(|option| is_taken(option)), None);
    }
}
