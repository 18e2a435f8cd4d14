//! Reading an input whole.

use std::{fs::File, io::Read, path::Path};

use crate::{Error, Result};

/// The largest file that is read. It keeps a device or an endless pipe from filling memory.
const MAX_FILE_SIZE: u64 = 2 << 30;
const TOO_LARGE: &str = "it is larger than the limit of 2 GiB";

/// A file's path as a program name, and its bytes. A file of more than 2 GiB is refused.
pub fn read_file(path: &Path) -> Result<(String, Vec<u8>)> {
    let name =
        path.to_str().ok_or_else(|| Error::invalid(&path.to_string_lossy(), "the path is not UTF-8"))?;
    let file = File::open(path).map_err(|error| Error::invalid(name, error))?;
    if file.metadata().is_ok_and(|file| file.len() > MAX_FILE_SIZE) {
        return Err(Error::invalid(name, TOO_LARGE));
    }
    Ok((crate::with_slashes(name.to_owned()), read_stream(name, file)?))
}

/// All of a stream, which messages call `name`. More than 2 GiB is refused.
pub fn read_stream(name: &str, stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = stream
        .take(MAX_FILE_SIZE + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::invalid(name, error))?;
    if size as u64 > MAX_FILE_SIZE { Err(Error::invalid(name, TOO_LARGE)) } else { Ok(bytes) }
}
