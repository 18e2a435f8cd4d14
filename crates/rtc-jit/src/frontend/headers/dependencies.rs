//! What a compile read or looked for, and the check that all of it is unchanged.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Digest, FileState, IncludeRoots};
use crate::{
    parallel,
    sys::{self, Folder, Stamp},
};

/// Checking this many takes longer than starting a thread.
const MANY_FILES: usize = 256;
const MOST_THREADS: usize = 4;

/// Every answer that a compile got from the file system. It is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dependencies {
    pub(super) path_dependence: PathDependence,
    pub(super) files: Vec<FileDependency>,
    pub(super) absent: Vec<Absent>,
}

/// How far a result is tied to the job's [`IncludeRoots`], beyond the files in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum PathDependence {
    #[default]
    None,
    /// The log shows relative paths, so they must be spelled the same.
    Spelling(Digest),
    /// A path may be part of the code, or an include is absolute, so the folders must be the same.
    Location(Digest),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileDependency {
    /// `None` for an absolute path.
    pub(super) root: Option<u32>,
    #[serde(with = "serde_bytes")]
    pub(super) path: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub(super) digest: Digest,
    /// The index of the first dependency that is the same file on disk. To `#pragma once`, a link to a header differs
    /// from a copy of it.
    pub(super) same_as: u32,
    /// While this matches, a file of the toolkit's need not be read.
    pub(super) stamp: Option<Stamp>,
}

/// Paths at which there was no file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Absent {
    pub(super) root: Option<u32>,
    /// A folder that holds all the paths and did not exist either, or empty.
    #[serde(with = "serde_bytes")]
    pub(super) folder: Vec<u8>,
    /// Each ends with a NUL.
    #[serde(with = "serde_bytes")]
    pub(super) paths: Vec<u8>,
}

/// A file whose content is still what a compile read.
pub(super) struct Unchanged {
    /// Device and inode.
    pub(super) identity: (u64, u64),
    stamp: Option<Stamp>,
}

/// Whether a stored result still holds.
pub(crate) enum Freshness {
    Current,
    /// It holds, but files had to be read to prove it. These stamps will save that next time.
    Restamped(Dependencies),
    /// It does not, for this reason.
    Stale(String),
}

impl Dependencies {
    /// From the answer that each absolute path got: a file's state, or `None` where there was no file.
    pub(crate) fn of<'a>(
        roots: &IncludeRoots,
        seen: impl Iterator<Item = (&'a [u8], Option<FileState>)>,
    ) -> Self {
        Self::with_identities(roots, seen).0
    }

    /// The same, with the device and inode of each of its files.
    pub(super) fn with_identities<'a>(
        roots: &IncludeRoots,
        seen: impl Iterator<Item = (&'a [u8], Option<FileState>)>,
    ) -> (Self, Vec<(u64, u64)>) {
        let mut files = Vec::new();
        let mut identities = Vec::new();
        let mut absent = BTreeMap::<_, Vec<u8>>::new();
        let mut first_path_of = HashMap::new();
        let mut absent_folders = AbsentFolders::default();
        for (absolute, found) in seen {
            let located = roots.locate(absolute);
            let unrooted = located.is_empty().then_some((None, absolute));
            for (root, path) in located.iter().map(|&(root, path)| (Some(root as u32), path)).chain(unrooted)
            {
                let Some(FileState { digest, identity, stamp }) = found else {
                    let folder = absent_folders.topmost(absolute, absolute.len() - path.len());
                    absent.entry((root, &path[..folder])).or_default().extend(path.iter().chain([&0]));
                    continue;
                };
                let same_as = *first_path_of.entry(identity).or_insert(files.len() as u32);
                identities.push(identity);
                files.push(FileDependency { root, path: path.into(), digest, same_as, stamp });
            }
        }
        let absent =
            absent.into_iter().map(|((root, folder), paths)| Absent { root, folder: folder.into(), paths });
        (Self { path_dependence: PathDependence::None, files, absent: absent.collect() }, identities)
    }

    /// Adds files by their absolute paths, which ties the result to the job's folders.
    pub(crate) fn add_files(&mut self, roots: &IncludeRoots, files: &[(PathBuf, FileState)]) {
        for (path, FileState { digest, stamp, .. }) in files {
            let same_as = self.files.len() as u32;
            let path = sys::path_bytes(path).to_vec();
            self.files.push(FileDependency { root: None, path, digest: *digest, same_as, stamp: *stamp });
            self.path_dependence = PathDependence::Location(roots.location());
        }
    }

    /// Ties them to the job's folders as far as its log, or a path that can reach its code, requires.
    pub(crate) fn tied_to(self, roots: &IncludeRoots, log: &str, path_reaches: bool) -> Self {
        let path_dependence = if path_reaches {
            PathDependence::Location(roots.location())
        } else if !log.is_empty() {
            PathDependence::Spelling(roots.spelling())
        } else {
            PathDependence::None
        };
        Self { path_dependence, ..self }
    }

    pub(crate) fn check(&self, roots: &IncludeRoots) -> Freshness {
        // CUB alone is some 900 files, and a hit should cost well under a millisecond.
        let threads = (self.files.len() / MANY_FILES).min(MOST_THREADS);
        let found = match self.examine(roots, threads) {
            Ok(found) => found,
            Err(reason) => return Freshness::Stale(reason),
        };
        if self.files.iter().zip(&found).all(|(file, found)| file.stamp == found.stamp) {
            return Freshness::Current;
        }
        let mut restamped = self.clone();
        for (file, found) in restamped.files.iter_mut().zip(found) {
            file.stamp = found.stamp;
        }
        Freshness::Restamped(restamped)
    }

    /// The files as they are now, if nothing has changed. The error says what has.
    pub(super) fn examine(&self, roots: &IncludeRoots, threads: usize) -> Result<Vec<Unchanged>, String> {
        match self.path_dependence {
            PathDependence::Location(location) if location != roots.location() => {
                return Err("a path can reach the code, and the folders differ".into());
            }
            PathDependence::Spelling(spelling) if spelling != roots.spelling() => {
                return Err("the warnings show other relative paths".into());
            }
            _ => {}
        }
        let mut folders = HashMap::new();
        for root in
            self.files.iter().map(|file| file.root).chain(self.absent.iter().map(|absent| absent.root))
        {
            if let std::collections::hash_map::Entry::Vacant(entry) = folders.entry(root) {
                let path = roots.folder(root).ok_or("the include folders differ")?;
                entry.insert((
                    path,
                    Folder::open(path).map_err(|error| format!("{}: {error}", path.display()))?,
                ));
            }
        }
        for Absent { root, folder: absent_folder, paths } in &self.absent {
            let (root, folder) = &folders[root];
            if !absent_folder.is_empty() && folder.lacks(absent_folder) {
                continue;
            }
            for path in paths.split(|&byte| byte == 0) {
                match folder.stamp(path) {
                    Ok(None) => {}
                    Ok(Some(_)) => return Err(format!("{} has appeared", join(root, path).display())),
                    Err(error) => return Err(format!("{}: {error}", join(root, path).display())),
                }
            }
        }

        let check = |file: &FileDependency| {
            let (root, folder) = &folders[&file.root];
            file.check(root, folder, roots.is_toolkit(file.root))
        };
        let found = parallel::map(&self.files, threads, check).into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut first_path_of = HashMap::new();
        if self
            .files
            .iter()
            .zip(&found)
            .any(|(file, found)| found.stamp.is_none() || found.stamp != file.stamp)
        {
            for (index, (file, found)) in self.files.iter().zip(&found).enumerate() {
                if *first_path_of.entry(found.identity).or_insert(index) != file.same_as as usize {
                    return Err(format!(
                        "{} is now another file",
                        join(folders[&file.root].0, &file.path).display()
                    ));
                }
            }
        }
        Ok(found)
    }

    /// The files that were read.
    pub(crate) fn paths(&self, roots: &IncludeRoots) -> impl Iterator<Item = PathBuf> {
        self.files
            .iter()
            .filter_map(|file| Some(join(roots.folder(file.root)?, &file.path).components().collect()))
    }

    /// Where the project had no file. An absent folder stands for all that was looked for in it.
    pub(crate) fn absent_paths(&self, roots: &IncludeRoots) -> impl Iterator<Item = PathBuf> {
        self.absent.iter().filter(|absent| !roots.is_toolkit(absent.root)).flat_map(|absent| {
            let root = roots.folder(absent.root);
            let is_missing =
                root.is_some_and(|root| !absent.folder.is_empty() && !join(root, &absent.folder).exists());
            let paths = if is_missing { &absent.folder } else { &absent.paths };
            paths
                .split(|&byte| byte == 0)
                .filter(|path| !path.is_empty())
                .filter_map(move |path| Some(join(root?, path)))
        })
    }

    /// Roughly the bytes that it holds in memory.
    pub(crate) fn size(&self) -> usize {
        let absent: usize = self.absent.iter().map(|absent| absent.paths.len()).sum();
        self.files.len() * (size_of::<FileDependency>() + 64) + absent
    }

    /// The same without stamps, which mean nothing on another machine.
    pub(crate) fn portable(&self) -> Self {
        let mut portable = self.clone();
        for file in &mut portable.files {
            file.stamp = None;
        }
        portable
    }
}

impl FileDependency {
    /// A project's file is always read, because it can be written without a change to its stamp. Only the
    /// toolkit's files and the compilers themselves are taken at their stamps.
    fn check(&self, root: &Path, folder: &Folder, is_toolkits: bool) -> Result<Unchanged, String> {
        const SMALLEST_COMPILER: u64 = 256 << 10;
        let stale = |how| format!("{} {how}", join(root, &self.path).display());
        let vouches = |stamp: &Stamp| {
            is_toolkits || stamp.size >= SMALLEST_COMPILER && sys::is_program(&join(root, &self.path))
        };
        if let Some(stamp) = self.stamp.filter(vouches)
            && folder.stamp(&self.path).is_ok_and(|now| now == self.stamp)
        {
            return Ok(Unchanged { identity: stamp.identity, stamp: self.stamp });
        }
        let file = FileState::of(&join(root, &self.path)).map_err(|_| stale("is gone, or cannot be read"))?;
        if file.digest == self.digest {
            Ok(Unchanged { identity: file.identity, stamp: file.stamp })
        } else {
            Err(stale("has changed"))
        }
    }
}

/// `Path::join` would drop the root before a path that starts with a slash.
fn join(root: &Path, path: &[u8]) -> PathBuf {
    sys::path_from_bytes(&[sys::path_bytes(root), path].concat()).to_owned()
}

/// Whether each folder exists. Most absent headers lie in a folder that is absent too, and a later check then needs
/// only one look at that folder for hundreds of them.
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
