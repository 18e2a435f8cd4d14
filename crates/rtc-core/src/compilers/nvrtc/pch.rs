//! Keeps precompiled headers from going stale. NVRTC uses one even after its headers were edited.
//!
//! While a compile may create one, every file that the preprocessor asks for is recorded with its content.
//! Before a compile may use one, each of those files is asked for again.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicBool, Ordering},
    },
};

use tempfile::TempDir;

use crate::{
    CudaProgram, Error, NvrtcOptions, Result,
    compilation_output::{CudaOutput, PchOutcome},
    hooks::{Access, Files, Lookup},
    lock,
    options::Flag,
    sys,
};

/// The inputs of each precompiled header, by the path of an explicit file or of the folder for automatic ones.
static KNOWN: Mutex<BTreeMap<PathBuf, Arc<PchInputs>>> = Mutex::new(BTreeMap::new());

/// What went into one explicit precompiled header, or into all the automatic ones of a folder.
struct PchInputs {
    /// The source's folder and its in-memory headers, which NVRTC does not compare either.
    context: (PathBuf, Vec<(String, Vec<u8>)>),
    /// The first answer for each path.
    files: Mutex<HashMap<PathBuf, Lookup>>,
    /// Two compiles saw different content at one path.
    is_torn: AtomicBool,
    /// A compile ended without asking here for one file. Something else has then redirected NVRTC's imports, and
    /// `files` proves nothing.
    is_blind: AtomicBool,
    /// Where the automatic files go.
    folder: Option<TempDir>,
}

impl PchInputs {
    fn new(program: &CudaProgram, folder: Option<TempDir>) -> Arc<Self> {
        Arc::new(Self {
            context: context(program),
            files: Mutex::default(),
            is_torn: false.into(),
            is_blind: false.into(),
            folder,
        })
    }

    /// The inputs for `path`, if they are all unchanged.
    fn current(path: &Path, program: &CudaProgram, files: &dyn Files) -> Option<Arc<Self>> {
        let inputs = lock(&KNOWN).get(path).cloned()?;
        let is_current = !inputs.is_torn.load(Ordering::Relaxed)
            && !inputs.is_blind.load(Ordering::Relaxed)
            && inputs.context == context(program)
            && lock(&inputs.files).iter().all(|(path, seen)| files.lookup(path, Access::Read) == *seen);
        is_current.then_some(inputs)
    }
}

fn context(program: &CudaProgram) -> (PathBuf, Vec<(String, Vec<u8>)>) {
    let folder = Path::new(program.name()).parent().unwrap_or(Path::new("")).to_owned();
    (folder, program.headers().map(|(name, text)| (name.to_owned(), text.to_vec())).collect())
}

enum Role {
    Automatic,
    Create(PathBuf),
    Use,
    LeftOut,
}

/// The files and options of one compile that involves a precompiled header.
pub(super) struct PchWatch<'a> {
    role: Role,
    options: NvrtcOptions,
    source: &'a Path,
    /// The caller's files, which also decide where the precompiled header itself lies.
    files: Option<&'a dyn Files>,
    /// Where the files that are read get noted. It is cleared when an explicit precompiled header is written,
    /// because the headers after that point are not in it.
    collecting: Mutex<Option<Arc<PchInputs>>>,
    inputs: Option<Arc<PchInputs>>,
    was_asked: AtomicBool,
}

impl<'a> PchWatch<'a> {
    /// `None` where the options ask for no precompiled header.
    pub(super) fn begin(
        program: &'a CudaProgram,
        options: &NvrtcOptions,
        files: Option<&'a dyn Files>,
    ) -> Result<Option<Self>> {
        let path = |name| options.get(name).and_then(Flag::value).map(Path::new);
        let explicit = |name| path(name).map(|file| path("--pch-dir").unwrap_or(Path::new("")).join(file));
        let without = |name| options.clone().retain(|flag| flag.name() != name);
        let current = |path: &Path| PchInputs::current(path, program, files.unwrap_or(&sys::Disk));
        let (role, options, inputs) = if let Some(file) = explicit("--create-pch") {
            lock(&KNOWN).remove(&file);
            (Role::Create(file), without("--use-pch"), Some(PchInputs::new(program, None)))
        } else if let Some(file) = explicit("--use-pch") {
            match current(&file) {
                Some(_) => (Role::Use, options.clone(), None),
                None => (Role::LeftOut, without("--use-pch").retain(|flag| flag.name() != "--pch"), None),
            }
        } else if options.get("--pch").is_some() {
            let parent = path("--pch-dir").map_or_else(std::env::temp_dir, Path::to_owned);
            let inputs = current(&parent).map_or_else(|| new_folder(&parent, program), Ok)?;
            let options =
                options.clone().automatic_pch(inputs.folder.as_ref().map_or(&*parent, TempDir::path));
            (Role::Automatic, options, Some(inputs))
        } else {
            return Ok(None);
        };
        let source = Path::new(program.name());
        let collecting = Mutex::new(inputs.clone());
        Ok(Some(Self { role, options, source, files, collecting, inputs, was_asked: false.into() }))
    }

    pub(super) fn options(&self) -> &NvrtcOptions {
        &self.options
    }

    pub(super) fn finish(self, result: Result<CudaOutput>) -> Result<CudaOutput> {
        if let Some(inputs) = self.inputs.as_ref().filter(|_| !self.was_asked.load(Ordering::Relaxed)) {
            inputs.is_blind.store(true, Ordering::Relaxed);
        }
        let mut output = result?;
        match (self.role, self.inputs) {
            (Role::LeftOut, _) => output.pch = PchOutcome::Stale,
            (Role::Create(file), Some(inputs)) if output.pch == PchOutcome::Created => {
                lock(&KNOWN).insert(file, inputs);
            }
            _ => {}
        }
        Ok(output)
    }

    fn is_pch(&self, path: &Path) -> bool {
        let named = |name| self.options.get(name).and_then(Flag::value);
        ["--create-pch", "--use-pch"].into_iter().filter_map(named).any(|file| path.ends_with(file))
            || matches!(self.role, Role::Automatic)
                && named("--pch-dir").is_some_and(|dir| path.starts_with(dir))
    }
}

fn new_folder(parent: &Path, program: &CudaProgram) -> Result<Arc<PchInputs>> {
    extern "C" fn remove_folders() {
        lock(&KNOWN).clear();
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| sys::at_exit(remove_folders));
    let folder = TempDir::with_prefix_in("rtc-pch-", parent).map_err(|error| {
        Error::System(format!(
            "cannot make a folder for precompiled headers in {}: {error}",
            parent.display()
        ))
    })?;
    let inputs = PchInputs::new(program, Some(folder));
    lock(&KNOWN).insert(parent.to_owned(), inputs.clone());
    Ok(inputs)
}

impl Files for PchWatch<'_> {
    fn lookup(&self, path: &Path, access: Access) -> Lookup {
        self.was_asked.store(true, Ordering::Relaxed);
        if access == Access::Write && matches!(self.role, Role::Create(_)) && self.is_pch(path) {
            lock(&self.collecting).take();
        }
        if access == Access::Write || self.is_pch(path) || path == self.source && access == Access::Status {
            return self
                .files
                .map_or_else(|| Lookup::Disk(path.to_owned()), |files| files.lookup(path, access));
        }
        let found = self.files.unwrap_or(&sys::Disk).lookup(path, access);
        if let Some(inputs) = &*lock(&self.collecting)
            && *lock(&inputs.files).entry(path.to_owned()).or_insert_with(|| found.clone()) != found
        {
            inputs.is_torn.store(true, Ordering::Relaxed);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Arch;

    #[test]
    fn a_precompiled_header_whose_files_went_unseen_is_not_used_again() {
        let parent = tempfile::tempdir().unwrap();
        let program = CudaProgram::new("k.cu", "");
        let options = NvrtcOptions::new(Arch::sm(90)).automatic_pch(parent.path());
        let folder_of_compile = |sees_files: bool| {
            let watch = PchWatch::begin(&program, &options, None).unwrap().unwrap();
            if sees_files {
                watch.lookup(&parent.path().join("absent.h"), Access::Read);
            }
            let folder = watch.options().get("--pch-dir").cloned();
            assert!(watch.finish(Err(Error::Cancelled)).is_err());
            folder
        };
        let first = folder_of_compile(true);
        assert_eq!(folder_of_compile(false), first);
        assert_ne!(folder_of_compile(true), first);
    }
}
