//! `cargo xtask test`.

use std::{env, thread};

use anyhow::Result;
use rtc_toolkit::Installer;

use crate::{
    LINKED, NEWEST, corpus, downstream, fuzz, rerun,
    setup::{self, cargo, cargo_with_archive, run as execute},
};

/// Builds that leave features out. The tests' own build has them all.
const FEATURE_SETS: &[&str] = &[
    "-p rtc-core --no-default-features",
    "-p rtc-core --no-default-features --features nvrtc",
    "-p rtc-core --no-default-features --features nvvm",
    "-p rtc-core --no-default-features --features nvjitlink",
    "-p rtc-core --no-default-features --features nvfatbin",
    "-p rtc-core --no-default-features --features nvptx,half",
    "-p rtc-core --no-default-features --features ptxas",
    "-p rtc-driver --no-default-features",
    "-p rtc-cli -p rtc-build",
];

pub(crate) fn run() -> Result<()> {
    Installer::versions().try_for_each(|version| setup::toolkit(version).map(drop))?;
    corpus::download()?;
    let linked = |arguments: &str| cargo_with_archive(LINKED, arguments);

    execute(&mut cargo("fmt --all --check"))?;
    execute(&mut cargo("fmt --manifest-path examples/shipped/Cargo.toml --check"))?;
    execute(&mut cargo("fmt --manifest-path fuzz/Cargo.toml --check"))?;
    execute(&mut linked("clippy --locked --workspace --all-features --all-targets -- -D warnings")?)?;
    FEATURE_SETS.iter().try_for_each(|set| execute(&mut linked(&format!("clippy {set} -- -D warnings"))?))?;
    execute(linked("doc --workspace --all-features --no-deps")?.env("RUSTDOCFLAGS", "-D warnings"))?;

    let required = format!("toolkits,corpus,{}", env::var("RTC_TEST_REQUIRE").unwrap_or_default());
    // Some tests mostly wait, for a server or a deadline, so one more runs than there are cores.
    let threads = thread::available_parallelism()?.get() + 1;
    let tests = format!("test --workspace --all-features --no-fail-fast -- --test-threads={threads}");
    execute(linked(&tests)?.env("RTC_TEST_REQUIRE", required))?;
    run_examples()?;
    execute(setup::shipped("clippy --all-targets -- -D warnings")?.arg("--no-deps"))?;
    execute(&mut setup::shipped("test")?)?;
    rerun::check()?;
    fuzz::lint()?;
    downstream::check()?;
    // The newest archive has other constructors and more functions.
    execute(&mut cargo_with_archive(NEWEST, "run -p rtc-core --features nvptx --example ptx")?)
}

/// Runs the examples that need no GPU, as the test build left them.
fn run_examples() -> Result<()> {
    use rtc_toolkit::Component::{NvFatbin, NvJitLink, Nvrtc, Nvvm};
    let toolkit = setup::toolkit(LINKED)?;
    let with_library = [
        ("nvrtc_version", Nvrtc),
        ("nvvm_version", Nvvm),
        ("nvjitlink_version", NvJitLink),
        ("nvfatbin_version", NvFatbin),
    ];
    let plain = ["nvptx_version", "cuda", "nvvm_ir", "ptx", "link", "demo"].map(|name| (name, None));
    for (name, library) in with_library.map(|(name, library)| (name, Some(library))).into_iter().chain(plain)
    {
        let mut example = std::process::Command::new(setup::target_dir().join("debug/examples").join(name));
        example
            .args(library.map(|library| toolkit.path(library)).transpose()?)
            .stdout(std::process::Stdio::null());
        execute(
            example
                .env("RTC_TOOLKIT", toolkit.root())
                .env("RTC_CACHE_DIR", setup::target_dir().join("rtc-cache")),
        )?;
    }
    Ok(())
}
