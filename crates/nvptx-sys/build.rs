//! Links nvPTXCompiler's archive when the `static` feature is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(exports, values(any()))");
    #[cfg(feature = "static")]
    if std::env::var_os("DOCS_RS").is_none()
        && let Err(error) = link()
    {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

#[cfg(feature = "static")]
fn link() -> Result<(), Box<dyn std::error::Error>> {
    use rtc_toolkit::{Component, Toolkit};
    use std::path::PathBuf;

    for variable in ["NVPTX_ARCHIVE", "RTC_TOOLKIT", "CUDA_HOME", "CUDA_PATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let archive = match std::env::var_os("NVPTX_ARCHIVE") {
        Some(path) => PathBuf::from(path),
        None => Toolkit::find_with(Component::PtxCompiler)?.path(Component::PtxCompiler)?.to_owned(),
    };
    let archive = std::path::absolute(archive)?;
    // A line break in a path would start a cargo directive of its own.
    let text = archive.to_str().filter(|text| !text.contains(['\n', '\r']));
    let (folder, file) =
        text.and_then(|text| text.rsplit_once('/')).ok_or("cargo cannot take the archive's path")?;
    println!("cargo::rerun-if-changed={folder}/{file}");
    println!("cargo::rustc-env=NVPTX_BUILD_ID={}", rtc_toolkit::build_id(&archive)?);
    // Linking a function that an older archive lacks would fail the whole build.
    for symbol in rtc_toolkit::archive_symbols(&archive)? {
        if symbol.starts_with("nvPTXCompiler") && symbol.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            println!("cargo::rustc-cfg=exports=\"{symbol}\"");
        }
    }
    println!("cargo::rustc-link-search=native={folder}");
    println!("cargo::rustc-link-lib=static:-bundle,+verbatim={file}");
    println!("cargo::rustc-link-lib=stdc++");
    println!("cargo::rustc-link-lib=m");
    Ok(())
}
