//! A few tests for Linux on aarch64, under qemu and against NVIDIA's real libraries.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::cross;
use crate::{LINKED, setup::run};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const PACKAGES: &str = "-p rtc-tests -p rtc-cli --no-default-features";
const EMULATOR: &str = "qemu-aarch64-static -L /usr/aarch64-linux-gnu";
/// An emulated compile takes several seconds, so only the tests with this in their names run.
const FILTER: &str = "platform::";

pub(super) fn test(arguments: &[String]) -> Result<()> {
    cross::install_packages(&["qemu-user-static", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
    let data_dir = cross::tools_dir()?.join("arm");

    let cargo_in_qemu = |arguments: &str| -> Result<Command> {
        let mut command = cross::cargo_for(TARGET, arguments)?;
        command
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR)
            .env("XDG_DATA_HOME", &data_dir)
            .env("RTC_TEST_REQUIRE", "cuda-13.0");
        Ok(command)
    };
    run(&mut cargo_in_qemu(&format!("build {PACKAGES} --bin rtc --example batch"))?)?;
    let build_dir = cross::build_dir().join(TARGET).join("debug");

    let python_home = cross::python_for("linux-aarch64")?;
    let python = starter(&python_home.join("bin/python3.11"), "\"$0\"")?;
    let mut rtc = Command::new(starter(&build_dir.join("rtc"), "rtc")?);
    rtc.env("XDG_DATA_HOME", &data_dir).env("RTC_PYTHON", python).env("PYTHONHOME", python_home);
    run(rtc.args(["toolkit", "install", &LINKED.to_string(), "--curand"]))?;

    let worker = starter(&build_dir.join("examples/batch"), "rtc-worker")?;
    let filter = if arguments.is_empty() { &[FILTER.to_owned()][..] } else { arguments };
    run(cargo_in_qemu(&format!("test {PACKAGES} --test engine"))?
        .env("RTC_WORKER", worker)
        .arg("--")
        .args(filter))
}

/// Writes a script that runs `program` in the emulator, with the shell's word `name` as its `argv[0]`. An emulated
/// program cannot start another by itself.
fn starter(program: &Path, name: &str) -> Result<PathBuf> {
    let script = program.with_added_extension("sh");
    fs::write(&script, format!("#!/bin/sh\nexec {EMULATOR} -0 {name} \"${{0%.sh}}\" \"$@\"\n"))?;
    run(Command::new("chmod").arg("+x").arg(&script))?;
    Ok(script)
}
