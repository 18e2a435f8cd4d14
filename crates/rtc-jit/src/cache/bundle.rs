//! Many entries as one stream: a magic number, a version, each entry after its 64-bit length, and a zero length.

use std::{
    fs,
    io::{self, Read, Write},
};

use super::{DiskCache, Entry, Key, Usage, upkeep::ignore_absent};

const MAGIC: &[u8; 8] = b"RTCBUNDL";
const VERSION: u32 = 1;

pub(super) fn write(
    mut output: impl Write,
    entries: impl Iterator<Item = io::Result<(Key, Entry)>>,
) -> io::Result<Usage> {
    let mut written = Usage::default();
    output.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
    for item in entries {
        let (key, entry) = item?;
        let portable = entry.portable();
        let encoded = portable.encode(&key);
        output.write_all(&encoded.size.to_le_bytes())?;
        encoded.write_to(&mut output)?;
        written.add(encoded.size);
    }
    output.write_all(&0u64.to_le_bytes())?;
    output.flush().map(|()| written)
}

/// Hands each entry and its size to `take`. Those before a damaged one have been handed over by then.
pub(crate) fn read(
    mut input: impl Read,
    mut take: impl FnMut(Key, Entry, u64) -> io::Result<()>,
) -> io::Result<()> {
    let invalid = |reason: String| io::Error::new(io::ErrorKind::InvalidData, reason);
    let mut next = |length: u64| {
        let mut bytes = Vec::new();
        let is_whole = input.by_ref().take(length).read_to_end(&mut bytes)? as u64 == length;
        if is_whole { Ok(bytes) } else { Err(invalid("the bundle is cut short".to_owned())) }
    };
    if next(8).ok().is_none_or(|magic| magic != MAGIC) {
        return Err(invalid("this is not a bundle of cache entries".to_owned()));
    }
    if next(4)? != VERSION.to_le_bytes() {
        return Err(invalid("the bundle is from a later release of rtc".to_owned()));
    }
    loop {
        let length = u64::from_le_bytes(next(8)?.try_into().unwrap_or_default());
        if length == 0 {
            return Ok(());
        }
        let damaged = |damage| invalid(format!("an entry of the bundle is damaged: {damage}"));
        let (key, entry) = Entry::decode(&next(length)?).map_err(damaged)?;
        take(key, entry.portable(), length)?;
    }
}

impl DiskCache {
    /// Writes every sound entry as one bundle, for a container image or a machine without a network.
    ///
    /// # Errors
    /// What the system says if the folder cannot be read, or the output written.
    pub fn export(&self, output: impl Write) -> io::Result<Usage> {
        let mut stored = self.scan()?;
        stored.sort_by(|a, b| a.path.cmp(&b.path));
        let entries = stored.into_iter().filter_map(|stored| {
            let bytes = ignore_absent(fs::read(&stored.path)).transpose()?;
            bytes.map(|bytes| Some((stored.key, Entry::decode_for(&stored.key, &bytes).ok()?))).transpose()
        });
        write(output, entries)
    }

    /// Adds the entries of a bundle that are not here yet, and counts those. Whoever made the bundle
    /// decides what code runs on the GPU.
    ///
    /// # Errors
    /// `InvalidData` if the bundle is damaged, after the entries before the damage were added. Other kinds if it
    /// does not fit in the cache, or the folder cannot be written.
    pub fn import(&self, input: impl Read) -> io::Result<Usage> {
        let mut added = Usage::default();
        let mut total = 0;
        read(input, |key, entry, size| {
            total += size;
            if total > self.limit / 5 * 4 {
                return Err(io::Error::other("the bundle does not fit in the cache; raise RTC_CACHE_SIZE"));
            }
            if !self.has(&key, &entry) {
                self.put(&key, &entry)?;
                added.add(size);
            }
            Ok(())
        })?;
        Ok(added)
    }
}
