//! The tests for Windows, under Wine and against NVIDIA's real DLLs.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use rtc_toolkit::Version;

use super::cross;
use crate::{
    LINKED,
    setup::{self, cargo, output, run},
};

const TARGET: &str = "x86_64-pc-windows-gnu";
const PACKAGES: &str = "-p rtc-tests -p rtc-cli --no-default-features";
/// These are slow under Wine, so they run only when they are named.
const SLOW: [&str; 8] = [
    "@12.9",
    "differential::",
    "headers::standard_headers_mix",
    "headers::what_nvcc_shows",
    "meaning::what_nvrtc_lacks",
    "on_demand::",
    "properties::",
    "supply::",
];

pub(super) fn test(arguments: &[String]) -> Result<()> {
    cross::install_packages(&["wine", "wine64", "gcc-mingw-w64-x86-64"])?;
    let prefix = cross::tools_dir()?.join("wine");
    let versions = if arguments.is_empty() { &[LINKED][..] } else { &[Version::new(12, 9), LINKED] };
    let required = Vec::from_iter(versions.iter().map(|version| format!("cuda-{version}"))).join(",");
    let in_wine = |mut command: Command| {
        command
            .env("WINEPREFIX", &prefix)
            .env("WINEDEBUG", "-all")
            // A crash must end its process, and not open a debugger.
            .env("WINEDLLOVERRIDES", "winedbg.exe=d;mscoree=d;mshtml=d")
            .env("LC_ALL", "C.UTF-8")
            .env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine")
            .env("RTC_TEST_REQUIRE", &required);
        command
    };
    prepare(&prefix, in_wine(Command::new("wine")))?;
    let cargo_in_wine = |arguments: &str| cross::cargo_for(TARGET, arguments).map(in_wine);

    let python = python()?;
    run(&mut cargo_in_wine(&format!("build {PACKAGES} --bin rtc --example plugin --example batch"))?)?;
    let build_dir = cross::build_dir().join(TARGET).join("debug");
    for version in versions {
        let mut wine = in_wine(Command::new("wine"));
        wine.arg(build_dir.join("rtc.exe")).env("RTC_PYTHON", &python);
        run(wine.args(["toolkit", "install", &version.to_string(), "--curand"]))?;
    }
    let suites = format!("test {PACKAGES} --no-fail-fast --test compilers --test engine --test cli");
    let skipped = SLOW.iter().filter(|_| arguments.is_empty()).map(|name| format!("--skip={name}"));
    run(cargo_in_wine(&suites)?.arg("--").args(arguments).args(skipped))?;
    if !arguments.is_empty() {
        return Ok(());
    }

    let mut batch = in_wine(Command::new("wine"));
    let on_windows = output(batch.arg(build_dir.join("examples/batch.exe")))?;
    setup::toolkit(LINKED)?;
    let on_linux = output(&mut cargo("run --quiet -p rtc-tests --example batch"))?;
    ensure!(on_windows == on_linux, "the batch has {on_windows} on Windows, and {on_linux} on Linux");
    Ok(())
}

fn python() -> Result<PathBuf> {
    let prefix = cross::python_for("win-64")?;
    // micromamba puts pip where Linux would have it, and to Wine that `lib` is the same folder as Python's `Lib`.
    let misplaced = prefix.join("lib");
    if misplaced.is_dir() {
        fs::remove_dir_all(prefix.join("Lib/site-packages"))?;
        fs::rename(misplaced.join("python3.11/site-packages"), prefix.join("Lib/site-packages"))?;
        fs::remove_dir_all(misplaced)?;
    }
    Ok(prefix.join("python.exe"))
}

/// Makes Wine's folder.
fn prepare(prefix: &Path, mut wine: Command) -> Result<()> {
    // Rust's standard library needs this function, which Wine has only from release 9.
    const RANDOM: &str = "int SystemFunction036(void*, unsigned);
        __declspec(dllexport) int ProcessPrng(void* to, unsigned long long size) {
            return SystemFunction036(to, size) & 1;
        }";
    fs::create_dir_all(prefix)?;
    run(wine.args(["cmd", "/c", "exit"]))?;
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !library.exists() {
        let source = prefix.join("random.c");
        fs::write(&source, RANDOM)?;
        run(Command::new("x86_64-w64-mingw32-gcc")
            .args(["-shared", "-o"])
            .args([library, source])
            .arg("-ladvapi32"))?;
    }
    Ok(())
}
