//! Digests the source of this crate and of `rtc-core`. The digest is part of every cache key and of a worker's
//! greeting, so two revisions of one version never share a result or a worker.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    let core = env::var_os("DEP_RTC_CORE_0_2_PACKAGE_DIR").expect("rtc-core's build script sets it");
    let mut digest = Fnv::START;
    for folder in [PathBuf::from("headers"), PathBuf::from("src"), Path::new(&core).join("src")] {
        println!("cargo::rerun-if-changed={}", folder.display());
        digest.add_tree(&folder)?;
    }
    println!("cargo::rustc-env=RTC_SOURCE_DIGEST={:032x}", digest.0);
    Ok(())
}

/// FNV-1a, which needs no dependency. Its input is rtc's own source.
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
