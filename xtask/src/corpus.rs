//! Downloads third-party sources into `target/corpus`, through cargo and pip. None is ever committed.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::setup::{self, cargo, run};

const CRATES: [(&str, &str); 3] =
    [("candle-kernels", "0.11.1"), ("dfdx", "0.13.0"), ("tract-cuda", "0.23.10")];
const CUTLASS: &str =
    "nvidia-cutlass==4.2.0.0 --hash=sha256:f9599ada45c7bcb6bf53f7d3f0a7d154183e53451c01bfa59eecd37dd4a693f6";

pub(crate) fn dir() -> PathBuf {
    setup::workspace().join("target/corpus")
}

pub(crate) fn download() -> Result<()> {
    fs::create_dir_all(dir())?;
    // Each is put in place whole, so a folder that exists is complete.
    let staging = tempfile::tempdir_in(dir())?;
    for (name, version) in CRATES.into_iter().filter(|(name, _)| !dir().join(name).exists()) {
        // This fetches the crate and none of its dependencies.
        run(cargo(&format!("info --quiet {name}@{version}"))
            .current_dir(std::env::temp_dir())
            .stdout(std::process::Stdio::null()))?;
        let home = std::env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let registries =
            fs::read_dir(home.context("cargo has no home folder")?.join("registry/cache"))?.flatten();
        let archive = registries
            .map(|registry| registry.path().join(format!("{name}-{version}.crate")))
            .find(|path| path.exists());
        run(Command::new("tar")
            .arg("-xzf")
            .arg(archive.context("cargo did not keep the crate")?)
            .arg("-C")
            .arg(staging.path()))?;
        fs::rename(staging.path().join(format!("{name}-{version}")), dir().join(name))?;
    }
    if !dir().join("cutlass").exists() {
        let requirements = staging.path().join("requirements.txt");
        fs::write(&requirements, CUTLASS)?;
        let mut pip = Command::new(std::env::var_os("RTC_PYTHON").unwrap_or_else(|| "python3".into()));
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--no-user",
            "--require-hashes",
            "--requirement",
        ]);
        run(pip.arg(requirements).arg("--target").arg(staging.path().join("wheel")))?;
        fs::rename(staging.path().join("wheel/cutlass_library/source"), dir().join("cutlass"))?;
    }
    Ok(())
}
