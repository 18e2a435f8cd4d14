//! The formats whose code is opaque: only their envelopes can be checked.

use object::{
    Endianness,
    elf::{ELFMAG, FileHeader64},
    read::{
        archive::ArchiveFile,
        elf::{FileHeader, SectionHeader},
    },
};

use super::{fatbin, read};
use crate::{Arch, ArtifactKind, Features, Result};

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
        (ArtifactKind::Fatbin, fatbin::is_sound(bytes).then_some(None))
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
    let mut at = usize::from(half(12)?);
    let end = word(16)?;
    bytes.get(word(20)?)?;
    let mut number = None;
    let mut features = Features::Portable;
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
