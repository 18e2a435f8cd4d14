//! A few tests for Linux on aarch64, under qemu and against NVIDIA's real libraries.

use std::{fs, process::Command};

use anyhow::Result;

use super::cross;
use crate::{LINKED, setup::run};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const EMULATOR: &str = "qemu-aarch64-static -L /usr/aarch64-linux-gnu";
/// An emulated compile takes several seconds, so only the tests with this in their names run.
const FILTER: &str = "platform::";

pub(super) fn test(arguments: &[String]) -> Result<()> {
    cross::install_packages(&["qemu-user-static", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
    let data_dir = cross::tools_dir()?.join("arm");
    let platforms = ["manylinux2014_aarch64", "manylinux_2_27_aarch64", "manylinux_2_28_aarch64"];
    cross::install_wheels(&data_dir, LINKED, &platforms)?;

    let cargo_in_qemu = |arguments: &str| -> Result<Command> {
        let mut command = cross::cargo_for(TARGET, arguments)?;
        command
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR)
            .env("XDG_DATA_HOME", &data_dir)
            .env("RTC_TEST_REQUIRE", "cuda-13.0");
        Ok(command)
    };
    run(&mut cargo_in_qemu("build -p rtc-tests --no-default-features --example batch")?)?;
    // An emulated program cannot start another by itself, so a script starts the workers.
    let worker = cross::build_dir().join(TARGET).join("debug/examples/batch.sh");
    fs::write(&worker, format!("#!/bin/sh\nexec {EMULATOR} -0 rtc-worker \"${{0%.sh}}\" \"$@\"\n"))?;
    run(Command::new("chmod").arg("+x").arg(&worker))?;

    let filter = if arguments.is_empty() { &[FILTER.to_owned()][..] } else { arguments };
    run(cargo_in_qemu("test -p rtc-tests --no-default-features --test engine")?
        .env("RTC_WORKER", worker)
        .arg("--")
        .args(filter))
}
