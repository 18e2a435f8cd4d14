//! What the tasks share: the workspace, the toolkits and running programs.

use std::{env, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use rtc_toolkit::{Component, Installer, LICENCE_NOTICE, Toolkit, Version};

pub(crate) fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The pinned toolkit of `version`, installed now if it is absent.
pub(crate) fn toolkit(version: Version) -> Result<Toolkit> {
    let installer = Installer::new()?.with_curand(true);
    if installer.installed(version).is_none() {
        eprintln!("Installing CUDA {version} into {}. {LICENCE_NOTICE}", installer.folder().display());
    }
    Ok(installer.install(version)?)
}

/// A cargo command, with `arguments` split at spaces.
pub(crate) fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace()).args(arguments.split(' '));
    command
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
