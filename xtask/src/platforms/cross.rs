//! Building for another system, and getting its tools.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};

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
        run(micromamba_create(&prefix).args(["--no-deps", &format!("rust-src={release}")]))?;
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

/// The folder of conda-forge's Python with pip for another system, such as `win-64`.
pub(super) fn python_for(platform: &str) -> Result<PathBuf> {
    let prefix = tools_dir()?.join(format!("python-{platform}"));
    if !prefix.is_dir() {
        run(micromamba_create(&prefix).args(["--platform", platform, "python=3.11", "pip"]))?;
    }
    Ok(prefix)
}

fn micromamba_create(prefix: &Path) -> Command {
    let mut command = Command::new("micromamba");
    command.args(["create", "-y", "-q", "-c", "conda-forge", "-p"]).arg(prefix);
    command
}
