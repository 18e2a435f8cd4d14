//! Reads a cubin: an ELF file whose `.nv.info` sections describe its kernels.
//!
//! NVIDIA does not document these sections. The tests compare what is read here with the assembler's log
//! and with the driver's attributes.

use std::{borrow::Cow, collections::HashMap};

use object::{
    LittleEndian as LE, SymbolIndex,
    elf::{self, FileHeader64, SectionHeader64},
    read::elf::{FileHeader, SectionHeader, SectionTable, Sym},
};

use super::{
    Kernel, Module, Param, ParamKind, Resources, Space, Variable, ptx::is_supplied_by_driver,
    read as bytes_at, release_in, signature,
};
use crate::{Arch, Features, Version};

type Elf = FileHeader64<LE>;

const EM_CUDA: u16 = 190;
/// The ELF ABI in which the architecture moved within `e_flags`: CUDA 13, and 12.8 from `sm_100`.
const NEW_ABI: u8 = 8;
const OLD_ABI_SPECIFIC: u32 = 0x800;
/// In `st_other`.
const IS_KERNEL: u8 = 0x10;
const IS_MANAGED: u8 = 0x04;
/// From `sm_90`, a kernel's shared memory section also counts this much that the system reserves.
const RESERVED_SHARED: u64 = 1024;

/// The attributes of `.nv.info` and `.nv.compat`.
mod attribute {
    pub(super) const MAX_THREADS: u8 = 0x05;
    pub(super) const COMPAT_SPECIFIC: u8 = 0x09;
    pub(super) const REQUIRED_BLOCK: u8 = 0x10;
    pub(super) const FRAME_SIZE: u8 = 0x11;
    pub(super) const STACK_SIZE: u8 = 0x12;
    pub(super) const PARAM: u8 = 0x17;
    pub(super) const REGISTERS: u8 = 0x2f;
    pub(super) const REQUIRED_CLUSTER: u8 = 0x3d;
    /// Used in place of `PARAM` when the parameters exceed 4 KiB.
    pub(super) const LARGE_PARAM: u8 = 0x45;
    pub(super) const GRID_COUNTS_CLUSTERS: u8 = 0x5b;
}

/// A file that is cut short within its header counts too, so that it is reported as a damaged cubin.
pub(super) fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG)
        && bytes_at(bytes, 18).is_none_or(|machine| u16::from_le_bytes(machine) == EM_CUDA)
}

pub(crate) fn is_relocatable(bytes: &[u8]) -> bool {
    Elf::parse(bytes).is_ok_and(|header| header.e_type(LE) == elf::ET_REL)
}

/// Where the note with the assembler's version and options lies.
pub(crate) fn tool_note(bytes: &[u8]) -> Option<std::ops::Range<usize>> {
    let (_, section) =
        Elf::parse(bytes).ok()?.sections(LE, bytes).ok()?.section_by_name(LE, b".note.nv.tkinfo")?;
    let (start, size) = section.file_range(LE)?;
    Some(start as usize..start.checked_add(size)? as usize)
}

pub(super) fn read(bytes: &[u8]) -> Result<Module, String> {
    parse(bytes).map_err(|error| format!("the cubin is cut short or damaged: {error}"))
}

/// The attributes of a section, as pairs of a tag and a payload.
fn attributes(mut data: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    const SIZED: u8 = 4;
    std::iter::from_fn(move || {
        let [format, tag, low, high] = bytes_at(data, 0)?;
        let range = if format == SIZED { 4..4 + usize::from(u16::from_le_bytes([low, high])) } else { 2..4 };
        let payload = data.get(range.clone())?;
        data = &data[range.end..];
        Some((tag, payload))
    })
}

fn words<const N: usize>(payload: &[u8]) -> Option<[u32; N]> {
    let chunks: &[[u8; 4]; N] = payload.as_chunks().0.first_chunk()?;
    Some(chunks.map(u32::from_le_bytes))
}

/// The sections by name. A module can have tens of thousands.
struct Sections<'a> {
    bytes: &'a [u8],
    by_name: HashMap<&'a [u8], &'a SectionHeader64<LE>>,
}

impl<'a> Sections<'a> {
    /// Also checks that every section lies within the file.
    fn new(bytes: &'a [u8], table: &SectionTable<'a, Elf>) -> object::Result<Self> {
        let mut by_name = HashMap::with_capacity(table.len());
        for section in table.iter() {
            let name = table.section_name(LE, section)?;
            // In relocatable code these have a type of NVIDIA's own, and still no bytes in the file.
            let is_reserved_only = name.ends_with(b".nv.global")
                || name.windows(7).any(|part| matches!(part, b".shared" | b".local."));
            if !is_reserved_only {
                section.data(LE, bytes)?;
            }
            by_name.insert(name, section);
        }
        Ok(Self { bytes, by_name })
    }

    fn data(&self, name: &str) -> &'a [u8] {
        self.by_name
            .get(name.as_bytes())
            .and_then(|section| section.data(LE, self.bytes).ok())
            .unwrap_or_default()
    }

    fn size(&self, name: &str) -> u64 {
        self.by_name.get(name.as_bytes()).map_or(0, |section| section.sh_size(LE))
    }
}

fn parse(bytes: &[u8]) -> object::Result<Module> {
    let header = Elf::parse(bytes)?;
    let table = header.sections(LE, bytes)?;
    let sections = Sections::new(bytes, &table)?;
    // The program headers come last, so this is what notices a file that lacks only its end.
    header.program_headers(LE, bytes)?;
    let (arch, producer) = target(header, &sections);
    let mut module = Module::empty(arch, producer);

    let mut by_function: HashMap<(u8, u32), u32> = HashMap::new();
    for (tag, payload) in attributes(sections.data(".nv.info")) {
        by_function.extend(words(payload).map(|[symbol, value]| ((tag, symbol), value)));
    }
    let reserved = if header.e_type(LE) != elf::ET_REL && arch.number() >= 90 { RESERVED_SHARED } else { 0 };

    let symbols = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    for (SymbolIndex(index), symbol) in symbols.enumerate() {
        let name = symbols.symbol_name(LE, symbol)?;
        // The strict check is many times faster, and CUB alone brings over a thousand long names.
        let name = str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name), Cow::Borrowed);
        let is_function = symbol.st_type() == elf::STT_FUNC;
        let other = symbol.st_other().0;
        let Some(section) = symbols.symbol_section(LE, symbol, SymbolIndex(index))? else {
            let is_dynamic_shared = !is_function && symbol.st_size(LE) == 0;
            if symbol.st_bind() == elf::STB_GLOBAL && !is_dynamic_shared && !is_supplied_by_driver(&name) {
                module.unresolved.push(name.into_owned());
            }
            continue;
        };
        if is_function && other & IS_KERNEL != 0 {
            // A stack of unknown depth, from recursion, is recorded as all ones.
            let value =
                |tag| by_function.get(&(tag, index as u32)).copied().filter(|&value| value != u32::MAX);
            let shared_bytes = sections.size(&format!(".nv.shared.{name}"));
            let resources = Resources {
                registers: value(attribute::REGISTERS).unwrap_or(0),
                shared_bytes: shared_bytes.checked_sub(reserved).unwrap_or(shared_bytes),
                local_bytes: value(attribute::STACK_SIZE)
                    .max(value(attribute::FRAME_SIZE))
                    .unwrap_or(0)
                    .into(),
                constant_bytes: sections.size(".nv.constant3"),
            };
            let info = sections.data(&format!(".nv.info.{name}"));
            module.kernels.push(kernel(name.into_owned(), resources, info));
        } else if is_function {
            module.functions.push((name.into_owned(), symbol.st_bind() == elf::STB_GLOBAL));
        } else if symbol.st_type() != elf::STT_SECTION && !name.starts_with('$') {
            let space = match table.section_name(LE, table.section(section)?)? {
                b".nv.constant3" => Space::Constant,
                b".nv.global" | b".nv.global.init" if other & IS_MANAGED != 0 => Space::Managed,
                b".nv.global" | b".nv.global.init" => Space::Global,
                _ => continue,
            };
            module.variables.push(Variable { symbol: name.into_owned(), space, size: symbol.st_size(LE) });
        }
    }
    Ok(module)
}

fn target(header: &Elf, sections: &Sections) -> (Arch, Option<Version>) {
    let flags = header.e_flags(LE).0;
    let (number, is_specific, producer) = if header.e_ident().abi_version >= NEW_ABI {
        let mut compat = attributes(sections.data(".nv.compat"));
        let is_specific = flags & 0x8 != 0
            || compat.any(|(tag, value)| tag == attribute::COMPAT_SPECIFIC && value.first() == Some(&1));
        (flags >> 8 & 0xff, is_specific, release_in(sections.data(".note.nv.tkinfo")))
    } else {
        let release = header.e_version(LE);
        (flags & 0xff, flags & OLD_ABI_SPECIFIC != 0, Some(Version::new(release / 10, release % 10)))
    };
    (
        Arch::sm(number).with_features(if is_specific { Features::Specific } else { Features::Portable }),
        producer,
    )
}

fn kernel(symbol: String, resources: Resources, info: &[u8]) -> Kernel {
    let mut kernel = Kernel { symbol, resources: Some(resources), ..Kernel::default() };
    let mut params = Vec::new();
    for (tag, payload) in attributes(info) {
        match (tag, words(payload)) {
            (attribute::MAX_THREADS, Some([x, y, z])) => {
                kernel.max_threads = Some(x.saturating_mul(y).saturating_mul(z))
            }
            (attribute::GRID_COUNTS_CLUSTERS, _) => kernel.grid_counts_clusters = true,
            (attribute::REQUIRED_BLOCK, shape) => kernel.required_block = shape,
            (attribute::REQUIRED_CLUSTER, shape) => kernel.required_cluster = shape,
            (attribute::PARAM | attribute::LARGE_PARAM, Some([_, place, details])) => {
                let (size, space) = match tag {
                    attribute::PARAM => (details >> 18, details >> 8 & 0xf),
                    _ => (details & 0xffff, details >> 24 & 0xf),
                };
                // An address space is recorded only for what the PTX marked `.ptr`.
                let kind = if space == 0 { ParamKind::Unknown } else { ParamKind::Pointer };
                params.push((place & 0xffff, Param { kind, ..Param::opaque(place >> 16, size) }));
            }
            _ => {}
        }
    }
    params.sort_by_key(|(ordinal, _)| *ordinal);
    kernel.params = params.into_iter().map(|(_, param)| param).collect();
    signature::learn_types(&mut kernel);
    kernel
}
