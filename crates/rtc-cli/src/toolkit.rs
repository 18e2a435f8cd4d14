//! `rtc toolkit`.

use rtc_driver::System;
use rtc_jit::{
    Toolkit,
    core::toolkit::{Component, Installer, LICENCE_NOTICE, Search},
};
use serde_json::{Value, json};

use crate::{
    args::ToolkitCommand,
    output, progress,
    status::{Result, Status},
};

pub(crate) fn run(command: ToolkitCommand) -> Result<Status> {
    match command {
        ToolkitCommand::List { json } => {
            let selected = Toolkit::find()?;
            for toolkit in Search::from_env().all() {
                let is_selected = toolkit == selected;
                if json {
                    output::json_line(&object(&toolkit, is_selected))?
                } else {
                    output::to_stdout(format!("{}\n", line(&toolkit, is_selected)).as_bytes())?
                }
            }
        }
        ToolkitCommand::Install { version, curand } => {
            let version = version
                .unwrap_or_else(|| Installer::version_for(System::query().ok().map(|system| system.driver)));
            let installer = Installer::new()?.with_curand(curand);
            output::tell(&format!("{LICENCE_NOTICE}\n"));
            let toolkit = progress::during("Installing", || installer.install(version))?;
            output::to_stdout(
                format!("CUDA {version} is installed in {}\n", toolkit.root().display()).as_bytes(),
            )?;
            if let Some(other) = Toolkit::find().ok().filter(|other| *other != toolkit) {
                let other = line(&other, false);
                let root = toolkit.root().display();
                output::tell(&format!(
                    "The search still finds {} first. To use this one, set RTC_TOOLKIT={root}\n",
                    other.trim()
                ));
            }
        }
    }
    Ok(Status::Done)
}

pub(crate) fn line(toolkit: &Toolkit, is_selected: bool) -> String {
    let note = if toolkit.is_complete() { "" } else { " (incomplete)" };
    format!(
        "{} CUDA {} {}{note}",
        if is_selected { '*' } else { ' ' },
        toolkit.version(),
        toolkit.root().display()
    )
}

pub(crate) fn object(toolkit: &Toolkit, is_selected: bool) -> Value {
    let file = |component: &Component| {
        (component.to_string(), Value::from(toolkit.path(*component).ok().map(|path| path.to_string_lossy())))
    };
    json!({
        "version": toolkit.version().to_string(),
        "root": toolkit.root().to_string_lossy(),
        "selected": is_selected,
        "complete": toolkit.is_complete(),
        "files": Component::ALL.iter().map(file).collect::<serde_json::Map<_, _>>(),
        "include_dirs": toolkit.include_dirs().iter().map(|dir| dir.to_string_lossy()).collect::<Value>(),
    })
}
