//! The files behind a compile: what the compiler is shown, and the proof that it is unchanged.
//!
//! NVRTC cannot list the headers that it reads, and no scanner can predict them: macros name includes and
//! `__has_include` asks about files that are never read. So the engine answers the preprocessor's requests
//! itself. A [`Snapshot`] reads each file once and gives the compiler those bytes. What was found and what
//! was not become the job's [`Dependencies`], stated relative to its [`IncludeRoots`].

mod adapt;
mod dependencies;
mod file;
mod implied;
mod roots;
mod snapshot;
pub(crate) mod standard;
pub(crate) mod supply;
mod toolkit_names;

pub(crate) use dependencies::{Dependencies, Freshness};
pub(crate) use file::{FileCache, FileState, read_with_state};
pub(crate) use implied::Implied;
pub(crate) use roots::{IncludeRoots, Root};
use rtc_core::{CudaProgram, NvrtcOptions, options::Flag};
pub(crate) use snapshot::{Integers, Snapshot};
pub(crate) use toolkit_names::ToolkitName;

/// All text of a job that the preprocessor can see, apart from headers on disk.
pub(crate) fn own_texts<'a>(
    program: &'a CudaProgram,
    options: &'a NvrtcOptions,
) -> impl Iterator<Item = &'a [u8]> {
    let values = options.flags().iter().filter(|flag| flag.include_dir().is_none()).filter_map(Flag::value);
    let words = program.name_expressions().iter().map(String::as_str).chain(values);
    [program.source()]
        .into_iter()
        .chain(program.headers().map(|(_, text)| text))
        .chain(words.map(str::as_bytes))
}

/// Each `-D` as the directive that it stands for.
pub(crate) fn as_directives(flags: &[Flag]) -> impl Iterator<Item = Vec<u8>> {
    let definitions = flags.iter().filter_map(Flag::definition);
    definitions.map(|text| format!("#define {}", text.replacen('=', " ", 1)).into_bytes())
}

/// A BLAKE3 hash.
pub(crate) type Digest = [u8; 32];

/// Hashes a value through its stored form, which is unambiguous and the same on every machine.
pub(crate) fn digest_of(value: &impl serde::Serialize) -> Digest {
    let mut hasher = blake3::Hasher::new();
    crate::encoding::write(value, &mut hasher).expect("plain data always serialises");
    hasher.finalize().into()
}
