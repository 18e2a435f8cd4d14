//! The formats whose code is opaque: only their envelopes can be checked.

use object::{
    Endianness,
    elf::{ELFMAG, FileHeader64},
    read::{
        archive::ArchiveFile,
        elf::{FileHeader, SectionHeader},
    },
};

use super::read;
use crate::{Arch, Artifact, ArtifactKind, Error, Features, Result};

const LTO_MAGIC: &[u8] = b"\xED\x43\x4E\x7F";
const FATBIN_MAGIC: &[u8] = b"\x50\xED\x55\xBA";

pub(crate) fn is_lto_ir(bytes: &[u8]) -> bool {
    bytes.starts_with(LTO_MAGIC)
}

/// LLVM bitcode, bare or wrapped, or LTO IR.
pub(crate) fn is_binary_ir(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B") || is_lto_ir(bytes)
}

/// The kind and target of `bytes`, why it is damaged, or `None` if it is none of these formats.
pub(super) fn check(bytes: &[u8]) -> Option<Result<(ArtifactKind, Option<Arch>), String>> {
    let (kind, checked) = if is_lto_ir(bytes) {
        (ArtifactKind::LtoIr, lto_arch(bytes).map(Some))
    } else if bytes.starts_with(FATBIN_MAGIC) {
        let is_sound =
            |(_, payload): &(_, &[u8])| !payload.starts_with(&ELFMAG) || super::cubin::read(payload).is_ok();
        (ArtifactKind::Fatbin, entries(bytes).filter(|entries| entries.iter().all(is_sound)).map(|_| None))
    } else if bytes.starts_with(b"!<arch>\n") {
        (ArtifactKind::Archive, check_archive(bytes).ok().map(|()| None))
    } else if bytes.starts_with(&ELFMAG) {
        (ArtifactKind::Object, check_object(bytes).ok().map(|()| None))
    } else {
        return None;
    };
    Some(checked.map(|arch| (kind, arch)).ok_or_else(|| format!("the {kind} is cut short or damaged")))
}

fn check_archive(bytes: &[u8]) -> object::Result<()> {
    for member in ArchiveFile::parse(bytes)?.members() {
        let data = member?.data(bytes)?;
        if data.starts_with(&ELFMAG) {
            check_object(data)?;
        }
    }
    Ok(())
}

fn check_object(bytes: &[u8]) -> object::Result<()> {
    let header = FileHeader64::<Endianness>::parse(bytes)?;
    let endian = header.endian()?;
    header.sections(endian, bytes)?.iter().try_for_each(|section| section.data(endian, bytes).map(drop))
}

/// LTO IR begins with a header, pairs of a 16-bit tag and value, and a scrambled payload.
fn lto_arch(bytes: &[u8]) -> Option<Arch> {
    const ARCH: u16 = 1;
    const SPECIFIC: u16 = 0x20;
    const WIDE_VALUE: u16 = 0xffff;
    let half = |at| read(bytes, at).map(u16::from_le_bytes);
    let word = |at| read(bytes, at).map(|word| u32::from_le_bytes(word) as usize);
    let (mut at, end) = (usize::from(half(12)?), word(16)?);
    bytes.get(word(20)?)?;
    let (mut number, mut features) = (None, Features::Portable);
    while at < end {
        match (half(at)?, half(at + 2)?) {
            (_, WIDE_VALUE) => at += 4,
            (ARCH, value) => number = Some(u32::from(value) / 10),
            (SPECIFIC, 1) => features = Features::Specific,
            _ => {}
        }
        at += 4;
    }
    Some(Arch::compute(number?).with_features(features))
}

/// One image in a fatbin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FatbinEntry {
    /// Its format, if this crate knows it.
    pub kind: Option<ArtifactKind>,
    /// Its target.
    pub arch: Arch,
    /// Its size in the fatbin, where it may be compressed.
    pub size: u64,
}

/// Lists the images in a fatbin.
pub fn fatbin_entries(fatbin: &Artifact) -> Result<Vec<FatbinEntry>> {
    let found = (fatbin.kind == ArtifactKind::Fatbin).then(|| entries(&fatbin.bytes)).flatten();
    let found = found.ok_or_else(|| Error::invalid(&fatbin.name, "it is not a fatbin"))?;
    Ok(found.into_iter().map(|(entry, _)| entry).collect())
}

/// The cubins in a fatbin that are not compressed.
pub fn fatbin_cubins(fatbin: &Artifact) -> Vec<Artifact> {
    let plain =
        entries(&fatbin.bytes).into_iter().flatten().filter(|(_, payload)| payload.starts_with(&ELFMAG));
    let cubin = |(entry, payload): (FatbinEntry, &[u8])| {
        Some(Artifact { arch: Some(entry.arch), ..Artifact::from_bytes(&fatbin.name, payload).ok()? })
    };
    plain.filter_map(cubin).collect()
}

fn entries(bytes: &[u8]) -> Option<Vec<(FatbinEntry, &[u8])>> {
    const SMALLEST_HEADER: usize = 48;
    const SPECIFIC: u64 = 1 << 20;
    const FAMILY: u64 = 1 << 21;
    let long = |bytes, at| read(bytes, at).map(u64::from_le_bytes);
    let word = |bytes, at| read(bytes, at).map(u32::from_le_bytes);
    let header_size = usize::from(u16::from_le_bytes(read(bytes, 6)?));
    let mut rest = bytes.get(header_size..)?.get(..long(bytes, 8)?.try_into().ok()?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (header_size, size, flags) = (word(rest, 4)? as usize, long(rest, 8)?, long(rest, 40)?);
        let kind = match u16::from_le_bytes(read(rest, 0)?) {
            1 => Some(ArtifactKind::Ptx),
            2 => Some(ArtifactKind::Cubin),
            8 => Some(ArtifactKind::LtoIr),
            _ => None,
        };
        let features = match (flags & SPECIFIC, flags & FAMILY) {
            (0, 0) => Features::Portable,
            (0, _) => Features::Family,
            _ => Features::Specific,
        };
        let arch = Arch::sm(word(rest, 28)?).with_features(features);
        let arch = if kind == Some(ArtifactKind::Cubin) { arch } else { arch.to_virtual() };
        let payload;
        (payload, rest) =
            rest.get(header_size.max(SMALLEST_HEADER)..)?.split_at_checked(size.try_into().ok()?)?;
        entries.push((FatbinEntry { kind, arch, size }, payload));
    }
    (!entries.is_empty()).then_some(entries)
}
