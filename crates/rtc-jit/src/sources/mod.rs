//! The files behind a compile: what the compiler is shown, and the proof that it is unchanged.
//!
//! NVRTC cannot list the headers that it reads, and no scanner can predict them: macros name includes and
//! `__has_include` asks about files that are never read. So the engine answers the preprocessor's requests
//! itself. A [`Snapshot`] reads each file once and gives the compiler those bytes. What was found and what
//! was not become the job's [`Dependencies`], stated relative to its [`Places`].

mod adapt;
mod dependencies;
mod file;
mod places;
mod snapshot;
pub(crate) mod stand_ins;

pub(crate) use dependencies::{Dependencies, Verdict};
pub(crate) use file::{FileCache, mentions_word, uses_clock};
pub(crate) use places::{Places, Root};
pub(crate) use snapshot::Snapshot;

/// A BLAKE3 hash.
pub(crate) type Digest = [u8; 32];

/// Hashes a value through its stored form, which is unambiguous and the same on every machine.
pub(crate) fn digest_of(value: &impl serde::Serialize) -> Digest {
    postcard::to_io(value, blake3::Hasher::new()).expect("plain data always serialises").finalize().into()
}
