//! Reading an input whole.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::{Error, Result, text};

/// The largest file that is read. It keeps a device or an endless pipe from filling memory.
const MAX_FILE_SIZE: u64 = 2 << 30;
const TOO_LARGE: &str = "it is larger than the limit of 2 GiB";

/// A file's path as a program name, and its bytes.
///
/// # Errors
/// [`Error::Read`], or [`Error::InvalidInput`] for a path that is not UTF-8 or a file of more than 2 GiB.
pub fn read_file(path: &Path) -> Result<(String, Vec<u8>)> {
    read_file_with(path, read_bytes)
}

/// The same for a file of text, which is decoded.
pub(crate) fn read_text_file(path: &Path) -> Result<(String, Vec<u8>)> {
    read_file_with(path, |file, size| text::read_text(file, size))
}

/// Reads a stream to its end, given its likely size.
type Reading = fn(&mut dyn Read, usize) -> io::Result<Vec<u8>>;

fn read_file_with(path: &Path, read: Reading) -> Result<(String, Vec<u8>)> {
    let name =
        path.to_str().ok_or_else(|| Error::invalid(&path.to_string_lossy(), "the path is not UTF-8"))?;
    let file = File::open(path).map_err(Error::reading(name))?;
    let size = file.metadata().map_or(0, |file| file.len());
    if size > MAX_FILE_SIZE {
        return Err(Error::invalid(name, TOO_LARGE));
    }
    Ok((crate::with_slashes(name.to_owned()), read_bounded(name, file, size as usize, read)?))
}

/// All of a stream, which messages call `name`.
///
/// # Errors
/// [`Error::Read`], or [`Error::InvalidInput`] for more than 2 GiB.
pub fn read_stream(name: &str, stream: impl Read) -> Result<Vec<u8>> {
    read_bounded(name, stream, 0, read_bytes)
}

fn read_bounded(name: &str, stream: impl Read, size: usize, read: Reading) -> Result<Vec<u8>> {
    let mut bounded = stream.take(MAX_FILE_SIZE + 1);
    let content = read(&mut bounded, size).map_err(Error::reading(name))?;
    if bounded.limit() == 0 { Err(Error::invalid(name, TOO_LARGE)) } else { Ok(content) }
}

fn read_bytes(stream: &mut dyn Read, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size + 1);
    stream.read_to_end(&mut bytes).map(|_| bytes)
}
