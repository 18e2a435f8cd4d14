//! The folders in which a job's headers are looked for.

use std::{
    borrow::Cow,
    cmp::Reverse,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use rtc_core::{CudaProgram, options::Flag};
use serde::{Deserialize, Serialize};

use super::{Digest, digest_of};
use crate::{error::invalid, frontend::text::contains, sys};

/// Stands on both sides of a root's number in a stored log.
const PLACEHOLDER: char = '\u{1}';

/// The folders from which a job's includes start. Dependencies name them by number, so a project or a
/// toolkit can move without a recompile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IncludeRoots {
    #[serde(with = "serde_bytes")]
    working_dir: Vec<u8>,
    pub(crate) list: Vec<Root>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Root {
    /// As the compiler is told it.
    pub(crate) spelled: String,
    /// With a final slash. The paths that the compiler builds from this root start with it.
    #[serde(with = "serde_bytes")]
    pub(crate) absolute: Vec<u8>,
    pub(crate) is_toolkit: bool,
}

impl Root {
    /// Its absolute path as the compiler's log has it.
    pub(crate) fn logged(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.absolute)
    }

    /// Its absolute path for people.
    pub(crate) fn shown(&self) -> String {
        let logged = self.logged();
        // A network path begins with two slashes.
        let (start, rest) = logged.split_at_checked(1).unwrap_or(("", &logged));
        start.to_owned() + &rest.replace("//", "/")
    }
}

impl IncludeRoots {
    /// The folder of a program, alone.
    pub(crate) fn of_name(name: &str) -> Self {
        // A deleted working directory holds no header, and neither does this folder.
        let working_dir = std::env::current_dir().unwrap_or_else(|_| "/proc/self/fdinfo".into());
        let mut roots = Self { working_dir: sys::path_bytes(&working_dir).to_vec(), list: Vec::new() };
        let name = rtc_core::with_slashes(name.to_owned());
        let folder = name.rfind('/').map_or("", |slash| &name[..=slash]);
        // The top folder of a drive keeps its slash, without which it would be another.
        let is_top = Path::new(folder).parent().is_none();
        roots.add(if is_top { folder } else { &folder[..folder.len() - 1] }, false);
        roots
    }

    /// The folders of a program of CUDA C++ with these options, and after them the toolkit's.
    pub(crate) fn new(
        program: &CudaProgram,
        flags: &[Flag],
        toolkit_dirs: impl Iterator<Item = PathBuf>,
    ) -> rtc_core::Result<Self> {
        let text = |path: PathBuf| {
            path.into_os_string()
                .into_string()
                .map(rtc_core::with_slashes)
                .map_err(|path| invalid(&path.to_string_lossy(), "the path is not UTF-8"))
        };
        let mut roots = Self::of_name(program.name());
        let include_dirs = flags.iter().filter_map(Flag::include_dir);
        for dir in include_dirs {
            roots.add(dir, false);
        }
        if flags.iter().any(|flag| flag.pre_include().is_some()) || program.headers().next().is_some() {
            roots.add("", false);
        }
        for dir in toolkit_dirs {
            // The doubled slash tells these paths from a project's, even where the toolkit lies inside the project.
            let dir = text(dir)?;
            let (parent, name) = dir.rsplit_once('/').unwrap_or(("", &dir));
            roots.add(&format!("{parent}//{name}"), true);
        }
        Ok(roots)
    }

    fn add(&mut self, spelled: &str, is_toolkit: bool) {
        let mut absolute = without_final_slashes(&self.absolute(spelled.as_bytes())).to_vec();
        absolute.push(b'/');
        self.list.push(Root { spelled: spelled.to_owned(), absolute, is_toolkit });
    }

    /// Joins a path to the working directory and drops its `.` parts, as some releases of NVRTC do.
    /// `..` stays, because it need not undo a link.
    pub(crate) fn absolute(&self, path: &[u8]) -> Vec<u8> {
        let (mut absolute, rest) = sys::split_path(path, &self.working_dir);
        absolute.reserve(rest.len() + 1);
        for part in rest.split(|&byte| byte == b'/').filter(|part| *part != b".") {
            absolute.push(b'/');
            absolute.extend_from_slice(part);
        }
        absolute
    }

    /// Each root by which the compiler can have reached `absolute`, with the rest of the path.
    pub(crate) fn locate<'a>(&self, absolute: &'a [u8]) -> Vec<(usize, &'a [u8])> {
        let matching = |is_toolkit| {
            let roots = self.list.iter().enumerate().filter(|(_, root)| root.is_toolkit == is_toolkit);
            roots
                .filter_map(|(index, root)| Some((index, absolute.strip_prefix(&*root.absolute)?)))
                .collect::<Vec<_>>()
        };
        let mut in_toolkit = matching(true);
        in_toolkit.truncate(1);
        if in_toolkit.is_empty() { matching(false) } else { in_toolkit }
    }

    /// Whether the compiler reached `absolute` through one of the toolkit's folders.
    pub(crate) fn is_in_toolkit(&self, absolute: &[u8]) -> bool {
        self.list.iter().any(|root| root.is_toolkit && absolute.starts_with(&root.absolute))
    }

    pub(crate) fn is_toolkit(&self, root: Option<u32>) -> bool {
        root.and_then(|root| self.list.get(root as usize)).is_some_and(|root| root.is_toolkit)
    }

    /// The folder of a root, where `None` stands for the one from which absolute paths start.
    pub(crate) fn folder(&self, root: Option<u32>) -> Option<&Path> {
        root.map_or(Some(Path::new(sys::Folder::TOP)), |index| {
            Some(sys::path_from_bytes(&self.list.get(index as usize)?.absolute))
        })
    }

    pub(crate) fn working_dir(&self) -> &Path {
        sys::path_from_bytes(&self.working_dir)
    }

    /// Whether this process is in the working directory, from which NVRTC resolves relative paths by itself.
    pub(crate) fn is_current(&self) -> bool {
        std::env::current_dir().is_ok_and(|dir| dir == self.working_dir())
    }

    /// Whether `absolute` is the working directory or a root.
    pub(crate) fn is_folder(&self, absolute: &[u8]) -> bool {
        let working_dir = self.absolute(b".");
        let mut folders = self.list.iter().map(|root| &root.absolute).chain([&working_dir]);
        folders.any(|folder| without_final_slashes(folder) == absolute)
    }

    /// Whether text holds the absolute path of a root, with either separator of the system, and with or without
    /// its drive.
    pub(crate) fn is_spelled_in(&self, text: &[u8]) -> bool {
        let text = match MAIN_SEPARATOR {
            '/' => Cow::from(text),
            other => text.iter().map(|&byte| if byte == other as u8 { b'/' } else { byte }).collect(),
        };
        self.list.iter().any(|root| {
            let (_drive, below) = sys::split_path(&root.absolute, b"");
            contains(&text, [b"/", &*below].concat())
        })
    }

    /// Identifies where everything lies.
    pub(crate) fn location(&self) -> Digest {
        digest_of(self)
    }

    /// Identifies the roots that a log shows as relative paths, which cannot be told from other words.
    pub(crate) fn spelling(&self) -> Digest {
        let relative = self
            .list
            .iter()
            .map(|root| Some(&root.spelled).filter(|spelled| !Path::new(spelled).is_absolute()));
        digest_of(&relative.collect::<Vec<_>>())
    }

    /// Replaces the roots in a log with their numbers.
    pub(crate) fn abstract_log(&self, mut log: String) -> String {
        if has_placeholder(&log) {
            log = log.replace(PLACEHOLDER, "?");
        }
        let roots = self.list.iter().enumerate().filter(|(_, root)| root.absolute != b"/");
        let mut roots: Vec<_> = roots
            .map(|(index, root)| (root.logged(), format!("{PLACEHOLDER}{index}{PLACEHOLDER}")))
            .filter(|(path, _)| contains(&log, &**path))
            .collect();
        if roots.is_empty() {
            return log;
        }
        roots.sort_by_key(|(path, _)| Reverse(path.len()));
        let mut abstracted = String::with_capacity(log.len());
        for mut line in log.split_inclusive('\n').map(Cow::from) {
            // A quoted source line is indented, and a path in it is the user's own text.
            let is_quoted = line.starts_with("  ") && !line.starts_with("        ");
            for (path, number) in roots.iter().filter(|_| !is_quoted) {
                if contains(&*line, &**path) {
                    line = line.replace(&**path, number).into();
                }
            }
            abstracted += &line;
        }
        abstracted
    }

    /// The inverse of [`abstract_log`](Self::abstract_log), for these roots. `None` if the log names no root.
    pub(crate) fn concrete_log(&self, log: &str) -> Option<String> {
        if !has_placeholder(log) {
            return None;
        }
        let shown: Vec<_> = self.list.iter().map(Root::shown).collect();
        let root = |number: &str| shown.get(number.parse::<usize>().ok()?);
        // Every second piece lies between two placeholders.
        let pieces = log.split(PLACEHOLDER).enumerate();
        Some(
            pieces
                .map(|(index, piece)| root(piece).filter(|_| index % 2 == 1).map_or(piece, String::as_str))
                .collect(),
        )
    }
}

/// `str::contains` takes several times as long, which shows in a log of megabytes.
fn has_placeholder(log: &str) -> bool {
    memchr::memchr(PLACEHOLDER as u8, log.as_bytes()).is_some()
}

fn without_final_slashes(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)]
}

#[cfg(all(test, unix))]
mod tests {
    use rtc_core::{Arch, NvrtcOptions};

    use super::*;

    fn roots(project: &str) -> IncludeRoots {
        let program = CudaProgram::new(format!("{project}/src/k.cu"), "");
        let options = NvrtcOptions::new(Arch::sm(90)).include_dir(project);
        let toolkit = [PathBuf::from(format!("{project}/venv/include"))];
        IncludeRoots::new(&program, options.flags(), toolkit.into_iter()).unwrap()
    }

    #[test]
    fn a_toolkit_inside_a_project_is_told_from_it() {
        let roots = roots("/p");
        assert_eq!(roots.locate(b"/p/src/a.h"), [(0, &b"a.h"[..]), (1, b"src/a.h")]);
        assert_eq!(roots.locate(b"/p/venv//include/cuda.h"), [(2, &b"cuda.h"[..])]);
        assert_eq!(roots.locate(b"/p/venv/include/cuda.h"), [(1, &b"venv/include/cuda.h"[..])]);
        assert_eq!(roots.locate(b"/other/a.h"), []);
    }

    #[test]
    fn a_log_follows_a_project_that_moves_but_quoted_source_stays() {
        let stored = roots("/old").abstract_log("/old/src/a.h(1): warning\n  puts(\"/old/src/\");\n".into());
        assert_eq!(
            roots("/new").concrete_log(&stored).unwrap(),
            "/new/src/a.h(1): warning\n  puts(\"/old/src/\");\n"
        );
    }
}
