//! The private parsers, for the fuzzer. No other build has this module.

use rtc_core::compilation_output::Contents;

use crate::{
    cache::{self, Entry},
    compile::{Request, Setup, pch::prefix::Prefix},
    pool::protocol::Response,
    sources::{Places, mentions_word},
};

/// The scans of a source that decide what is precompiled.
pub fn includes(source: &[u8]) {
    assert!(Prefix::of(source).length <= source.len());
    mentions_word(source, "A");
}

/// The body of a cache entry whose checksum is right, and what a look-up then does with it.
pub fn entry(body: &[u8]) {
    let Ok(entry) = postcard::from_bytes::<Entry>(body) else { return };
    let places = Places::of_name("k.cu");
    entry.dependencies.check(&places);
    entry.dependencies.paths(&places).for_each(drop);
    places.concrete_log(&entry.contents.log);
    entry.contents.artifacts.iter().for_each(|artifact| drop(artifact.inspect()));
}

/// Each message between a supervisor and its worker.
pub fn frame(bytes: &[u8]) {
    use postcard::from_bytes;
    let _ = (from_bytes::<Setup>(bytes), from_bytes::<Request>(bytes), from_bytes::<Response>(bytes));
}

/// The body and the contents of each entry in a bundle.
pub fn stored(bundle: &[u8]) -> Vec<(Vec<u8>, Contents)> {
    let mut found = Vec::new();
    let read = cache::bundle::read(bundle, |_, entry, _| {
        found.push((postcard::to_stdvec(&entry).map_err(std::io::Error::other)?, (*entry.contents).clone()));
        Ok(())
    });
    read.map_or(Vec::new(), |()| found)
}
