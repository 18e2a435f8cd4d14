//! The file system as one compile sees it.

mod dependencies;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rtc_core::{
    CudaProgram, NvrtcOptions, Toolkit,
    hooks::{Access, Files, Lookup},
};

use super::{FileCache, IncludeRoots, adapt, file::SourceFile, own_texts, standard};
use crate::{
    error::invalid,
    frontend::{
        Confinement, Request, SourceCopies,
        confinement::stays_below,
        option_files,
        text::{abridged, contains, file_name},
    },
    lock, sys,
};

/// The most bytes, and the most files, that one job may include.
const MAX_TREE_SIZE: usize = 1 << 30;
const MAX_TREE_FILES: usize = 100_000;

/// The files of one job. Each path gets one answer, so an edit during the compile cannot reach the compiler.
pub(crate) struct Snapshot<'a> {
    roots: &'a IncludeRoots,
    confinement: Option<&'a Confinement>,
    copies: Option<&'a SourceCopies>,
    /// A paused compiler is given another program when it resumes.
    program: Mutex<Program>,
    toolkit: &'a Toolkit,
    cache: &'a FileCache,
    /// The files that options name, which are no headers and are recorded elsewhere.
    option_files: Vec<PathBuf>,
    state: Mutex<State>,
}

struct Program {
    whole: CudaProgram,
    /// With its source [abridged], for the searches that every compile makes.
    abridged: CudaProgram,
}

impl Program {
    fn new(whole: &CudaProgram) -> Self {
        let abridged =
            abridged(whole.source()).map_or_else(|| whole.clone(), |source| whole.with_source(source));
        Self { whole: whole.clone(), abridged }
    }
}

/// Whose `int64_t` the toolkit's headers declare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Integers {
    /// `long`, as under nvcc.
    Host,
    /// `long long`, as under NVRTC alone.
    Nvrtc,
}

/// A header of the user's, named in a way that does not depend on where the project lies.
pub(crate) struct UserHeader {
    /// The innermost root that holds it.
    pub(crate) root: Option<usize>,
    /// From that root.
    pub(crate) path: String,
    pub(crate) text: Arc<[u8]>,
}

#[derive(Default)]
struct State {
    /// Set by the first header that chooses.
    integers: Option<Integers>,
    /// The names of the standard headers that were read.
    standard: BTreeSet<String>,
    /// By absolute path. `None` where there is no regular file.
    seen: BTreeMap<Vec<u8>, Option<Arc<SourceFile>>>,
    /// The header that was last found, by the path that NVRTC spelled. It asks four times in a row for each.
    latest: Option<(PathBuf, Arc<SourceFile>)>,
    /// The files that the present compile has been given.
    given: Vec<Arc<SourceFile>>,
    /// Those that it had been given when it came to [`standard::END_OF_SUPPLY`].
    read_by_supply: Vec<Arc<SourceFile>>,
    /// The program's own text, once it has been asked for.
    source: Option<Arc<[u8]>>,
    size: usize,
    files: usize,
    /// NVRTC asked for something, which proves that its requests come here.
    was_asked: bool,
    /// A relative path led outside every root.
    used_working_dir: bool,
    /// Why a header that exists could not be given to the compiler. This error replaces the compiler's result.
    fault: Option<rtc_core::Error>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(
        request: &'a Request,
        program: &CudaProgram,
        toolkit: &'a Toolkit,
        cache: &'a FileCache,
    ) -> Self {
        Self {
            roots: &request.roots,
            confinement: request.confinement.as_deref(),
            copies: request.copies.as_ref(),
            program: Mutex::new(Program::new(program)),
            toolkit,
            cache,
            option_files: option_files::named_by(request),
            state: Mutex::default(),
        }
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Goes on with a program that has the same roots, and has read the same files so far.
    pub(crate) fn set_program(&self, program: &CudaProgram) {
        *lock(&self.program) = Program::new(program);
        let state = &mut *lock(&self.state);
        state.source = None;
        state.latest = None;
    }

    /// Fails if a header could not be read, or a limit was passed.
    pub(crate) fn check(&self) -> rtc_core::Result<()> {
        lock(&self.state).fault.clone().map_or(Ok(()), Err)
    }

    /// The bytes of the headers read so far.
    pub(crate) fn size(&self) -> usize {
        lock(&self.state).size
    }

    /// Whether it has read a header whose path holds `part`.
    pub(crate) fn has_read(&self, part: &str) -> bool {
        lock(&self.state).seen.iter().any(|(path, file)| file.is_some() && contains(path, part))
    }

    pub(crate) fn has_read_standard(&self, name: &str) -> bool {
        lock(&self.state).standard.contains(name)
    }

    /// The standard headers that were read, without rtc's private ones.
    pub(crate) fn public_standard_headers(&self) -> Vec<String> {
        lock(&self.state).standard.iter().filter(|name| !name.starts_with("rtc/")).cloned().collect()
    }

    /// The integers that the order of the includes chose, in the first compile that chose any.
    pub(crate) fn integers(&self) -> Option<Integers> {
        lock(&self.state).integers
    }

    /// The headers read so far that are not the toolkit's, in the order of their roots and paths.
    pub(crate) fn user_headers_by_root(&self) -> Vec<UserHeader> {
        let state = lock(&self.state);
        let mut headers = Vec::new();
        for (absolute, file) in self.user_headers(&state) {
            let innermost = self.roots.locate(absolute).into_iter().min_by_key(|(_, path)| path.len());
            headers.push(UserHeader {
                root: innermost.map(|(root, _)| root),
                path: String::from_utf8_lossy(innermost.map_or(absolute, |(_, path)| path)).into_owned(),
                text: file.text.clone(),
            });
        }
        headers.sort_by(|a, b| (a.root, &a.path).cmp(&(b.root, &b.path)));
        headers
    }

    /// Whether a header read so far can put the time of the compile into the code.
    pub(crate) fn has_read_clock(&self) -> bool {
        lock(&self.state).seen.values().flatten().any(|file| file.uses_clock)
    }

    /// The program with only those lines of its source that can hold a reserved name, a directive or a path.
    pub(crate) fn abridged_program(&self) -> CudaProgram {
        lock(&self.program).abridged.clone()
    }

    /// Gives `read` the texts of the user's: the program, its options, and the headers read so far that are not the
    /// toolkit's.
    pub(crate) fn with_user_texts<T>(&self, options: &NvrtcOptions, read: impl FnOnce(&[&[u8]]) -> T) -> T {
        let state = lock(&self.state);
        let program = lock(&self.program);
        let headers = self.user_headers(&state).map(|(_, file)| &*file.text);
        read(&Vec::from_iter(own_texts(&program.whole, options).chain(headers)))
    }

    /// The texts of the toolkit's headers that were read so far.
    pub(crate) fn toolkit_texts(&self) -> Vec<Arc<SourceFile>> {
        let state = lock(&self.state);
        let of_toolkit = state.seen.iter().filter(|(path, _)| self.roots.is_in_toolkit(path));
        of_toolkit.filter_map(|(_, file)| file.clone()).collect()
    }

    /// The files that supplied headers have brought in before the program's first line.
    pub(crate) fn read_by_supply(&self) -> Vec<Arc<SourceFile>> {
        lock(&self.state).read_by_supply.clone()
    }

    pub(crate) fn any_user_text(&self, options: &NvrtcOptions, test: impl Fn(&[u8]) -> bool) -> bool {
        self.with_user_texts(options, |texts| texts.iter().any(|text| test(text)))
    }

    fn user_headers<'s>(&self, state: &'s State) -> impl Iterator<Item = (&'s [u8], &'s SourceFile)> {
        let found = state.seen.iter().filter_map(|(path, file)| Some((path.as_slice(), file.as_deref()?)));
        found.filter(|(path, _)| !self.roots.is_in_toolkit(path))
    }

    fn read(&self, state: &mut State, absolute: &[u8]) -> Option<Arc<SourceFile>> {
        let path = sys::path_from_bytes(absolute);
        let mut withhold = |reason: String| {
            state.fault.get_or_insert(invalid(&path.to_string_lossy(), reason));
            None
        };
        let file =
            match self.cache.read(path, self.roots.is_in_toolkit(absolute), self.confinement_of(absolute)) {
                Ok(Some(file)) if memchr::memchr(0, &file.text).is_some() => {
                    return withhold(
                        "it holds a NUL byte: this is not text, or is UTF-16 without a byte-order mark"
                            .to_owned(),
                    );
                }
                Ok(file) => file?,
                // A program that was started under another user often cannot enter its own working directory.
                Err(_) if path.starts_with(self.roots.working_dir()) && !self.roots.is_current() => {
                    return None;
                }
                Err(error) => return withhold(format!("cannot read this header: {error}")),
            };
        if state.size + file.text.len() > MAX_TREE_SIZE || state.files == MAX_TREE_FILES {
            return withhold(format!(
                "the job includes more than the limit of 1 GiB or {MAX_TREE_FILES} files"
            ));
        }
        if adapt::declares_integers(absolute) {
            state.integers.get_or_insert(Integers::Nvrtc);
        }
        state.size += file.text.len();
        state.files += 1;
        Some(file)
    }

    /// What limits the reading of a path. The toolkit's headers are free, with their own links.
    fn confinement_of(&self, absolute: &[u8]) -> Option<&Confinement> {
        let is_toolkits = || {
            let below_root = |(_, rest): &(usize, &[u8])| stays_below(sys::path_from_bytes(rest));
            self.roots.is_in_toolkit(absolute) && self.roots.locate(absolute).iter().all(below_root)
        };
        self.confinement.filter(|_| !is_toolkits())
    }

    /// Whether the job must not even learn if a file is there.
    fn is_out_of_bounds(&self, absolute: &[u8]) -> bool {
        self.confinement_of(absolute)
            .is_some_and(|folders| !folders.surrounds(sys::path_from_bytes(absolute)))
    }

    /// Debian and conda keep CUDA's headers among the host's, which device code cannot use.
    fn is_host_header(&self, absolute: &[u8]) -> bool {
        let is_shared = |root: &[u8]| root == b"/usr//include/";
        matches!(self.roots.locate(absolute)[..], [(root, name)]
            if is_shared(&self.roots.list[root].absolute) && self.toolkit.header_remedy(&String::from_utf8_lossy(name)).is_none())
    }
}

impl Files for Snapshot<'_> {
    fn lookup(&self, path: &Path, access: Access) -> Lookup {
        let state = &mut *lock(&self.state);
        state.was_asked = true;
        if let Some((latest, file)) = &state.latest
            && latest.as_os_str() == path.as_os_str()
            && access != Access::Write
        {
            return state.give(file.clone(), access);
        }
        if let Some(name) = standard::name_of(path) {
            match name.as_str() {
                standard::TARGET => state.given.clear(),
                standard::HOST_INTEGERS => _ = state.integers.get_or_insert(Integers::Host),
                standard::END_OF_SUPPLY => state.read_by_supply = state.given.clone(),
                _ => {}
            }
            let found = standard::lookup(&name);
            if matches!(found, Lookup::Memory { .. }) {
                state.standard.insert(name);
            }
            return found;
        }
        let absolute = self.roots.absolute(sys::path_bytes(path));
        if access == Access::Write && self.is_confined() {
            return Lookup::Missing;
        }
        let is_option_file = self.option_files.iter().any(|file| file == sys::path_from_bytes(&absolute));
        if access == Access::Write || is_option_file || self.roots.is_folder(&absolute) {
            return Lookup::Disk(path.to_owned());
        }
        // The source may include itself, and what lies on disk under its name plays no part.
        let program = &lock(&self.program).whole;
        if absolute == self.roots.absolute(program.name().as_bytes()) {
            let identity = (u64::MAX, 0);
            if access == Access::Status {
                return Lookup::Present { size: program.source().len(), identity };
            }
            let bytes = state.source.get_or_insert_with(|| program.source().into()).clone();
            return Lookup::Memory { bytes, identity };
        }
        // NVRTC also asks for the status of texts that it holds in memory. Those are no dependencies.
        let is_nvrtcs = matches!(file_name(&absolute), b"__nv_nvrtc_builtin_header.h" | b"__nv_name_map");
        let is_copy = self.copies.is_some_and(|copies| copies.holds(&absolute));
        if (is_nvrtcs || is_copy) && access == Access::Status
            || state.fault.is_some()
            || self.is_host_header(&absolute)
            || self.is_out_of_bounds(&absolute)
        {
            return Lookup::Missing;
        }
        let found = state.seen.get(&absolute).cloned().unwrap_or_else(|| {
            state.used_working_dir |= path.is_relative() && self.roots.locate(&absolute).is_empty();
            let found = self.read(state, &absolute);
            state.seen.insert(absolute, found.clone());
            found
        });
        let Some(file) = found else { return Lookup::Missing };
        state.latest = Some((path.to_owned(), file.clone()));
        state.give(file, access)
    }
}

impl State {
    fn give(&mut self, file: Arc<SourceFile>, access: Access) -> Lookup {
        let answer = Lookup::Memory { bytes: file.text.clone(), identity: file.state.identity };
        self.given.extend((access != Access::Status).then_some(file));
        answer
    }
}
