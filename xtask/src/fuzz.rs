//! `cargo xtask fuzz`.

use std::{fs, process::Command};

use anyhow::Result;

use crate::setup::{self, cargo, run as execute};

const PARSERS: [&str; 8] = ["log", "ptx", "cubin", "includes", "nvcc", "entry", "frame", "record"];
/// libFuzzer's instrumentation, which the stable compiler has.
const FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// A cargo command for the fuzzer, with the versions that the workspace has tested.
fn fuzzer_cargo(arguments: &str, flags: &str) -> Result<Command> {
    let dir = setup::workspace().join("fuzz");
    let mut command = cargo(arguments);
    fs::copy(setup::workspace().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    command
        .current_dir(dir)
        .env("RUSTFLAGS", flags)
        .env("CARGO_TARGET_DIR", setup::target_dir().join("fuzz"));
    Ok(command)
}

pub(crate) fn lint() -> Result<()> {
    // The variable spares the build of libFuzzer itself, which only linking needs.
    execute(
        fuzzer_cargo("clippy -- -D warnings", "--cfg fuzzing")?.env("CUSTOM_LIBFUZZER_PATH", "/libunused.a"),
    )
}

pub(crate) fn run(seconds: u32, only: &[String]) -> Result<()> {
    let dir = setup::target_dir().join("fuzz");
    // With a target named, build scripts are not instrumented.
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    execute(&mut fuzzer_cargo(&format!("build --release --target {target}"), FLAGS)?)?;
    let chosen: Vec<_> =
        if only.is_empty() { PARSERS.into() } else { only.iter().map(String::as_str).collect() };
    chosen.into_iter().try_for_each(|parser| {
        fs::create_dir_all(dir.join(parser))?;
        let mut fuzzer = Command::new(dir.join(&target).join("release/rtc-fuzz"));
        fuzzer.args([parser, &format!("-max_total_time={seconds}"), "-timeout=10", "-max_len=16384"]);
        execute(fuzzer.env("RTC_FUZZ", parser).current_dir(&dir))
    })
}
