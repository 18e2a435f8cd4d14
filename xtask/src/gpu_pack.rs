//! `cargo xtask gpu-pack`.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{
    LINKED, NEWEST, corpus,
    setup::{self, cargo, cargo_with_archive, run as execute},
};

const EXAMPLES: [&str; 8] =
    ["demo", "background", "tma", "saxpy", "generic", "autotune", "expression", "reload"];

/// Runs a build and returns the executables that it made.
fn executables(mut build: Command) -> Result<Vec<(String, PathBuf)>> {
    let output = build
        .args(["--release", "--message-format=json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "the build failed");
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>().flatten();
    Ok(messages
        .filter_map(|message| {
            Some((message["target"]["name"].as_str()?.to_owned(), message["executable"].as_str()?.into()))
        })
        .collect())
}

pub(crate) fn run() -> Result<()> {
    corpus::download()?;
    let staging = tempfile::tempdir()?;
    let pack = staging.path().join("gpu-pack");
    fs::create_dir(&pack)?;
    let copy = |build, names: &[&str]| {
        let built = executables(build)?;
        names.iter().try_for_each(|name| {
            let (_, path) = built
                .iter()
                .find(|(built, _)| built == name)
                .with_context(|| format!("{name} was not built"))?;
            execute(Command::new("strip").arg(path).arg("-o").arg(pack.join(name)))
        })
    };
    // Only the tests link nvPTXCompiler, which adds 40 MB to each executable.
    copy(cargo_with_archive(LINKED, "build -p rtc-tests --features nvptx --test gpu")?, &["gpu"])?;
    copy(
        cargo("build -p rtc-cli -p rtc-tests -p rtc-driver --bins --examples"),
        &[&["rtc", "bench"][..], &EXAMPLES].concat(),
    )?;
    copy(setup::shipped("build")?, &["shipped"])?;
    fs::write(pack.join("run"), include_str!("gpu_pack.sh").replace("@EXAMPLES@", &EXAMPLES.join(" ")))?;

    for part in ["candle-kernels/src", "cutlass/include", "dfdx/src"] {
        let destination = pack.join("corpus").join(part);
        fs::create_dir_all(&destination)?;
        execute(Command::new("cp").arg("-rT").arg(corpus::dir().join(part)).arg(destination))?;
    }
    let source = staging.path().join("k.cu");
    fs::write(&source, "extern \"C\" __global__ void k(float* p) { *p += 1.5f; }")?;
    let mut rtc = Command::new(pack.join("rtc"));
    rtc.args(["compile", "--no-cache", "--emit=fatbin", "-o"])
        .arg(pack.join("corpus/from-13.5.fatbin"))
        .arg(source);
    execute(
        rtc.args([75, 80, 90, 100, 110, 120].map(|number| format!("--arch=sm_{number}")))
            .env("RTC_TOOLKIT", setup::toolkit(NEWEST)?.root()),
    )?;

    let bundle = setup::target_dir().join("gpu-pack.tar.gz");
    execute(Command::new("tar").arg("-czf").arg(&bundle).arg("-C").arg(staging.path()).arg("gpu-pack"))?;
    println!(
        "{} ({} MiB). On the GPU host: tar -xf gpu-pack.tar.gz && sh gpu-pack/run",
        bundle.display(),
        bundle.metadata()?.len() >> 20
    );
    Ok(())
}
