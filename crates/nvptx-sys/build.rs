//! Links nvPTXCompiler's archive when the `static` feature is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(exports, values(any()))");
    #[cfg(feature = "static")]
    if std::env::var_os("DOCS_RS").is_none()
        && let Err(error) = archive::link()
    {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

#[cfg(feature = "static")]
mod archive {
    use std::{env, fs, path::PathBuf};

    use object::{
        LittleEndian as LE, elf,
        read::{
            archive::ArchiveFile,
            elf::{FileHeader, SectionHeader},
        },
    };
    use rtc_toolkit::{Component, Toolkit};

    type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

    pub(crate) fn link() -> Result<()> {
        if !env::var("TARGET")?.ends_with("-linux-gnu") {
            return Err(
                "nvPTXCompiler can be linked only on Linux with glibc; turn the `nvptx` feature off".into()
            );
        }
        for variable in ["NVPTX_ARCHIVE", "RTC_TOOLKIT", "CUDA_HOME", "CUDA_PATH"] {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        let path = match env::var_os("NVPTX_ARCHIVE") {
            Some(path) => PathBuf::from(path),
            None => Toolkit::find_with(Component::PtxCompiler)?.path(Component::PtxCompiler)?.to_owned(),
        };
        // A line break in a path would start a cargo directive of its own.
        let text = path.to_str().filter(|text| !text.contains(['\n', '\r']));
        println!("cargo::rerun-if-changed={}", text.ok_or("cargo cannot take the archive's path")?);
        println!("cargo::rustc-env=NVPTX_BUILD_ID={}", rtc_toolkit::build_id(&path)?);

        let mut archive = fs::read(&path)?;
        // Linking a function that an older archive lacks would fail the whole build.
        for symbol in ArchiveFile::parse(&*archive)?.symbols()?.into_iter().flatten() {
            let name = symbol?.name();
            if name.starts_with(b"nvPTXCompiler") && name.iter().all(u8::is_ascii_alphanumeric) {
                println!("cargo::rustc-cfg=exports=\"{}\"", name.escape_ascii());
            }
        }
        for (offset, bytes) in constructor_patches(&archive)? {
            archive[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        let out_dir = env::var("OUT_DIR")?;
        fs::write(format!("{out_dir}/libnvptxcompiler_static.a"), archive)?;
        println!("cargo::rustc-link-search=native={out_dir}");
        println!("cargo::rustc-link-lib=static:-bundle=nvptxcompiler_static");
        println!("cargo::rustc-link-lib=stdc++");
        println!("cargo::rustc-link-lib=m");
        Ok(())
    }

    /// The edits that move the archive's constructors into a section `nvctor`, which `Api::linked` runs.
    ///
    /// CUDA 13.0 keeps them in `.ctors`, which LLD, Rust's default linker, never runs: the library then
    /// crashes on first use. Running them on demand also serves code that starts before `main`.
    fn constructor_patches(archive: &[u8]) -> Result<Vec<(usize, Vec<u8>)>> {
        const PROGRAM_BITS: u32 = 1;
        const WRITE_ALLOCATE_RETAIN: u64 = 0x20_0003;
        let offset_of = |part: *const u8| part.addr() - archive.as_ptr().addr();
        let mut patches = Vec::new();
        for member in ArchiveFile::parse(archive)?.members() {
            let object = member?.data(archive)?;
            let sections = elf::FileHeader64::<LE>::parse(object)?.sections(LE, object)?;
            for section in sections.iter() {
                let name = sections.section_name(LE, section)?;
                if matches!(name, b".ctors" | b".init_array") && section.sh_size(LE) > 0 {
                    let header = offset_of(std::ptr::from_ref(section).cast());
                    patches.push((offset_of(name.as_ptr()), b"nvctor\0".to_vec()));
                    patches.push((
                        header + 4,
                        [&PROGRAM_BITS.to_le_bytes()[..], &WRITE_ALLOCATE_RETAIN.to_le_bytes()].concat(),
                    ));
                }
            }
        }
        Ok(patches)
    }
}
