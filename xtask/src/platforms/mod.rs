//! `cargo xtask platforms`, which runs on x86-64 Debian or Ubuntu.

mod arm;
mod cross;
mod windows;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::setup::{cargo, output, run as execute};

/// What can be run alone.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    /// The targets that are only compiled, and the weight of the lightest layers
    Check,
    /// Windows, under Wine
    Windows,
    /// Linux on aarch64, under qemu
    Arm,
}

pub(crate) fn run(only: Option<Part>, arguments: &[String]) -> Result<()> {
    let is_wanted = |part| only.is_none_or(|only| only == part);
    if is_wanted(Part::Check) {
        check_weight()?;
        check_targets()?;
    }
    if is_wanted(Part::Windows) {
        windows::test(arguments)?;
    }
    if is_wanted(Part::Arm) {
        arm::test(arguments)?;
    }
    Ok(())
}

fn check_weight() -> Result<()> {
    const MOST_PACKAGES: usize = 25;
    let tree = output(&mut cargo("tree -p rtc-driver --no-default-features -e normal,build --prefix none"))?;
    let packages: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    ensure!(packages.len() <= MOST_PACKAGES, "rtc-driver without `jit` pulls {packages:#?}");
    Ok(())
}

fn check_targets() -> Result<()> {
    // BLAKE3's assembly would need each target's C compiler.
    const EVERY_CRATE: &str = "-p rtc-cli -p rtc-build -p rtc-jit --features blake3/pure";
    for (target, crates) in [
        ("x86_64-pc-windows-msvc", EVERY_CRATE),
        ("aarch64-apple-darwin", EVERY_CRATE),
        ("x86_64-unknown-linux-musl", EVERY_CRATE),
        ("wasm32-unknown-unknown", "-p rtc-core --no-default-features"),
    ] {
        execute(cross::cargo_for(target, &format!("clippy {crates}"))?.args(["--", "-D", "warnings"]))?;
    }
    Ok(())
}
