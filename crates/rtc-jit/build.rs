//! Digests the code that decides what a job compiles to. The digest is part of every cache key, so no change to
//! a header, a rewrite or a default can meet a result from before it.

use std::{fs, io, path::Path};

fn main() -> io::Result<()> {
    let mut digest = Fnv::START;
    for folder in ["headers", "src/frontend", "src/sys"] {
        println!("cargo::rerun-if-changed={folder}");
        digest.add_tree(Path::new(folder))?;
    }
    println!("cargo::rustc-env=RTC_FRONTEND_DIGEST={:032x}", digest.0);
    Ok(())
}

/// FNV-1a, which needs no dependency. Its input is this crate's own source.
struct Fnv(u128);

impl Fnv {
    const START: Self = Self(0x6c62272e07bb014262b821756295c58d);
    const PRIME: u128 = 0x0000000001000000000000000000013b;

    fn add(&mut self, bytes: &[u8]) {
        for byte in bytes.iter().chain(&[0]) {
            self.0 = (self.0 ^ u128::from(*byte)).wrapping_mul(Self::PRIME);
        }
    }

    fn add_tree(&mut self, folder: &Path) -> io::Result<()> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            self.add(entry.file_name().as_encoded_bytes());
            if entry.file_type()?.is_dir() {
                self.add_tree(&entry.path())?;
            } else {
                self.add(&fs::read(entry.path())?);
            }
        }
        Ok(())
    }
}
