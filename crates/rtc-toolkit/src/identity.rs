//! What a binary file is. The libraries' own version calls omit the patch level.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use object::{
    Endianness, ReadCache,
    elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID},
    read::elf::{FileHeader, ProgramHeader},
};

use crate::Error;

/// The headers of a Windows binary hold the time of its link and a checksum of all its bytes.
const PE_HEADERS_SIZE: u64 = 4096;

/// Identifies the exact build of a file, wherever it lies: by its size and the linker's build ID, or by
/// a digest of all its bytes where it has none.
///
/// # Errors
/// [`Error::Io`] if the file cannot be read.
pub fn build_id(path: &Path) -> Result<String, Error> {
    let identify = || -> io::Result<String> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut start = Vec::new();
        (&file).take(PE_HEADERS_SIZE).read_to_end(&mut start)?;
        let data = ReadCache::new(file);
        let digest = match linker_build_id(&data).or(start.starts_with(b"MZ").then_some(&start)) {
            Some(id) => blake3::Hasher::new().update(id).update(&size.to_le_bytes()).finalize(),
            None => blake3::Hasher::new().update_reader(File::open(path)?)?.finalize(),
        };
        Ok(digest.to_hex()[..32].to_owned())
    };
    identify().map_err(Error::io(path))
}

fn linker_build_id(data: &ReadCache<File>) -> Option<&[u8]> {
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    segments
        .iter()
        .filter_map(|segment| segment.notes(endian, data).ok().flatten())
        .flat_map(|notes| notes.map_while(Result::ok))
        .find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)
        .map(|note| note.desc())
}
