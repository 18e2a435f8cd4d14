//! Rewrites entries of one loaded library's global offset table.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    io,
    ops::Range,
    ptr, slice,
    sync::atomic::{AtomicUsize, Ordering},
};

use libc::{Elf64_Rela, Elf64_Sym};

const DT_PLTRELSZ: i64 = 2;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_JMPREL: i64 = 23;
const DT_RELACOUNT: i64 = 0x6fff_fff9;

/// `GLOB_DAT` and `JUMP_SLOT`: the relocations that store a symbol's address in the table.
const TABLE_RELOCATIONS: [u64; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
    dynamic: *const Dynamic,
}

#[repr(C)]
struct Dynamic {
    tag: i64,
    value: usize,
}

/// Replaces each import for which `replacement` gives an address.
///
/// # Safety
/// `handle` must be open, and each replacement must be able to stand for the symbol of its name for good.
pub(super) unsafe fn redirect(
    handle: *mut c_void,
    replacement: fn(&[u8]) -> Option<*const ()>,
) -> io::Result<()> {
    let mut map: *const LinkMap = ptr::null();
    // SAFETY: this request writes one pointer, to a link map that lasts as long as the library.
    let map = unsafe {
        libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
        map.as_ref().ok_or_else(|| io::Error::other("the loader has no link map for it"))?
    };
    // SAFETY: the dynamic section ends with a zero tag.
    let entries =
        || (0..).map(|index| unsafe { &*map.dynamic.add(index) }).take_while(|entry| entry.tag != 0);
    let value = |tag| entries().find(|entry| entry.tag == tag).map_or(0, |entry| entry.value);
    // The loader has made these addresses absolute, unless the section is read-only.
    let address = |tag| if value(tag) < map.base { map.base + value(tag) } else { value(tag) };
    let table = |start, size| match value(start) {
        0 => &[][..],
        // SAFETY: the dynamic section gives the table's place and size.
        _ => unsafe {
            slice::from_raw_parts(address(start) as *const Elf64_Rela, value(size) / size_of::<Elf64_Rela>())
        },
    };
    let (symbols, strings) = (address(DT_SYMTAB) as *const Elf64_Sym, address(DT_STRTAB) as *const c_char);
    // The relative relocations come first, name no symbol and run to hundreds of thousands.
    let named = table(DT_RELA, DT_RELASZ).iter().skip(value(DT_RELACOUNT));
    let protected = protected_pages(map.base);

    for relocation in named.chain(table(DT_JMPREL, DT_PLTRELSZ)) {
        if !TABLE_RELOCATIONS.contains(&(relocation.r_info & 0xffff_ffff)) {
            continue;
        }
        // SAFETY: the loader has just used this index and this name.
        let name = unsafe {
            CStr::from_ptr(strings.add((*symbols.add((relocation.r_info >> 32) as usize)).st_name as usize))
        };
        if let Some(target) = replacement(name.to_bytes()) {
            // SAFETY: the relocation's offset is that of a table entry.
            unsafe { store(map.base + relocation.r_offset as usize, target as usize, &protected) }?;
        }
    }
    Ok(())
}

/// # Safety
/// `entry` must be an entry of a global offset table, and `protected` the table's read-only pages.
unsafe fn store(entry: usize, target: usize, protected: &Range<usize>) -> io::Result<()> {
    let protect = |flags| {
        // SAFETY: the page holds only relocated data, and stays readable.
        let failed = protected.contains(&entry)
            && unsafe { libc::mprotect(page_of(entry) as *mut c_void, 1, flags) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    protect(libc::PROT_READ | libc::PROT_WRITE)?;
    // SAFETY: the entry is aligned and writable. The store is atomic because other threads may be calling through it.
    unsafe { AtomicUsize::from_ptr(entry as *mut usize) }.store(target, Ordering::Release);
    protect(libc::PROT_READ)
}

fn page_of(address: usize) -> usize {
    // SAFETY: `sysconf` has no precondition.
    address & !(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize - 1)
}

/// The pages that the loader made read-only after relocating the library at `base`.
fn protected_pages(base: usize) -> Range<usize> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes one library's program headers, and the range below.
        let (info, found) = unsafe { (&*info, &mut *found.cast::<Range<usize>>()) };
        let base = info.dlpi_addr as usize;
        if base != found.start {
            return 0;
        }
        // SAFETY: as above.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        if let Some(header) = headers.iter().find(|header| header.p_type == libc::PT_GNU_RELRO) {
            let start = base + header.p_vaddr as usize;
            *found = page_of(start)..page_of(start + header.p_memsz as usize);
        }
        1
    }
    let mut found = base..base;
    // SAFETY: `visit` gets the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
