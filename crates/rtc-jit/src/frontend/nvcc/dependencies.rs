//! The dependencies of a compile by nvcc.
//!
//! The preprocessor names the files that it read, but not the places where it looked in vain. Those are
//! among the names that the files [mention](mentions), in each folder of the search path, and all such places that are
//! empty are recorded. Files are hashed after the preprocessor has read them, so one that changed since the
//! compile's start makes the result uncacheable.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rtc_core::{
    ArtifactKind, CudaProgram, NvccOptions, Output, Toolkit, compilation_output::Contents, options::Flag,
};

use super::{
    command::Preprocessed,
    input::Input,
    mentions::{self, Mention},
    options::{depends_on_location, names_untracked_file},
};
use crate::{
    frontend::{
        headers::{Dependencies, FileState, IncludeRoots, as_directives, read_with_state},
        lexer::HeaderName,
        text::{contains, file_name, initialised_bytes, mentions_word, names_own_file, uses_clock},
    },
    sys::{self, Stamp},
};

type PathBytes = Vec<u8>;
/// What is at each path. `None` where there is no file.
type Seen = BTreeMap<PathBytes, Option<FileState>>;

pub(super) struct Compile<'a> {
    pub(super) toolkit: &'a Toolkit,
    pub(super) roots: &'a IncludeRoots,
    pub(super) program: &'a CudaProgram,
    pub(super) options: &'a NvccOptions,
    pub(super) input: &'a Input,
    pub(super) started: SystemTime,
    /// Runs the preprocessor once more, for [`Goal::Includes`](super::command::Goal::Includes).
    pub(super) list_includes: &'a (dyn Fn() -> Option<Vec<u8>> + Sync),
}

/// The places that the preprocessor may have looked at.
#[derive(Default)]
struct Candidates {
    /// Names to look for in every folder of the search path, each with whether it is only tested for.
    names: BTreeSet<(PathBytes, bool)>,
    /// Full paths, likewise.
    paths: BTreeSet<(PathBytes, bool)>,
    /// The names that the user's files test for.
    users_tests: BTreeSet<PathBytes>,
    /// Names that are tested for beside any file that was read.
    deferred_tests: BTreeSet<PathBytes>,
    /// The folders of files that include a header by a macro.
    computing_folders: BTreeSet<PathBytes>,
    /// Whether a file of the user's is among those.
    user_computes_include: bool,
    /// The files that may have `#pragma once`, by size. GCC skips a link to such a file, and a copy that was
    /// modified in the same second, and reports neither.
    read_once: BTreeMap<u64, Vec<(PathBytes, FileState)>>,
    /// Text of the user's can bring the place of a file into the code.
    shows_paths: bool,
    uses_assert: bool,
    /// The result rests on something that cannot be recorded.
    is_incomplete: bool,
}

impl Candidates {
    /// Whether a user's file tests for this path and no file includes it. Had it been there, nothing would report that.
    fn is_only_tested(&self, path: &[u8]) -> bool {
        let mut never_included =
            self.users_tests.iter().filter(|&name| !self.names.contains(&(name.clone(), false)));
        never_included.any(|name| file_name(name) == file_name(path))
    }

    /// The paths of the other files that were read, may have `#pragma once`, and hold the same bytes as this one.
    fn copies_of(&self, state: &FileState, size: u64) -> impl Iterator<Item = &Path> {
        let of_same_size = self.read_once.get(&size).into_iter().flatten();
        of_same_size
            .filter(|(_, read)| read.digest == state.digest && read.identity != state.identity)
            .map(|(path, _)| sys::path_from_bytes(path))
    }

    /// Whether a file that was not read may have been skipped for its time, which no dependency records.
    fn may_skip_by_time(&self, state: &FileState, stamp: Stamp) -> bool {
        self.copies_of(state, stamp.size)
            .any(|copy| Stamp::of(copy).is_ok_and(|copy| copy.is_some_and(|copy| copy.has_second_of(&stamp))))
    }
}

/// The state of all places that a preprocessor's report leads to.
pub(super) struct Survey {
    pub(super) preprocessed: Preprocessed,
    folders: BTreeSet<PathBytes>,
    candidates: Candidates,
    /// The files that were found.
    files: Vec<PathBytes>,
    dependencies: Dependencies,
}

impl Compile<'_> {
    /// This is most of the work, and can be done while nvcc is still compiling. `tools` are the compiler's
    /// own files, if they could be read.
    pub(super) fn survey(
        &self,
        preprocessed: Preprocessed,
        tools: Option<&[(PathBuf, FileState)]>,
    ) -> Survey {
        let folders = self.search_folders(&preprocessed);
        let is_incomplete = tools.is_none()
            || folders.is_empty()
            || preprocessed.files.is_empty()
            || self.options.flags().iter().any(names_untracked_file);
        let mut candidates = Candidates { is_incomplete, ..Candidates::default() };
        let mut seen = BTreeMap::new();
        for text in self.own_texts() {
            self.scan(&text, &self.roots.list[0].absolute, true, &mut candidates);
        }
        for path in &preprocessed.files {
            let path = self.roots.absolute(path);
            let file = sys::path_from_bytes(&path);
            if file.starts_with(&self.input.folder) || Some(file) == self.input.original.as_deref() {
                continue;
            }
            let Ok((text, state)) = read_with_state(file) else {
                candidates.is_incomplete = true;
                continue;
            };
            let is_users = !self.roots.locate(&path).is_empty() && self.in_toolkit(&path).is_none();
            self.scan(&text, folder_of(&path), is_users, &mut candidates);
            if contains(&text, "once") {
                let size = text.len() as u64;
                // GCC would skip a copy as soon as it had the time of the original.
                let is_copy = candidates.copies_of(&state, size).next().is_some();
                candidates.read_once.entry(size).or_default().push((path.clone(), state));
                candidates.is_incomplete |=
                    is_copy && mentions::has_pragma_once(&text) && !mentions::is_stub(&text);
            }
            // A macro may have named it.
            let names = folders.iter().filter_map(|folder| path.strip_prefix(folder.as_slice()));
            candidates.names.extend(names.map(|name| (name.to_vec(), false)));
            seen.insert(path, Some(state));
        }
        // A header that a macro names and GCC skips as a copy would appear nowhere else.
        if candidates.user_computes_include {
            match (self.list_includes)() {
                Some(listing) => self.scan(&listing, &self.roots.list[0].absolute, false, &mut candidates),
                None => candidates.is_incomplete = true,
            }
        }
        candidates.is_incomplete |= !self.look_at(&candidates, &folders, &mut seen);
        let files = seen.iter().filter(|(_, state)| state.is_some()).map(|(path, _)| path.clone()).collect();
        let dependencies = self.record(seen, tools.unwrap_or_default());
        Survey { preprocessed, folders, candidates, files, dependencies }
    }

    /// After nvcc has ended: the dependencies, and whether they are all that the result rests on.
    pub(super) fn dependencies(&self, survey: Survey, output: &Contents) -> (Dependencies, bool) {
        let is_complete = !survey.candidates.is_incomplete && self.is_unchanged(&survey.files);
        let path_reaches = self.path_reaches(output, &survey);
        (survey.dependencies.tied_to(self.roots, &output.log, path_reaches), is_complete)
    }

    fn record(&self, seen: Seen, tools: &[(PathBuf, FileState)]) -> Dependencies {
        let seen = seen.into_iter().map(|(path, state)| (self.in_toolkit(&path).unwrap_or(path), state));
        let tools = tools.iter().map(|(path, state)| (self.tool_in_toolkit(path), Some(*state)));
        let all: Seen = seen.chain(tools).collect();
        Dependencies::of(self.roots, all.iter().map(|(path, state)| (path.as_slice(), *state)))
    }

    /// The source, the headers in memory, and each `-D` as the directive that it stands for.
    fn own_texts(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let directives = as_directives(self.options.flags());
        let headers = self.program.headers().map(|(_, text)| text);
        [self.program.source()].into_iter().chain(headers).map(Cow::from).chain(directives.map(Cow::from))
    }

    /// The search path, each folder with a final slash. gcc resolves the paths of system headers, so a
    /// folder's real path is there too.
    fn search_folders(&self, preprocessed: &Preprocessed) -> BTreeSet<PathBytes> {
        let mut folders = BTreeSet::new();
        for folder in &preprocessed.search_path.0 {
            let absolute = self.roots.absolute(folder.trim_end_matches('/').as_bytes());
            let path = sys::path_from_bytes(&absolute);
            if !path.starts_with(&self.input.folder) {
                let real = path
                    .canonicalize()
                    .ok()
                    .filter(|_| self.roots.locate(&[&absolute, &b"/"[..]].concat()).is_empty());
                folders.extend(real.iter().map(|real| [sys::path_bytes(real), b"/"].concat()));
                folders.insert([&absolute, &b"/"[..]].concat());
            }
        }
        folders
    }

    /// Adds what a text in `folder` mentions.
    fn scan(&self, text: &[u8], folder: &[u8], is_users: bool, candidates: &mut Candidates) {
        candidates.is_incomplete |= uses_clock(text);
        for mention in mentions::of(text) {
            let is_test = matches!(mention, Mention::Test(_) | Mention::DeferredTest(_));
            if is_users && let Mention::Test(name) | Mention::DeferredTest(name) = &mention {
                candidates.users_tests.insert(name.path.clone());
            }
            match mention {
                Mention::ComputedInclude => {
                    candidates.computing_folders.insert(folder.to_vec());
                    candidates.user_computes_include |= is_users;
                }
                Mention::UnknownTest => candidates.is_incomplete = true,
                Mention::Include(name) | Mention::Test(name) | Mention::DeferredTest(name)
                    if name.path.starts_with(b"/") =>
                {
                    candidates.shows_paths |= is_users;
                    candidates.paths.insert((name.path, is_test));
                }
                Mention::Include(HeaderName { path, is_quoted })
                | Mention::Test(HeaderName { path, is_quoted }) => {
                    candidates.paths.extend(is_quoted.then(|| ([folder, &path].concat(), is_test)));
                    candidates.names.insert((path, is_test));
                }
                Mention::DeferredTest(HeaderName { path, is_quoted }) => {
                    candidates.deferred_tests.extend(is_quoted.then(|| path.clone()));
                    candidates.names.insert((path, true));
                }
            }
        }
        if is_users {
            let holds_root = self.roots.list.iter().any(|root| contains(text, &root.absolute));
            candidates.shows_paths |= holds_root || names_own_file(text);
            candidates.uses_assert |= mentions_word(text, "assert");
        }
    }

    /// Adds the candidates that are absent, were tested for, or may have been skipped as copies. Says whether each
    /// is as nvcc must have found it.
    fn look_at(&self, candidates: &Candidates, folders: &BTreeSet<PathBytes>, seen: &mut Seen) -> bool {
        let mut is_as_found = true;
        // Headers that options include are looked for in the working directory first.
        let forced = self.options.flags().iter().filter_map(Flag::pre_include);
        let forced = forced.flat_map(|names| names.split(',')).chain(["cuda_runtime.h"]);
        let forced = forced.map(|name| (self.roots.absolute(name.as_bytes()), false));
        let in_folders = folders.iter().chain(&candidates.computing_folders).flat_map(|folder| {
            candidates.names.iter().map(|(name, is_test)| ([folder.as_slice(), name].concat(), *is_test))
        });
        let beside_files: BTreeSet<_> = seen
            .keys()
            .map(|path| folder_of(path))
            .chain([self.roots.list[0].absolute.as_slice()])
            .flat_map(|folder| {
                candidates.deferred_tests.iter().map(move |name| ([folder, name].concat(), true))
            })
            .collect();
        let all = in_folders.chain(candidates.paths.iter().cloned()).chain(beside_files).chain(forced);
        for (path, is_test) in all {
            let path = self.roots.absolute(&path);
            let file = sys::path_from_bytes(&path);
            if seen.contains_key(&path) || Some(file) == self.input.original.as_deref() {
                continue;
            }
            match Stamp::of(file) {
                Err(_) => is_as_found = false,
                Ok(None) => {
                    let may_be_removed = || sys::has_folder_changed_since(file, self.started);
                    is_as_found &= !(is_test && candidates.is_only_tested(&path) && may_be_removed());
                    seen.insert(path, None);
                }
                Ok(Some(stamp)) if is_test || candidates.read_once.contains_key(&stamp.size) => {
                    let Ok((text, state)) = read_with_state(file) else { return false };
                    is_as_found &= !candidates.may_skip_by_time(&state, stamp) || mentions::is_stub(&text);
                    seen.insert(path, Some(state));
                }
                // It was passed over, unless it appeared while nvcc was running.
                Ok(Some(stamp)) => is_as_found &= !stamp.has_changed_since(self.started),
            }
        }
        is_as_found
    }

    /// Whether the files that were read, and the ways to them, are sure to be as when nvcc started.
    fn is_unchanged(&self, read: &[PathBytes]) -> bool {
        let read = read.iter().map(|path| sys::path_from_bytes(path));
        let files: Vec<_> = read.chain(self.input.original.as_deref()).collect();
        let ways: HashSet<_> = files.iter().flat_map(|file| file.ancestors()).map(Path::as_os_str).collect();
        let is_unchanged = |file: &&Path| matches!(Stamp::of(file), Ok(Some(stamp)) if !stamp.has_changed_since(self.started));
        let is_source = self
            .input
            .original
            .as_ref()
            .is_none_or(|path| std::fs::read(path).is_ok_and(|bytes| bytes == self.program.source()));
        let was_moved = |way: &&OsStr| sys::was_moved_since(way.as_ref(), self.started);
        is_source && files.iter().all(is_unchanged) && !ways.iter().any(was_moved)
    }

    /// A path among the toolkit's headers, spelled from the toolkit's root so that the toolkit can move.
    fn in_toolkit(&self, path: &[u8]) -> Option<PathBytes> {
        let root = sys::path_bytes(self.toolkit.root());
        let rest = path.strip_prefix(root)?.strip_prefix(b"/")?;
        let is_header = |dir: &PathBuf| sys::path_from_bytes(path).starts_with(dir);
        let rest = rest.strip_prefix(b"bin/../").or(self
            .toolkit
            .include_dirs()
            .iter()
            .any(is_header)
            .then_some(rest))?;
        let first = rest.iter().position(|&byte| byte != b'/')?;
        Some([&self.roots.list.last()?.absolute, &rest[first..]].concat())
    }

    fn tool_in_toolkit(&self, path: &Path) -> PathBytes {
        match (path.strip_prefix(self.toolkit.root()), self.roots.list.last()) {
            (Ok(rest), Some(root)) => [&root.absolute, sys::path_bytes(rest)].concat(),
            _ => sys::path_bytes(path).to_vec(),
        }
    }

    /// Whether the result could differ with the project or the toolkit in another place.
    fn path_reaches(&self, output: &Contents, survey: &Survey) -> bool {
        let Survey { preprocessed, folders, candidates, .. } = survey;
        // Any other folder inside the project was named by text that would not move with the project.
        let is_root = |folder: &PathBytes| self.roots.list.iter().any(|root| root.absolute == *folder);
        let is_stray = |folder: &PathBytes| {
            !is_root(folder) && self.in_toolkit(folder).is_none() && !self.roots.locate(folder).is_empty()
        };
        let has_relative_folder = |folder: &String| {
            !folder.starts_with('/')
                && folder != "."
                && !self.roots.list.iter().any(|root| root.spelled == *folder)
        };
        if candidates.shows_paths
            || folders.iter().any(is_stray)
            || preprocessed.search_path.0.iter().any(has_relative_folder)
            || self.options.flags().iter().any(depends_on_location)
        {
            return true;
        }
        let Ok(ptx) = output.artifact(ArtifactKind::Ptx) else { return true };
        let ptx = ptx.as_bytes();
        let strings = initialised_bytes(ptx);
        // Internal symbols hold a hash of the source's path.
        let has_internal_symbol =
            ["_INTERNAL_", "_GLOBAL__N_", "__nv_static_"].iter().any(|mark| contains(ptx, mark));
        let holds_name = contains(&strings, rtc_core::file_name(self.program.name()));
        candidates.uses_assert || has_internal_symbol || holds_name || strings.contains(&b'/')
    }
}

/// With its final slash.
fn folder_of(path: &[u8]) -> &[u8] {
    &path[..path.len() - file_name(path).len()]
}
