//! Reading one header.

use std::{
    fs::File,
    io::{self, Read},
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
    /// Of the bytes on disk.
    pub(crate) digest: Digest,
    pub(crate) identity: (u64, u64),
    /// `None` if the file was changing, or changed so recently that its stamp proves nothing.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) uses_clock: bool,
}

/// A file's bytes, with its identity. It has a stamp only if any later change is sure to alter that.
pub(super) struct RawFile {
    pub(super) bytes: Vec<u8>,
    pub(super) identity: (u64, u64),
    pub(super) stamp: Option<Stamp>,
}

impl RawFile {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        Self::read_open(sys::open_regular(path)?)
    }

    fn read_open(file: File) -> io::Result<Self> {
        let too_large =
            || io::Error::other(format!("it is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20));
        let before = Stamp::of_open(&file)?.ok_or(io::ErrorKind::NotFound)?;
        let is_settled = before.is_settled();
        if before.size > MAX_SOURCE_SIZE as u64 {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(before.size as usize + 1);
        if (&file).take(MAX_SOURCE_SIZE as u64 + 1).read_to_end(&mut bytes)? > MAX_SOURCE_SIZE {
            return Err(too_large());
        }
        let stamp = Stamp::of_open(&file)?.filter(|after| is_settled && *after == before);
        Ok(Self { bytes, identity: before.identity, stamp })
    }

    pub(super) fn digest(&self) -> Digest {
        blake3::hash(&self.bytes).into()
    }
}

/// All that a dependency records of a file.
#[derive(Clone, Copy)]
pub(crate) struct FileState {
    pub(crate) digest: Digest,
    pub(crate) identity: (u64, u64),
    pub(crate) stamp: Option<Stamp>,
}

impl SourceFile {
    pub(super) fn state(&self) -> FileState {
        FileState { digest: self.digest, identity: self.identity, stamp: self.stamp }
    }
}

/// A file's bytes as they are, with their state.
pub(crate) fn read_with_state(path: &Path) -> io::Result<(Vec<u8>, FileState)> {
    let file = RawFile::read(path)?;
    let state = FileState { digest: file.digest(), identity: file.identity, stamp: file.stamp };
    Ok((file.bytes, state))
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
        if let Some(known) = self.known.get(path).filter(|known| is_toolkits && known.stamp == Some(stamp)) {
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
        let raw = RawFile::read_open(opened)?;
        let text = adapt(sys::path_bytes(path), rtc_core::decode_text(&raw.bytes), self.toolkit);
        let digest = raw.digest();
        let uses_clock = uses_clock(&text);
        let file = Arc::new(SourceFile {
            text: text.into(),
            digest,
            identity: raw.identity,
            stamp: raw.stamp,
            uses_clock,
        });
        if is_toolkits {
            self.known.insert(path.to_owned(), file.clone());
        }
        Ok(Some(file))
    }
}
