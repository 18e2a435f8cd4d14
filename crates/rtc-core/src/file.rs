//! Reading an input whole.

use std::{fs::File, io::Read, path::Path};

use crate::{Error, Result};

/// The largest file that is read. It keeps a device or an endless pipe from filling memory.
const MAX_FILE_SIZE: u64 = 2 << 30;
const TOO_LARGE: &str = "it is larger than the limit of 2 GiB";

/// A file's path as a program name, and its bytes.
///
/// # Errors
/// [`Error::Read`], or [`Error::InvalidInput`] for a path that is not UTF-8 or a file of more than 2 GiB.
pub fn read_file(path: &Path) -> Result<(String, Vec<u8>)> {
    let name =
        path.to_str().ok_or_else(|| Error::invalid(&path.to_string_lossy(), "the path is not UTF-8"))?;
    let file = File::open(path).map_err(Error::reading(name))?;
    let size = file.metadata().map_or(0, |file| file.len());
    if size > MAX_FILE_SIZE {
        return Err(Error::invalid(name, TOO_LARGE));
    }
    Ok((crate::with_slashes(name.to_owned()), read_into(Vec::with_capacity(size as usize), name, file)?))
}

/// All of a stream, which messages call `name`.
///
/// # Errors
/// [`Error::Read`], or [`Error::InvalidInput`] for more than 2 GiB.
pub fn read_stream(name: &str, stream: impl Read) -> Result<Vec<u8>> {
    read_into(Vec::new(), name, stream)
}

fn read_into(mut bytes: Vec<u8>, name: &str, stream: impl Read) -> Result<Vec<u8>> {
    let size = stream.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes).map_err(Error::reading(name))?;
    if size as u64 > MAX_FILE_SIZE { Err(Error::invalid(name, TOO_LARGE)) } else { Ok(bytes) }
}
