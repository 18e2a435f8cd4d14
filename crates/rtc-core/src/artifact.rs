//! One piece of compiled code, with its kind and its target.

use std::{fmt, ops::Range, path::Path};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Arch, Error, Result, Version, inspect, text};

/// The formats that the compilers write and the linker reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ArtifactKind {
    /// Machine code for one architecture.
    Cubin,
    /// PTX assembly text.
    Ptx,
    /// Input for link-time optimisation.
    LtoIr,
    /// Input for OptiX.
    OptixIr,
    /// Tile kernels.
    TileIr,
    /// Several cubins, PTX or LTO IR in one container.
    Fatbin,
    /// A static library of host objects that hold device code, such as cudadevrt.
    Archive,
    /// A host object that holds device code.
    Object,
}

impl fmt::Display for ArtifactKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
            Self::LtoIr => "LTO IR",
            Self::OptixIr => "OptiX IR",
            Self::TileIr => "tile IR",
            Self::Fatbin => "fatbin",
            Self::Archive => "archive",
            Self::Object => "object",
        })
    }
}

/// Compiled code in one format. It is never empty, its structure has been checked, and clones share its bytes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Artifact {
    pub(crate) kind: ArtifactKind,
    pub(crate) name: String,
    pub(crate) arch: Option<Arch>,
    pub(crate) producer: Option<Version>,
    pub(crate) bytes: Bytes,
}

/// An artifact as it is stored, which anyone may have written.
#[derive(Deserialize)]
#[serde(rename = "Artifact")]
struct Unchecked {
    kind: ArtifactKind,
    name: String,
    arch: Option<Arch>,
    producer: Option<Version>,
    bytes: Bytes,
}

impl TryFrom<Unchecked> for Artifact {
    type Error = Error;

    fn try_from(Unchecked { kind, name, arch, producer, bytes }: Unchecked) -> Result<Self> {
        inspect::check_structure(kind, &bytes).map_err(|reason| Error::invalid(&name, reason))?;
        Ok(Self { kind, name, arch, producer, bytes })
    }
}

impl Artifact {
    /// Recognises and checks a cubin, PTX, LTO IR, a fatbin, an archive or an object.
    /// `name` is for messages.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the bytes are of none of these formats, or are damaged.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        inspect::recognise(name.into(), bytes.into())
    }

    /// Reads a file as [`from_bytes`](Self::from_bytes) does.
    ///
    /// # Errors
    /// [`Error::Read`], and those of [`from_bytes`](Self::from_bytes).
    #[cfg(feature = "files")]
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let (name, bytes) = crate::read_file(path.as_ref())?;
        Self::from_bytes(name, bytes)
    }

    /// What a compiler just wrote, or `None` where it wrote nothing.
    pub(crate) fn produced(kind: ArtifactKind, origin: &Origin, mut bytes: Vec<u8>) -> Option<Self> {
        if kind == ArtifactKind::Ptx {
            text::trim_terminator(&mut bytes);
        }
        let arch = origin
            .arch
            .map(|arch| if kind == ArtifactKind::Cubin { arch.to_real() } else { arch.to_virtual() });
        let name = origin.name.to_owned();
        let producer = Some(origin.producer);
        (!bytes.is_empty()).then_some(Self { kind, name, arch, producer, bytes: bytes.into() })
    }

    /// Its format.
    pub fn kind(&self) -> ArtifactKind {
        self.kind
    }

    /// The name of the program or file that it came from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its target: real for a cubin, virtual for PTX and IR, `None` for a container.
    pub fn arch(&self) -> Option<Arch> {
        self.arch
    }

    /// The CUDA release that produced it, where that is known.
    pub fn producer(&self) -> Option<Version> {
        self.producer
    }

    /// Its bytes. PTX has no terminating NUL.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its text, if it is PTX.
    pub fn as_text(&self) -> Option<&str> {
        (self.kind == ArtifactKind::Ptx).then(|| str::from_utf8(&self.bytes).ok())?
    }

    /// Its bytes, owned.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes.into()
    }

    /// Copies it to the start of `buffer` and returns its size.
    ///
    /// # Errors
    /// [`Error::BufferTooSmall`].
    pub fn copy_to(&self, buffer: &mut [u8]) -> Result<usize> {
        let needed = self.bytes.len();
        let given = buffer.len();
        buffer.get_mut(..needed).ok_or(Error::BufferTooSmall { needed, given })?.copy_from_slice(&self.bytes);
        Ok(needed)
    }

    /// The same artifact with other bytes of its kind.
    #[doc(hidden)]
    pub fn with_bytes(&self, bytes: Vec<u8>) -> Result<Self> {
        let Self { kind, name, arch, producer, .. } = self.clone();
        Unchecked { kind, name, arch, producer, bytes: bytes.into() }.try_into()
    }

    /// Replaces text in the note in which a cubin records the assembler's options, for reproducible bytes.
    /// Nothing happens to any other artifact, or if the two texts differ in length.
    #[doc(hidden)]
    pub fn replace_in_tool_note(&mut self, from: &str, to: &str) {
        let note = inspect::tool_note(&self.bytes).filter(|_| from.len() == to.len());
        let find = |note: Range<usize>| {
            Some(note.start + memchr::memmem::find(self.bytes.get(note)?, from.as_bytes())?)
        };
        if let Some(at) = note.and_then(find) {
            self.bytes = [&self.bytes[..at], to.as_bytes(), &self.bytes[at + to.len()..]].concat().into();
        }
    }

    /// Reads the kernels and variables of a cubin or of PTX.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for any other kind of artifact, or for malformed PTX.
    pub fn inspect(&self) -> Result<inspect::Module> {
        inspect::module(self)
    }
}

impl AsRef<[u8]> for Artifact {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}, {} bytes", self.bytes.len())
    }
}

/// Describes it for a message: `k.cu (cubin for sm_90 from CUDA 13.0)`.
impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.name, self.kind)?;
        if let Some(arch) = self.arch {
            write!(f, " for {arch}")?;
        }
        if let Some(producer) = self.producer {
            write!(f, " from CUDA {producer}")?;
        }
        f.write_str(")")
    }
}

/// What all artifacts of one compile have in common.
pub(crate) struct Origin<'a> {
    pub(crate) name: &'a str,
    pub(crate) arch: Option<Arch>,
    pub(crate) producer: Version,
}
