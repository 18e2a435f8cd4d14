//! Building for another system, and getting its tools and NVIDIA's wheels for it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use rtc_toolkit::{Installer, LICENCE_NOTICE, Version};

use crate::setup::{cargo, output, run, target_dir};

/// Holds what is downloaded, so that `cargo clean` leaves it.
pub(super) fn tools_dir() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    Ok(cache.join("rtc-platforms"))
}

pub(super) fn build_dir() -> PathBuf {
    target_dir().join("platforms")
}

/// A cargo command for `target`. Unless the standard library for that is installed, it is built from source.
pub(super) fn cargo_for(target: &str, arguments: &str) -> Result<Command> {
    let mut command = cargo(arguments);
    command.args(["--target", target]).env("CARGO_TARGET_DIR", build_dir());
    let libraries =
        PathBuf::from(output(Command::new("rustc").args(["--print", "sysroot"]))?).join("lib/rustlib");
    if !libraries.join(target).is_dir() {
        command.arg("-Zbuild-std=std,panic_unwind,panic_abort").env("RUSTC_BOOTSTRAP", "1");
        if !libraries.join("src").is_dir() {
            command.env("__CARGO_TESTS_ONLY_SRC_ROOT", standard_library_source()?);
        }
    }
    Ok(command)
}

fn standard_library_source() -> Result<PathBuf> {
    let version = output(Command::new("rustc").arg("--version"))?;
    let release = version.split(' ').nth(1).context("rustc gave no version")?;
    let prefix = tools_dir()?.join(format!("rust-src-{release}"));
    let source = prefix.join("lib/rustlib/src/rust/library");
    if !source.is_dir() {
        run(Command::new("micromamba")
            .args([
                "create",
                "-y",
                "-q",
                "--no-deps",
                "-c",
                "conda-forge",
                &format!("rust-src={release}"),
                "-p",
            ])
            .arg(prefix))?;
    }
    Ok(source)
}

/// Installs those of the system's packages that are absent.
pub(super) fn install_packages(packages: &[&str]) -> Result<()> {
    let mut query = Command::new("dpkg");
    if query.arg("-s").args(packages).stdout(Stdio::null()).stderr(Stdio::null()).status()?.success() {
        return Ok(());
    }
    let is_root = output(Command::new("id").arg("-u"))? == "0";
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).stdout(Stdio::null());
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "-y", "--no-install-recommends"]).args(packages))
}

/// Puts the pinned wheels for pip's `platforms` where `rtc toolkit install` would, below `data_dir`.
pub(super) fn install_wheels(data_dir: &Path, version: Version, platforms: &[&str]) -> Result<()> {
    let toolkits = data_dir.join("rtc/toolkits");
    let destination = toolkits.join(version.to_string());
    if destination.is_dir() {
        return Ok(());
    }
    eprintln!("Installing CUDA {version} into {}. {LICENCE_NOTICE}", toolkits.display());
    fs::create_dir_all(&toolkits)?;
    let staging = tempfile::tempdir_in(&toolkits)?;
    let requirements = staging.path().join("requirements.txt");
    fs::write(&requirements, Installer::new()?.with_curand(true).requirements(version)?)?;
    let wheels = staging.path().join("wheels");
    run(Command::new("python3")
        .args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"])
        .args(platforms.iter().map(|platform| format!("--platform={platform}")))
        .args(["--require-hashes", "--requirement"])
        .args([&requirements, Path::new("--target"), &wheels]))?;
    Ok(fs::rename(wheels, destination)?)
}
