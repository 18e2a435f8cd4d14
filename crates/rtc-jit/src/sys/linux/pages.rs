//! Takes the page faults of a forked compiler before its job arrives.
//!
//! A fork must copy each page that it writes and map each page of code that it runs, which is about a
//! quarter of a compile after the pause. All jobs on one paused compiler touch nearly the same pages, so
//! the first job lists them for the others.

use std::{
    ffi::c_void,
    fs::{self, File},
    io,
    ops::Range,
    os::unix::fs::FileExt,
    ptr,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
};

use rustix::{
    mm::{self, Advice, MapFlags, ProtFlags},
    param::page_size,
};

/// Bits of an entry in `/proc/self/pagemap`.
const IS_PRESENT: u64 = 1 << 63;
const IS_EXCLUSIVE: u64 = 1 << 56;

/// A list of pages in memory that forks share. It is never freed, because its worker ends with its job.
#[derive(Clone, Copy)]
pub(crate) struct TouchedPages(&'static Shared);

#[repr(C)]
struct Shared {
    is_recorded: AtomicBool,
    count: AtomicUsize,
    runs: [Run; 1 << 14],
}

/// Adjacent pages.
#[repr(C)]
struct Run {
    start: AtomicUsize,
    length: AtomicUsize,
    is_written: AtomicBool,
}

impl TouchedPages {
    pub(crate) fn new() -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: this is a new mapping that is never unmapped, and zero is valid for all fields.
        unsafe {
            let memory = mm::mmap_anonymous(ptr::null_mut(), size_of::<Shared>(), access, MapFlags::SHARED)?;
            Ok(Self(&*memory.cast::<Shared>()))
        }
    }

    pub(crate) fn is_recorded(self) -> bool {
        self.0.is_recorded.load(Ordering::Acquire)
    }

    /// Lists the pages that this process has written since it forked, and those of files that it has read.
    pub(crate) fn record(self) {
        // With a partial list, the other pages are faulted in as usual.
        let _ = self.record_mappings();
        self.0.is_recorded.store(true, Ordering::Release);
    }

    fn record_mappings(self) -> io::Result<()> {
        let page_map = File::open("/proc/self/pagemap")?;
        let mappings = String::from_utf8_lossy(&fs::read("/proc/self/maps")?).into_owned();
        for (addresses, is_writable) in mappings.lines().filter_map(private_mapping) {
            let mut entries = vec![0; addresses.len() / page_size() * size_of::<u64>()];
            page_map
                .read_exact_at(&mut entries, (addresses.start / page_size() * size_of::<u64>()) as u64)?;
            let wanted = if is_writable { IS_PRESENT | IS_EXCLUSIVE } else { IS_PRESENT };
            let is_touched = |entry: &[u8; 8]| u64::from_ne_bytes(*entry) & wanted == wanted;
            let mut start = addresses.start;
            for pages in entries.as_chunks().0.chunk_by(|a, b| is_touched(a) == is_touched(b)) {
                let length = pages.len() * page_size();
                if is_touched(&pages[0]) {
                    self.push(start, length, is_writable);
                }
                start += length;
            }
        }
        Ok(())
    }

    fn push(self, start: usize, length: usize, is_written: bool) {
        if let Some(run) = self.0.runs.get(self.0.count.fetch_add(1, Ordering::Relaxed)) {
            run.start.store(start, Ordering::Relaxed);
            run.length.store(length, Ordering::Relaxed);
            run.is_written.store(is_written, Ordering::Relaxed);
        }
    }

    /// Faults the listed pages in, which leaves their content as it is. It needs Linux 5.14.
    pub(crate) fn fault_in(self) {
        let count = if self.is_recorded() { self.0.count.load(Ordering::Relaxed) } else { 0 };
        for run in self.0.runs.iter().take(count) {
            let is_written = run.is_written.load(Ordering::Relaxed);
            let advice = if is_written { Advice::LinuxPopulateWrite } else { Advice::LinuxPopulateRead };
            let start = run.start.load(Ordering::Relaxed) as *mut c_void;
            // SAFETY: this advice changes no memory, and fails harmlessly where nothing is mapped.
            let _ = unsafe { mm::madvise(start, run.length.load(Ordering::Relaxed), advice) };
        }
    }
}

/// The addresses in a line of `/proc/self/maps` and whether they are writable, if they are readable and private.
fn private_mapping(line: &str) -> Option<(Range<usize>, bool)> {
    let (addresses, rest) = line.split_once(' ')?;
    let [b'r', write, _, b'p', ..] = rest.as_bytes() else { return None };
    let (start, end) = addresses.split_once('-')?;
    let address = |hex| usize::from_str_radix(hex, 16).ok();
    Some((address(start)?..address(end)?, *write == b'w'))
}
