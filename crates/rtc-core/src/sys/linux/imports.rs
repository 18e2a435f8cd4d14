//! Rewrites entries of one loaded library's global offset table.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    io,
    ops::Range,
    ptr, slice,
    sync::atomic::{AtomicUsize, Ordering},
};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use object::elf;

use crate::sys::replacement::Replacement;

/// The relocations that store a symbol's address in the table.
const TABLE_RELOCATIONS: [u32; 2] = if cfg!(target_arch = "aarch64") {
    [elf::R_AARCH64_GLOB_DAT.0, elf::R_AARCH64_JUMP_SLOT.0]
} else {
    [elf::R_X86_64_GLOB_DAT.0, elf::R_X86_64_JUMP_SLOT.0]
};

#[repr(C)]
struct Dynamic {
    tag: i64,
    value: usize,
}

/// A library that is mapped and relocated, and is never unloaded.
pub(super) struct Mapped {
    base: usize,
    headers: &'static [Elf64_Phdr],
}

impl Mapped {
    /// The library of a handle from `dlopen`.
    ///
    /// # Safety
    /// The handle must stay open.
    pub(super) unsafe fn of(handle: *mut c_void) -> Option<Self> {
        // The first field of glibc's `struct link_map` is the base address.
        let mut link_map: *const usize = ptr::null();
        // SAFETY: this request writes one pointer, to a link map that lasts as long as the library.
        let base = unsafe {
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
            *link_map.as_ref()?
        };
        Self::find(&|candidate, _| candidate == base)
    }

    /// The library that is being loaded from `path`, and has no handle yet.
    pub(super) fn at(path: &[u8]) -> Option<Self> {
        Self::find(&|_, candidate| candidate.to_bytes() == path)
    }

    fn find(is_wanted: &dyn Fn(usize, &CStr) -> bool) -> Option<Self> {
        type Search<'a> = (&'a dyn Fn(usize, &CStr) -> bool, Option<Mapped>);
        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the loader passes one library's name and program headers, and the search below.
            unsafe {
                let info = &*info;
                let (is_wanted, found) = &mut *search.cast::<Search>();
                let base = info.dlpi_addr as usize;
                if is_wanted(base, CStr::from_ptr(info.dlpi_name)) {
                    let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                    *found = Some(Mapped { base, headers });
                }
                found.is_some().into()
            }
        }
        let mut search: Search = (is_wanted, None);
        // SAFETY: `visit` gets the pointer that it expects.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    /// Replaces each import for which `replacement` gives something.
    ///
    /// # Safety
    /// Each replacement must be able to stand for the symbol of its name for good.
    pub(super) unsafe fn redirect(&self, replacement: fn(&[u8]) -> Option<Replacement>) -> io::Result<()> {
        let symbols = self.address(elf::DT_SYMTAB) as *const Elf64_Sym;
        let strings = self.address(elf::DT_STRTAB) as *const c_char;
        // The relative relocations come first, name no symbol and run to hundreds of thousands.
        let named = self.relocations(elf::DT_RELA, elf::DT_RELASZ).iter().skip(self.value(elf::DT_RELACOUNT));
        for relocation in named.chain(self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ)) {
            if !TABLE_RELOCATIONS.contains(&(relocation.r_info as u32)) {
                continue;
            }
            // SAFETY: the loader has used this index and this name.
            let name = unsafe {
                let symbol = symbols.add((relocation.r_info >> 32) as usize).read();
                CStr::from_ptr(strings.add(symbol.st_name as usize))
            };
            let Some(Replacement { address, other_copy }) = replacement(name.to_bytes()) else { continue };
            // SAFETY: the offset is that of an aligned entry of the table, which other threads may be reading.
            let entry = unsafe { AtomicUsize::from_ptr((self.base + relocation.r_offset as usize) as _) };
            let present = entry.load(Ordering::Acquire);
            if let Some(other) = other_copy
                && present != address as usize
                && self.is_replacement(present, name)
            {
                other.set(present);
            }
            self.store(entry, address as usize)?;
        }
        Ok(())
    }

    /// Whether an entry holds neither libc's function nor this library's own stub for lazy binding.
    fn is_replacement(&self, present: usize, name: &CStr) -> bool {
        // SAFETY: the name is terminated.
        let original = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
        let owner = file_base(present);
        ![0, self.base, file_base(original as usize)].contains(&owner)
    }

    fn store(&self, entry: &AtomicUsize, address: usize) -> io::Result<()> {
        let page = page_of(entry.as_ptr() as usize);
        let protected = self.segment(libc::PT_GNU_RELRO);
        let is_protected = (page_of(protected.start)..page_of(protected.end)).contains(&page);
        let protect = |flags| {
            // SAFETY: the page holds only relocated data, and stays readable.
            let failed = is_protected && unsafe { libc::mprotect(page as *mut c_void, 1, flags) } != 0;
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        entry.store(address, Ordering::Release);
        protect(libc::PROT_READ)
    }

    fn segment(&self, kind: u32) -> Range<usize> {
        let Some(header) = self.headers.iter().find(|header| header.p_type == kind) else { return 0..0 };
        let start = self.base + header.p_vaddr as usize;
        start..start + header.p_memsz as usize
    }

    /// An entry of the dynamic section, or 0.
    fn value(&self, tag: elf::DynamicTag) -> usize {
        let section = self.segment(libc::PT_DYNAMIC);
        let entries = section.step_by(size_of::<Dynamic>());
        // SAFETY: the segment is mapped, and is an array of these entries.
        let mut entries = entries.map(|entry| unsafe { &*(entry as *const Dynamic) });
        entries.find(|entry| entry.tag == tag.0).map_or(0, |entry| entry.value)
    }

    /// The loader has made these addresses absolute, unless the section is read-only.
    fn address(&self, tag: elf::DynamicTag) -> usize {
        let value = self.value(tag);
        if value < self.base { self.base + value } else { value }
    }

    fn relocations(&self, start: elf::DynamicTag, size: elf::DynamicTag) -> &[Elf64_Rela] {
        let count = self.value(size) / size_of::<Elf64_Rela>();
        // SAFETY: the dynamic section gives the table's place and size. Without one, the count is 0.
        unsafe { slice::from_raw_parts(self.address(start) as *const Elf64_Rela, count) }
    }
}

/// Where the file that holds an address is mapped, or 0.
fn file_base(address: usize) -> usize {
    // SAFETY: `Dl_info` is plain data, and `dladdr` accepts any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        info.dli_fbase as usize
    }
}

fn page_of(address: usize) -> usize {
    // SAFETY: `sysconf` has no precondition.
    address & !(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize - 1)
}
