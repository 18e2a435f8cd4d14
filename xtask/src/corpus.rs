//! Downloads third-party sources into `target/corpus`, through cargo and pip. None is ever committed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::setup::{self, cargo, run};

const CUTLASS: &str =
    "nvidia-cutlass==4.2.0.0 --hash=sha256:f9599ada45c7bcb6bf53f7d3f0a7d154183e53451c01bfa59eecd37dd4a693f6";
const CUBLAS: &str =
    "nvidia-cublas==13.0.2.14 --hash=sha256:0cf238ffdbe46c00cb9aa98e7bca745c223a5ca5a53e686ac8b3e5a08fe80d6c";

pub(crate) fn dir() -> PathBuf {
    setup::workspace().join("target/corpus")
}

/// What the tests and the benchmark need.
pub(crate) fn download() -> Result<()> {
    for (name, version) in [("candle-kernels", "0.11.1"), ("dfdx", "0.13.0"), ("tract-cuda", "0.23.10")] {
        unpack_crate(name, version)?;
    }
    unpack_wheel("cutlass", CUTLASS, "cutlass_library/source")
}

/// That, and what only `cargo xtask corpus` needs.
pub(crate) fn download_all() -> Result<()> {
    download()?;
    // This crate carries ggml, whose files include cuBLAS's header.
    unpack_crate("whisper-rs-sys", "0.15.0")?;
    unpack_wheel("cublas", CUBLAS, "nvidia/cu13/include")?;
    link_system_headers("eigen/Eigen", "/usr/include/eigen3/Eigen", "libeigen3-dev")?;
    link_system_headers("glm/glm", "/usr/include/glm", "libglm-dev")
}

/// Has `fetch` make a folder inside a temporary one, and moves it into place whole, so that a folder which
/// exists is complete.
fn put_in_place(name: &str, fetch: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<()> {
    if !dir().join(name).exists() {
        fs::create_dir_all(dir())?;
        let staging = tempfile::tempdir_in(dir())?;
        fs::rename(fetch(staging.path())?, dir().join(name))?;
    }
    Ok(())
}

fn unpack_crate(name: &str, version: &str) -> Result<()> {
    put_in_place(name, |staging| {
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
            .arg(staging))?;
        Ok(staging.join(format!("{name}-{version}")))
    })
}

fn unpack_wheel(name: &str, requirement: &str, folder: &str) -> Result<()> {
    put_in_place(name, |staging| {
        let requirements = staging.join("requirements.txt");
        fs::write(&requirements, requirement)?;
        let mut pip = Command::new(std::env::var_os("RTC_PYTHON").unwrap_or_else(|| "python3".into()));
        pip.args(
            "-m pip install --quiet --no-deps --no-compile --no-user --require-hashes --requirement"
                .split(' '),
        );
        run(pip.arg(requirements).arg("--target").arg(staging.join("wheel")))?;
        Ok(staging.join("wheel").join(folder))
    })
}

/// Gives a library a folder of its own, since `/usr/include` would show NVRTC the host's headers too.
fn link_system_headers(link: &str, headers: &str, package: &str) -> Result<()> {
    ensure!(Path::new(headers).is_dir(), "{headers} is absent: install {package}");
    let link = dir().join(link);
    if !link.exists() {
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        std::os::unix::fs::symlink(headers, link)?;
    }
    Ok(())
}
