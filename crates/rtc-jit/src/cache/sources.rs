//! Copies of the sources and headers that were given in memory, for profilers and debuggers to read.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::DiskCache;

impl DiskCache {
    /// The folder of the copies, which has one folder for each text's digest.
    pub(crate) fn sources_dir(&self) -> PathBuf {
        self.dir().join("sources")
    }

    /// Makes sure that a file under [`sources_dir`](Self::sources_dir) holds `text`, and marks it as used.
    pub(crate) fn keep_source(&self, path: &Path, text: &[u8]) -> io::Result<()> {
        if fs::read(path).is_ok_and(|present| present == text) {
            let _ =
                File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(());
        }
        self.write_whole(path, text.len() as u64, |mut file| file.write_all(text))
    }
}
