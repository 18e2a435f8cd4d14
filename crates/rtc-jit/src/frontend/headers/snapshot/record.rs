//! From the answers that a compile got to its [`Dependencies`].

use std::collections::{BTreeMap, HashMap};

use memchr::memmem;
use rtc_core::{ArtifactKind, NvrtcOptions, Output, compilation_output::Contents};

use super::{Snapshot, file_name};
use crate::{
    frontend::headers::{
        Dependencies, IncludeRoots,
        dependencies::{Absent, FileDependency, PathDependence},
        file::{mentions_word, uses_clock},
        own_texts,
    },
    lock, sys,
};

/// What a compiler that is still running has read or looked for.
pub(crate) struct FilesRead {
    dependencies: Dependencies,
    /// The device and inode of each file, by which that compiler's `#pragma once` knows it.
    identities: Vec<(u64, u64)>,
}

impl FilesRead {
    /// Whether a new compile would get the same answers.
    pub(crate) fn are_unchanged(&self, roots: &IncludeRoots) -> bool {
        let found = self.dependencies.examine(roots, 1);
        found.is_ok_and(|found| found.iter().map(|file| &file.identity).eq(&self.identities))
    }
}

impl Snapshot<'_> {
    pub(crate) fn files_read(&self) -> FilesRead {
        let state = lock(&self.state);
        let mut files = Vec::new();
        let mut identities = Vec::new();
        let mut absent = BTreeMap::<_, Vec<u8>>::new();
        let mut first_path_of = HashMap::new();
        let mut absent_folders = AbsentFolders::default();
        for (absolute, found) in &state.seen {
            let located = self.roots.locate(absolute);
            let unrooted = located.is_empty().then_some((None, absolute.as_slice()));
            for (root, path) in located.iter().map(|&(root, path)| (Some(root as u32), path)).chain(unrooted)
            {
                let Some(file) = found else {
                    let folder = absent_folders.topmost(absolute, absolute.len() - path.len());
                    absent.entry((root, &path[..folder])).or_default().extend(path.iter().chain([&0]));
                    continue;
                };
                let same_as = *first_path_of.entry(file.identity).or_insert(files.len() as u32);
                identities.push(file.identity);
                files.push(FileDependency {
                    root,
                    path: path.into(),
                    digest: file.digest,
                    same_as,
                    stamp: file.stamp,
                });
            }
        }
        let absent =
            absent.into_iter().map(|((root, folder), paths)| Absent { root, folder: folder.into(), paths });
        let dependencies =
            Dependencies { path_dependence: PathDependence::None, files, absent: absent.collect() };
        FilesRead { dependencies, identities }
    }

    /// What must stay as it is for `output` to stay right.
    pub(crate) fn dependencies(&self, options: &NvrtcOptions, output: &Contents) -> Dependencies {
        let used_working_dir = lock(&self.state).used_working_dir;
        let path_dependence = if used_working_dir || self.path_reaches(output, options) {
            PathDependence::Location(self.roots.location())
        } else {
            Dependencies::without_files(&output.log, self.roots).path_dependence
        };
        Dependencies { path_dependence, ..self.files_read().dependencies }
    }

    /// Whether the [`dependencies`](Self::dependencies) are all that the result rests on.
    pub(crate) fn is_complete(&self, options: &NvrtcOptions) -> bool {
        let was_asked = lock(&self.state).was_asked;
        was_asked && !self.has_read_clock() && !own_texts(&lock(&self.program), options).any(uses_clock)
    }

    /// Whether the result could differ with the project or the toolkit in another place.
    fn path_reaches(&self, output: &Contents, options: &NvrtcOptions) -> bool {
        let contains = |text: &[u8], needle: &[u8]| memmem::find(text, needle).is_some();
        // A root in the text is an absolute include, which does not move with the root.
        let holds_root = |text: &[u8]| self.roots.list.iter().any(|root| contains(text, &root.absolute));
        if options.has_line_tables()
            || self.any_user_text(options, |text| names_own_file(text) || holds_root(text))
        {
            return true;
        }
        // What is left is a macro of NVIDIA's, such as `assert`, that stores `__FILE__` as a string.
        let state = lock(&self.state);
        let program = lock(&self.program);
        match output.artifact(ArtifactKind::Ptx) {
            Ok(ptx) if output.artifact(ArtifactKind::TileIr).is_err() => {
                let strings = initialised_bytes(ptx.as_bytes());
                let mut paths =
                    self.user_headers(&state).map(|(path, _)| path).chain([program.name().as_bytes()]);
                holds_root(&strings) || paths.any(|path| contains(&strings, file_name(path)))
            }
            _ => own_texts(&program, options)
                .chain(state.seen.values().flatten().map(|file| &*file.text))
                .any(|text| mentions_word(text, "assert") || contains(text, b"__FILE__")),
        }
    }
}

/// Whether text can ask for the name of the file that is being compiled. The start or the end of such a
/// macro's name counts too, because tokens can be pasted and lines joined.
pub(crate) fn names_own_file(text: &[u8]) -> bool {
    const NAMES: [&[u8]; 4] = [b"__FILE__", b"__FILE_NAME__", b"__BASE_FILE__", b"__builtin_FILE"];
    let is_word_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let word_at = |at: usize| {
        let start = at - text[..at].iter().rev().take(16).take_while(is_word_byte).count();
        &text[start..at + text[at..].iter().take(16).take_while(is_word_byte).count()]
    };
    let is_part = |word: &[u8]| {
        word.len() > 2 && NAMES.iter().any(|name| name.starts_with(word) || name.ends_with(word))
    };
    memmem::find_iter(text, "__").map(word_at).any(is_part)
        || memmem::find(text, b"source_location").is_some()
}

/// The contents of the byte arrays in PTX, which is how it holds strings.
pub(crate) fn initialised_bytes(ptx: &[u8]) -> Vec<u8> {
    let lists =
        memmem::find_iter(ptx, b"] = {").filter_map(|at| ptx[at + 5..].split(|&byte| byte == b'}').next());
    let numbers = lists.flat_map(|list| list.split(|&byte| byte == b','));
    numbers.filter_map(|number| str::from_utf8(number.trim_ascii()).ok()?.parse::<u8>().ok()).collect()
}

/// Most absent headers lie in a folder that is absent too, and one look at that folder then settles hundreds.
#[derive(Default)]
struct AbsentFolders<'a>(HashMap<&'a [u8], bool>);

impl<'a> AbsentFolders<'a> {
    /// How many bytes after `start` name the topmost absent folder on the way to `path`, or 0 if there is none.
    fn topmost(&mut self, path: &'a [u8], start: usize) -> usize {
        let mut ends = memchr::memchr_iter(b'/', &path[start..]).filter(|&end| end > 0);
        let is_absent = |folder| !sys::path_from_bytes(folder).exists();
        ends.find(|end| *self.0.entry(&path[..start + end]).or_insert_with_key(|folder| is_absent(folder)))
            .unwrap_or(0)
    }
}
