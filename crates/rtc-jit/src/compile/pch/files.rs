use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use rtc_core::hooks::{Access, Files, Lookup};

use crate::{os::MemoryFile, sources::Snapshot};

/// The job's files, and a precompiled header that lies in memory.
pub(super) struct WithPch<'a> {
    snapshot: &'a Snapshot<'a>,
    pub(super) name: PathBuf,
    file: &'a MemoryFile,
    /// The headers that had been read when NVRTC began to write it.
    pub(super) contained: OnceLock<Vec<Arc<[u8]>>>,
}

impl<'a> WithPch<'a> {
    pub(super) fn new(snapshot: &'a Snapshot<'a>, file: &'a MemoryFile) -> Self {
        // NVRTC deletes a file before it writes it, which a descriptor's own path does not allow.
        let name = Path::new("/__rtc__/pch").join(file.path().file_name().unwrap_or_default());
        Self { snapshot, name, file, contained: OnceLock::new() }
    }
}

impl Files for WithPch<'_> {
    fn lookup(&self, path: &Path, access: Access) -> Lookup {
        if path != self.name {
            return self.snapshot.lookup(path, access);
        }
        if access == Access::Write {
            self.contained.get_or_init(|| self.snapshot.texts());
        }
        if self.contained.get().is_some() || self.file.size() > 0 {
            Lookup::Disk(self.file.path())
        } else {
            Lookup::Missing
        }
    }
}
