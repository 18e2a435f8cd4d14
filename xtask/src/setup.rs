//! What the tasks share: the workspace, the toolkits and running programs.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use rtc_toolkit::{Component, Installer, LICENCE_NOTICE, Toolkit, Version};

pub(crate) fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The pinned toolkit of `version`, installed now if it is absent.
pub(crate) fn toolkit(version: Version) -> Result<Toolkit> {
    install(Installer::new()?.with_curand(true), version)
}

fn install(installer: Installer, version: Version) -> Result<Toolkit> {
    if installer.installed(version).is_none() {
        eprintln!("Installing CUDA {version} into {}. {LICENCE_NOTICE}", installer.folder().display());
    }
    Ok(installer.install(version)?)
}

/// A cargo command, with `arguments` split at spaces.
pub(crate) fn cargo(arguments: &str) -> Command {
    in_workspace(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()), arguments)
}

/// The same for any program.
pub(crate) fn in_workspace(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(workspace()).args(arguments.split(' '));
    command
}

/// This process's `PATH`, with `folder` before all others.
pub(crate) fn path_starting_with(folder: &Path) -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([folder.to_owned()].into_iter().chain(env::split_paths(&inherited)))?)
}

/// A cargo command whose builds can link the nvPTXCompiler of CUDA `version`.
pub(crate) fn cargo_with_archive(version: Version, arguments: &str) -> Result<Command> {
    let mut command = cargo(arguments);
    command.env("NVPTX_ARCHIVE", toolkit(version)?.path(Component::PtxCompiler)?);
    Ok(command)
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let words: Vec<_> = [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    let line = words.join(" ");
    eprintln!("$ {line}");
    let status = command.status().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` failed: {status}");
    Ok(())
}

/// What a command prints, without the space around it.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

pub(crate) fn target_dir() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Makes sure that the search finds a complete toolkit, by installing the one that suits the driver.
pub(crate) fn any_toolkit() -> Result<()> {
    let driver = rtc_driver::System::query().ok().map(|system| system.driver);
    let is_usable = |toolkit: Toolkit| {
        toolkit.is_complete() && driver.is_none_or(|driver| toolkit.version().major <= driver.major)
    };
    if Toolkit::find().is_ok_and(is_usable) {
        Ok(())
    } else {
        install(Installer::new()?, Installer::version_for(driver)).map(drop)
    }
}

/// A cargo command for `examples/shipped`, whose build script needs a toolkit.
pub(crate) fn shipped(arguments: &str) -> Result<Command> {
    let dir = workspace().join("examples/shipped");
    let mut command = cargo(arguments);
    // It builds with the versions that the workspace has tested.
    std::fs::copy(workspace().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    command
        .current_dir(dir)
        .env("CARGO_TARGET_DIR", target_dir())
        .env("RTC_TOOLKIT", toolkit(crate::LINKED)?.root());
    Ok(command)
}
