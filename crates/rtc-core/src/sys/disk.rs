//! The real file system as a file hook.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use super::system;
use crate::hooks::{Access, Files, Lookup};

/// The real file system, with regular files read into memory.
pub(crate) struct Disk;

impl Files for Disk {
    fn lookup(&self, path: &Path, _: Access) -> Lookup {
        read(path).unwrap_or(Lookup::Missing)
    }
}

fn read(path: &Path) -> io::Result<Lookup> {
    if !fs::metadata(path)?.is_file() {
        return Ok(Lookup::Disk(path.to_owned()));
    }
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Lookup::Memory { bytes: bytes.into(), identity: system::identity(&file)? })
}
