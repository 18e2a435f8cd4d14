//! Checks that rtc-driver forces no CUDA version and no link mode on a crate that also uses cudarc.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;

use crate::setup::{self, cargo, run};

/// The features that the crate asks of cudarc, and the release that an `nvcc` on its `PATH` reports.
/// cudarc does not build beside a release that it does not know, unless the crate names a version.
const CHOICES: [(&str, Option<&str>); 4] = [
    (r#""cuda-12080""#, None),
    (r#""cuda-13000""#, Some("13.9")),
    ("", None),
    (r#""cuda-11080", "dynamic-linking""#, None),
];

pub(crate) fn check() -> Result<()> {
    // Outside the workspace, whose `.cargo/config.toml` names a version.
    let dir = tempfile::tempdir()?;
    let dir = dir.path().to_owned();
    fs::create_dir_all(dir.join("src"))?;
    fs::copy(setup::workspace().join("crates/rtc-driver/examples/saxpy.rs"), dir.join("src/main.rs"))?;
    fs::copy(setup::workspace().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    let driver = setup::workspace().join("crates/rtc-driver");
    for (features, nvcc) in CHOICES {
        let manifest = format!(
            "[package]\nname = \"downstream\"\nedition = \"2024\"\n[workspace]\n[profile.dev.package.\"*\"]\ndebug = false\n[dependencies]\n\
             rtc-driver = {{ path = {driver:?} }}\ncudarc = {{ version = \"0.19\", default-features = false, features = [{features}] }}\n"
        );
        fs::write(dir.join("Cargo.toml"), manifest)?;
        let mut command = cargo("check --quiet");
        command
            .current_dir(&dir)
            .env("CARGO_TARGET_DIR", setup::target_dir())
            .env_remove("CUDARC_CUDA_VERSION");
        if let Some(release) = nvcc {
            let banner = format!(
                "nvcc: NVIDIA (R) Cuda compiler driver\nCopyright\nBuilt on\nCuda compilation tools, release {release}, V{release}.1"
            );
            fs::write(dir.join("nvcc"), format!("#!/bin/sh\necho '{banner}'\n"))?;
            fs::set_permissions(dir.join("nvcc"), fs::Permissions::from_mode(0o755))?;
            // cudarc's build script watches this variable and not `PATH`.
            command.env("PATH", setup::path_starting_with(&dir)?).env("CUDA_HOME", &dir);
        }
        eprintln!("cudarc features: [{features}], nvcc: {}", nvcc.unwrap_or("none"));
        run(&mut command)?;
    }
    Ok(())
}
