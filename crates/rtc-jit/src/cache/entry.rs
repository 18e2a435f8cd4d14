//! The stored form of one result: a magic number, a version, the key, a checksum and the postcard-encoded entry.

use std::{
    io::{self, BufWriter, Write},
    sync::Arc,
};

use rtc_core::{Failure, compilation_output::Contents};
use serde::{Deserialize, Serialize};

use super::Key;
use crate::{encoding, frontend::headers::Dependencies};

const MAGIC: &[u8; 8] = b"RTCENTRY";
/// The version of an entry that holds a result, and of one in whose body a rejection follows empty contents.
const RESULT: u32 = 1;
const REJECTION: u32 = 2;
const BUFFER_SIZE: usize = 64 << 10;

/// A result and what it was made from. In its log, numbers stand for the job's folders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) dependencies: Arc<Dependencies>,
    pub(crate) contents: Arc<Contents>,
    #[serde(skip)]
    pub(crate) rejection: Option<Arc<Failure>>,
}

/// An entry that is ready to be written. Its body is not held as bytes, which would copy a large one.
pub(super) struct Encoded<'a> {
    entry: &'a Entry,
    header: Vec<u8>,
    /// In bytes, with the header.
    pub(super) size: u64,
}

impl Encoded<'_> {
    pub(super) fn write_to(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(BUFFER_SIZE, writer);
        writer.write_all(&self.header)?;
        self.entry.write_body(writer)
    }
}

impl Entry {
    pub(super) fn encode(&self, key: &Key) -> Encoded<'_> {
        let version = if self.rejection.is_some() { REJECTION } else { RESULT };
        let mut checksum = blake3::Hasher::new_keyed(&key.0);
        self.write_body(BufWriter::with_capacity(BUFFER_SIZE, &mut checksum))
            .expect("plain data always serialises");
        let header = [&MAGIC[..], &version.to_le_bytes(), &key.0, checksum.finalize().as_bytes()].concat();
        Encoded { entry: self, size: header.len() as u64 + checksum.count(), header }
    }

    fn write_body(&self, mut writer: BufWriter<impl Write>) -> io::Result<()> {
        match &self.rejection {
            None => encoding::write(self, &mut writer)?,
            Some(failure) => encoding::write(&(self, failure), &mut writer)?,
        }
        writer.into_inner().map(drop).map_err(io::Error::from)
    }

    /// The entry and the key that it was stored under.
    pub(super) fn decode(bytes: &[u8]) -> Result<(Key, Self), &'static str> {
        const CUT_SHORT: &str = "it is cut short";
        let (version, rest) = bytes
            .strip_prefix(MAGIC)
            .ok_or("it is not a cache entry")?
            .split_first_chunk()
            .ok_or(CUT_SHORT)?;
        let version = u32::from_le_bytes(*version);
        if ![RESULT, REJECTION].contains(&version) {
            return Err("it is of an unknown version");
        }
        let (key, rest) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
        let (checksum, body) = rest.split_first_chunk::<32>().ok_or(CUT_SHORT)?;
        if blake3::keyed_hash(key, body) != *checksum {
            return Err("its checksum is wrong");
        }
        const MALFORMED: &str = "its content is malformed";
        let (mut entry, rest): (Self, _) = postcard::take_from_bytes(body).map_err(|_| MALFORMED)?;
        // The checksum does not cover the version.
        match (version, rest) {
            (RESULT, []) => {}
            (REJECTION, rest) => {
                entry.rejection = Some(postcard::from_bytes_exact(rest).map_err(|_| MALFORMED)?)
            }
            _ => return Err(MALFORMED),
        }
        Ok((Key(*key), entry))
    }

    pub(super) fn decode_for(key: &Key, bytes: &[u8]) -> Result<Self, &'static str> {
        let (stored, entry) = Self::decode(bytes)?;
        if stored == *key { Ok(entry) } else { Err("it belongs to another key") }
    }

    /// The same entry for another machine.
    pub(super) fn portable(&self) -> Self {
        Self { dependencies: Arc::new(self.dependencies.portable()), ..self.clone() }
    }

    /// Roughly the bytes that it holds in memory.
    pub(super) fn size(&self) -> usize {
        let artifacts: usize = self.contents.artifacts.iter().map(|artifact| artifact.as_bytes().len()).sum();
        let rejection = self.rejection.as_ref().map_or(0, |failure| failure.log.len());
        artifacts + rejection + self.contents.log.len() + self.dependencies.size() + 512
    }
}
