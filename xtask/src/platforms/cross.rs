//! Building for another system, and getting its tools.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};

use crate::setup::{cargo, in_workspace, output, path_starting_with, run, target_dir};

/// The newest Rust that conda-forge has. It builds for other systems where the installed one cannot.
const SPARE_RUST: &str = "1.96.0";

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
    let libraries =
        PathBuf::from(output(Command::new("rustc").args(["--print", "sysroot"]))?).join("lib/rustlib");
    let has_target = libraries.join(target).is_dir();
    let mut command =
        if has_target || libraries.join("src").is_dir() { cargo(arguments) } else { spare_cargo(arguments)? };
    command
        .args(["--target", target])
        .env("CARGO_TARGET_DIR", build_dir())
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    if !has_target {
        command.arg("-Zbuild-std=std,panic_unwind,panic_abort").env("RUSTC_BOOTSTRAP", "1");
    }
    Ok(command)
}

/// A command for conda-forge's Rust, which has the standard library's source. That source fits no other release.
fn spare_cargo(arguments: &str) -> Result<Command> {
    let prefix = tools_dir()?.join(format!("rust-{SPARE_RUST}"));
    let programs = prefix.join("bin");
    if !programs.is_dir() {
        let packages = ["rust", "rust-std-x86_64-unknown-linux-gnu", "rust-src"];
        run(micromamba_create(&prefix)
            .arg("--no-deps")
            .args(packages.map(|name| format!("{name}={SPARE_RUST}"))))?;
    }
    eprintln!(
        "Using Rust {SPARE_RUST} for this target. After `rustup component add rust-src`, your own is used."
    );
    let mut command = in_workspace(programs.join("cargo"), arguments);
    command.arg("--ignore-rust-version").env("PATH", path_starting_with(&programs)?);
    // rustup points these at the Rust that runs this program.
    for name in ["CARGO", "RUSTC", "LD_LIBRARY_PATH"] {
        command.env_remove(name);
    }
    Ok(command)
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
