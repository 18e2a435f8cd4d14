//! The stored form of one result: a magic number, a version, the key, a checksum and the postcard-encoded entry.

use std::sync::Arc;

use rtc_core::compilation_output::Contents;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::frontend::headers::Dependencies;

const MAGIC: &[u8; 8] = b"RTCENTRY";
const VERSION: u32 = 1;

/// A result and what it was made from. In its log, numbers stand for the job's folders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) dependencies: Arc<Dependencies>,
    pub(crate) contents: Arc<Contents>,
}

impl Entry {
    pub(super) fn encode(&self, key: &Key) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("plain data always serialises");
        [&MAGIC[..], &VERSION.to_le_bytes(), &key.0, blake3::keyed_hash(&key.0, &body).as_bytes(), &body]
            .concat()
    }

    /// The entry and the key that it was stored under.
    pub(super) fn decode(bytes: &[u8]) -> Result<(Key, Self), &'static str> {
        const CUT_SHORT: &str = "it is cut short";
        let (version, rest) = bytes
            .strip_prefix(MAGIC)
            .ok_or("it is not a cache entry")?
            .split_first_chunk()
            .ok_or(CUT_SHORT)?;
        if u32::from_le_bytes(*version) != VERSION {
            return Err("it is of an unknown version");
        }
        let (key, rest) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
        let (checksum, body) = rest.split_first_chunk::<32>().ok_or(CUT_SHORT)?;
        if blake3::keyed_hash(key, body) != *checksum {
            return Err("its checksum is wrong");
        }
        Ok((Key(*key), postcard::from_bytes(body).map_err(|_| "its content is malformed")?))
    }

    pub(super) fn decode_for(key: &Key, bytes: &[u8]) -> Result<Self, &'static str> {
        let (stored, entry) = Self::decode(bytes)?;
        if stored == *key { Ok(entry) } else { Err("it belongs to another key") }
    }

    /// The same entry for another machine.
    pub(super) fn portable(&self) -> Self {
        Self { dependencies: Arc::new(self.dependencies.portable()), contents: self.contents.clone() }
    }

    /// Roughly the bytes that it holds in memory.
    pub(super) fn size(&self) -> usize {
        let artifacts: usize = self.contents.artifacts.iter().map(|artifact| artifact.as_bytes().len()).sum();
        artifacts + self.contents.log.len() + self.dependencies.size() + 512
    }
}
