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

/// The records by the path of an explicit file or of the folder for automatic ones.
static RECORDS: Mutex<BTreeMap<PathBuf, Arc<Record>>> = Mutex::new(BTreeMap::new());

/// What went into one explicit precompiled header, or into all the automatic ones of a folder.
struct Record {
    /// The source's folder and its in-memory headers, which NVRTC does not compare either.
    context: (PathBuf, Vec<(String, Vec<u8>)>),
    /// The first answer for each path.
    files: Mutex<HashMap<PathBuf, Lookup>>,
    /// Two compiles saw different content at one path.
    is_torn: AtomicBool,
    /// A compile ended without one request arriving here, so something else has taken NVRTC's imports.
    is_blind: AtomicBool,
    /// Where the automatic files go.
    folder: Option<TempDir>,
}

impl Record {
    fn new(program: &CudaProgram, folder: Option<TempDir>) -> Arc<Self> {
        Arc::new(Self {
            context: context(program),
            files: Mutex::default(),
            is_torn: false.into(),
            is_blind: false.into(),
            folder,
        })
    }

    /// The record at `path`, if all that it saw is unchanged.
    fn current(path: &Path, program: &CudaProgram, files: &dyn Files) -> Option<Arc<Self>> {
        let record = lock(&RECORDS).get(path).cloned()?;
        let is_current = !record.is_torn.load(Ordering::Relaxed)
            && !record.is_blind.load(Ordering::Relaxed)
            && record.context == context(program)
            && lock(&record.files).iter().all(|(path, seen)| files.lookup(path, Access::Read) == *seen);
        is_current.then_some(record)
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
    /// Taken when an explicit file is written, because later headers are not in it.
    recording: Mutex<Option<Arc<Record>>>,
    record: Option<Arc<Record>>,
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
        let current = |path: &Path| Record::current(path, program, files.unwrap_or(&sys::Disk));
        let (role, options, record) = if let Some(file) = explicit("--create-pch") {
            lock(&RECORDS).remove(&file);
            (Role::Create(file), without("--use-pch"), Some(Record::new(program, None)))
        } else if let Some(file) = explicit("--use-pch") {
            match current(&file) {
                Some(_) => (Role::Use, options.clone(), None),
                None => (Role::LeftOut, without("--use-pch").retain(|flag| flag.name() != "--pch"), None),
            }
        } else if options.get("--pch").is_some() {
            let parent = path("--pch-dir").map_or_else(std::env::temp_dir, Path::to_owned);
            let record = current(&parent).map_or_else(|| new_folder(&parent, program), Ok)?;
            let options =
                options.clone().automatic_pch(record.folder.as_ref().map_or(&*parent, TempDir::path));
            (Role::Automatic, options, Some(record))
        } else {
            return Ok(None);
        };
        let (source, recording) = (Path::new(program.name()), Mutex::new(record.clone()));
        Ok(Some(Self { role, options, source, files, recording, record, was_asked: false.into() }))
    }

    pub(super) fn options(&self) -> &NvrtcOptions {
        &self.options
    }

    pub(super) fn finish(self, result: Result<CudaOutput>) -> Result<CudaOutput> {
        if let Some(record) = self.record.as_ref().filter(|_| !self.was_asked.load(Ordering::Relaxed)) {
            record.is_blind.store(true, Ordering::Relaxed);
        }
        let mut output = result?;
        match (self.role, self.record) {
            (Role::LeftOut, _) => output.pch = PchOutcome::Stale,
            (Role::Create(file), Some(record)) if output.pch == PchOutcome::Created => {
                lock(&RECORDS).insert(file, record);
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

fn new_folder(parent: &Path, program: &CudaProgram) -> Result<Arc<Record>> {
    extern "C" fn remove_folders() {
        lock(&RECORDS).clear();
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| sys::at_exit(remove_folders));
    let folder = TempDir::with_prefix_in("rtc-pch-", parent).map_err(|error| {
        Error::System(format!(
            "cannot make a folder for precompiled headers in {}: {error}",
            parent.display()
        ))
    })?;
    let record = Record::new(program, Some(folder));
    lock(&RECORDS).insert(parent.to_owned(), record.clone());
    Ok(record)
}

impl Files for PchWatch<'_> {
    fn lookup(&self, path: &Path, access: Access) -> Lookup {
        self.was_asked.store(true, Ordering::Relaxed);
        if access == Access::Write && matches!(self.role, Role::Create(_)) && self.is_pch(path) {
            lock(&self.recording).take();
        }
        if access == Access::Write || self.is_pch(path) || path == self.source && access == Access::Status {
            return self
                .files
                .map_or_else(|| Lookup::Disk(path.to_owned()), |files| files.lookup(path, access));
        }
        let found = self.files.unwrap_or(&sys::Disk).lookup(path, access);
        if let Some(record) = &*lock(&self.recording)
            && *lock(&record.files).entry(path.to_owned()).or_insert_with(|| found.clone()) != found
        {
            record.is_torn.store(true, Ordering::Relaxed);
        }
        found
    }
}
