//! `cargo xtask valgrind`.

use anyhow::Result;

use crate::{
    LINKED,
    setup::{cargo_with_archive, run as execute, workspace},
};

/// The modules that make no call, or that watch the time, the memory or the signals of their process.
const SKIPPED: [&str; 3] = ["host::", "properties::", "toolkit::"];

/// Runs the tests of the direct calls on one release.
pub(crate) fn run() -> Result<()> {
    // Leaks are no errors here: the libraries have their own, and `two_thousand_compiles_do_not_leak` looks for ours.
    let suppressions = format!("--suppressions={}", workspace().join("xtask/valgrind.supp").display());
    let runner = ["valgrind", "--quiet", "--error-exitcode=9", "--trace-children=yes", &suppressions];
    let mut command =
        cargo_with_archive(LINKED, "test --workspace --all-features --test compilers --config")?;
    command.arg(format!(r#"target."cfg(all())".runner = {runner:?}"#)).args(["--", "--test-threads=1"]);
    let others = rtc_toolkit::Installer::versions()
        .filter(|version| *version != LINKED)
        .map(|version| format!("@{version}"));
    execute(
        command
            .args(SKIPPED.map(str::to_owned).into_iter().chain(others).map(|name| format!("--skip={name}"))),
    )
}
