//! `cargo xtask install-check`: installs what is committed as a user would, outside the checkout.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::{
    LINKED,
    setup::{self, cargo, run as execute},
};

pub(crate) fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let toolkit = setup::toolkit(LINKED)?;
    // Cargo keeps what it unpacked from this folder under its path and the version, so a second run would be stale.
    let build_dir = scratch.path().join("target");
    execute(
        cargo("package --workspace --exclude xtask --exclude rtc-tests").env("CARGO_TARGET_DIR", &build_dir),
    )?;

    // The packages stand in for the registry, where this version need not be yet.
    let mut patches = Vec::new();
    for entry in fs::read_dir(build_dir.join("package"))?.flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        let Some((package, (name, _))) =
            file.strip_suffix(".crate").and_then(|package| Some((package, package.rsplit_once('-')?)))
        else {
            continue;
        };
        execute(Command::new("tar").arg("-xzf").arg(entry.path()).arg("-C").arg(scratch.path()))?;
        patches.push((name.to_owned(), scratch.path().join(package)));
    }
    let install = |name: &str, source: &mut Command| {
        let root = scratch.path().join(name);
        execute(
            source
                .args(["--debug", "--root"])
                .arg(&root)
                .env("CARGO_TARGET_DIR", &build_dir)
                .current_dir(scratch.path()),
        )?;
        try_out(&root.join("bin/rtc"), toolkit.root(), &root)
    };
    let mut from_packages = cargo("install");
    for (name, dir) in &patches {
        match name.as_str() {
            "rtc-cli" => from_packages.arg("--path").arg(dir),
            "rtc-build" => continue,
            _ => from_packages.arg(format!("--config=patch.crates-io.{name}.path={dir:?}")),
        };
    }
    install("from-packages", &mut from_packages)?;
    install(
        "from-git",
        cargo("install --locked rtc-cli --git").arg(format!("file://{}", setup::workspace().display())),
    )
}

fn try_out(rtc: &Path, toolkit: &Path, dir: &Path) -> Result<()> {
    fs::write(dir.join("k.cu"), "#include <cstdint>\n__global__ void k(uint8_t* p) { *p = 1; }")?;
    ["doctor", "compile k.cu --arch sm_90", "inspect k.cubin"].into_iter().try_for_each(|arguments| {
        execute(
            Command::new(rtc)
                .args(arguments.split(' '))
                .current_dir(dir)
                .env("RTC_TOOLKIT", toolkit)
                .env("RTC_CACHE_DIR", dir.join("cache")),
        )
    })
}
