//! Reading one header.

use std::{
    fs::File,
    io::{self, Read, Seek, Take},
    path::{Path, PathBuf},
    sync::Arc,
};

use rtc_core::Version;

use super::{Digest, adapt::adapt};
use crate::{
    bounded::BoundedMap,
    frontend::{Confinement, MAX_SOURCE_SIZE, text::uses_clock},
    sys::{self, Stamp},
};

/// A header as it was at one moment.
pub(crate) struct SourceFile {
    /// Decoded, for the compiler.
    pub(crate) text: Arc<[u8]>,
    pub(crate) state: FileState,
    pub(crate) uses_clock: bool,
}

/// All that a dependency records of a file.
#[derive(Clone, Copy)]
pub(crate) struct FileState {
    /// Of the bytes on disk.
    pub(crate) digest: Digest,
    /// Device and inode.
    pub(crate) identity: (u64, u64),
    /// `None` if the file was changing, or changed so recently that a further change need not alter its stamp.
    pub(crate) stamp: Option<Stamp>,
}

impl FileState {
    /// Hashes a file without keeping its bytes, of which a compiler's program has a hundred megabytes.
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let hash = |file: Take<&File>, _| Ok(((), blake3::Hasher::new().update_reader(file)?.finalize()));
        read_open(&sys::open_regular(path)?, hash).map(|((), state)| state)
    }
}

/// A file's bytes as they are, with their state.
pub(crate) fn read_with_state(path: &Path) -> io::Result<(Vec<u8>, FileState)> {
    read_open(&sys::open_regular(path)?, read_and_hash)
}

fn read_and_hash(mut file: Take<&File>, size: u64) -> io::Result<(Vec<u8>, blake3::Hash)> {
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.read_to_end(&mut bytes)?;
    let hash = blake3::hash(&bytes);
    Ok((bytes, hash))
}

/// Lets `read` read and hash a file of the size that it is given, and watches the file's stamp meanwhile.
fn read_open<T>(
    mut file: &File,
    read: impl FnOnce(Take<&File>, u64) -> io::Result<(T, blake3::Hash)>,
) -> io::Result<(T, FileState)> {
    const LIMIT: u64 = MAX_SOURCE_SIZE as u64;
    let too_large = || io::Error::other(format!("it is larger than the limit of {} MiB", LIMIT >> 20));
    let before = Stamp::of_open(file)?.ok_or(io::ErrorKind::NotFound)?;
    let is_settled = before.is_settled();
    if before.size > LIMIT {
        return Err(too_large());
    }
    let (content, hash) = read(file.take(LIMIT + 1), before.size)?;
    let stamp = Stamp::of_open(file)?.filter(|after| is_settled && *after == before);
    // It may have grown meanwhile, or be one of the kernel's files, which state no size.
    if stamp.is_none() && file.stream_position()? > LIMIT {
        return Err(too_large());
    }
    Ok((content, FileState { digest: hash.into(), identity: before.identity, stamp }))
}

/// The toolkit's headers that earlier compiles read, so that each is decoded and hashed once.
pub(crate) struct FileCache {
    known: BoundedMap<PathBuf, Arc<SourceFile>>,
    toolkit: Version,
}

impl FileCache {
    const CAPACITY: u64 = 128 << 20;

    pub(crate) fn new(toolkit: Version) -> Self {
        Self { known: BoundedMap::new(Self::CAPACITY, |file| file.text.len()), toolkit }
    }

    /// The file as it is now, or `None` where there is no regular file.
    pub(super) fn read(
        &self,
        path: &Path,
        is_toolkits: bool,
        confinement: Option<&Confinement>,
    ) -> io::Result<Option<Arc<SourceFile>>> {
        if confinement.is_some_and(|folders| !path.canonicalize().is_ok_and(|real| folders.holds(&real))) {
            return Ok(None);
        }
        let Some(stamp) = Stamp::of(path)? else { return Ok(None) };
        if let Some(known) =
            self.known.get(path).filter(|known| is_toolkits && known.state.stamp == Some(stamp))
        {
            return Ok(Some(known));
        }
        let opened = match sys::open_regular(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        // A link can have been changed since the path was checked.
        if confinement.is_some_and(|folders| !sys::real_path(&opened).is_ok_and(|real| folders.holds(&real)))
        {
            return Ok(None);
        }
        let (bytes, state) = read_open(&opened, read_and_hash)?;
        let text = adapt(sys::path_bytes(path), rtc_core::decode_text(&bytes), self.toolkit);
        let file = Arc::new(SourceFile { uses_clock: uses_clock(&text), text: text.into(), state });
        if is_toolkits {
            self.known.insert(path.to_owned(), file.clone());
        }
        Ok(Some(file))
    }
}
