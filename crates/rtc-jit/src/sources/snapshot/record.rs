//! From the answers that a compile got to its [`Dependencies`].

use std::collections::{BTreeMap, HashMap};

use memchr::memmem;
use rtc_core::{ArtifactKind, NvrtcOptions, Output, compilation_output::Contents, options::Flag};

use super::{Snapshot, file_name};
use crate::{
    lock, os,
    sources::{
        Dependencies,
        dependencies::{Absent, FileDependency, Pin},
        file::{mentions_word, uses_clock},
    },
};

impl Snapshot<'_> {
    /// What must stay as it is for `output` to stay right, and whether that is enough.
    pub(crate) fn dependencies(&self, options: &NvrtcOptions, output: &Contents) -> (Dependencies, bool) {
        let state = lock(&self.state);
        let mut user_texts: Vec<&[u8]> = self.program.headers().map(|(_, text)| text).collect();
        user_texts.push(self.program.source());
        user_texts.extend(self.program.name_expressions().iter().map(String::as_bytes));
        let values =
            options.flags().iter().filter(|flag| flag.name() != "--include-path").filter_map(Flag::value);
        user_texts.extend(values.map(str::as_bytes));
        let uses_clock = user_texts.iter().any(|text| uses_clock(text))
            || state.seen.values().flatten().any(|file| file.uses_clock);

        let (mut files, mut absent) = (Vec::new(), BTreeMap::<_, Vec<u8>>::new());
        let mut first_path_of = HashMap::new();
        let mut names: Vec<&[u8]> = vec![file_name(self.program.name().as_bytes())];
        let mut absent_folders = AbsentFolders::default();
        for (absolute, found) in &state.seen {
            let located = self.places.locate(absolute);
            let is_toolkit = located.iter().any(|(root, _)| self.places.roots[*root].is_toolkit);
            let unrooted = located.is_empty().then_some((None, absolute.as_slice()));
            for (root, path) in located.iter().map(|&(root, path)| (Some(root as u32), path)).chain(unrooted)
            {
                let Some(file) = found else {
                    let folder = absent_folders.topmost(absolute, absolute.len() - path.len());
                    absent.entry((root, &path[..folder])).or_default().extend(path.iter().chain([&0]));
                    continue;
                };
                let same_as = *first_path_of.entry(file.identity).or_insert(files.len() as u32);
                files.push(FileDependency {
                    root,
                    path: path.into(),
                    digest: file.digest,
                    same_as,
                    stamp: file.stamp,
                });
            }
            if let Some(file) = found.as_ref().filter(|_| !is_toolkit) {
                user_texts.push(&file.text);
                names.push(file_name(absolute));
            }
        }

        let toolkit_texts = state.seen.values().flatten().map(|file| &*file.text);
        let pin = if state.used_working_dir
            || self.path_reaches(output, options, &user_texts, toolkit_texts, &names)
        {
            Pin::Location(self.places.location())
        } else {
            Dependencies::without_files(&output.log, self.places).pin
        };
        let absent =
            absent.into_iter().map(|((root, folder), paths)| Absent { root, folder: folder.into(), paths });
        (Dependencies { pin, files, absent: absent.collect() }, state.was_asked && !uses_clock)
    }

    /// Whether the result could differ with the project or the toolkit in another place.
    fn path_reaches<'t>(
        &self,
        output: &Contents,
        options: &NvrtcOptions,
        user_texts: &[&'t [u8]],
        all_headers: impl Iterator<Item = &'t [u8]>,
        user_file_names: &[&[u8]],
    ) -> bool {
        const OWN_PATH: [&str; 4] = ["__FILE__", "__BASE_FILE__", "__builtin_FILE", "source_location"];
        let contains = |text: &[u8], needle: &[u8]| memmem::find(text, needle).is_some();
        // A root in the text is an absolute include, which does not move with the root.
        let roots: Vec<_> = self.places.roots.iter().map(|root| root.absolute.as_slice()).collect();
        let needles = || OWN_PATH.iter().map(|word| word.as_bytes()).chain(roots.iter().copied());
        if options.get("--device-debug").is_some()
            || options.get("--generate-line-info").is_some()
            || user_texts.iter().any(|text| needles().any(|needle| contains(text, needle)))
        {
            return true;
        }
        // What is left is a macro of NVIDIA's, such as `assert`, that stores `__FILE__` as a string.
        match output
            .artifact(ArtifactKind::Ptx)
            .ok()
            .filter(|_| output.artifact(ArtifactKind::TileIr).is_err())
        {
            Some(ptx) => {
                let strings = initialised_bytes(ptx.as_bytes());
                user_file_names.iter().chain(&roots).any(|needle| contains(&strings, needle))
            }
            None => user_texts
                .iter()
                .copied()
                .chain(all_headers)
                .any(|text| mentions_word(text, "assert") || contains(text, b"__FILE__")),
        }
    }
}

/// The contents of the byte arrays in PTX, which is how it holds strings.
fn initialised_bytes(ptx: &[u8]) -> Vec<u8> {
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
        let is_absent = |folder| !os::path_from_bytes(folder).exists();
        ends.find(|end| *self.0.entry(&path[..start + end]).or_insert_with_key(|folder| is_absent(folder)))
            .unwrap_or(0)
    }
}
