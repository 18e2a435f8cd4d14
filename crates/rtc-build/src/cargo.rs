//! Directives for cargo. Each is one line, whatever the text in it.

use std::path::Path;

/// The variables that choose the toolkit.
const VARIABLES: [&str; 7] =
    ["RTC_TOOLKIT", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];

#[derive(Default)]
pub(crate) struct Directives(pub(crate) Vec<String>);

impl Directives {
    pub(crate) fn watch_environment<'a>(&mut self, also: impl Iterator<Item = &'a str>) {
        self.0.extend(
            VARIABLES.into_iter().chain(also).map(|name| format!("cargo::rerun-if-env-changed={name}")),
        );
    }

    /// A path that cargo cannot be told is covered by watching the nearest folder above it that it can.
    pub(crate) fn watch(&mut self, path: &Path) {
        let can_be_told = |text: &&str| !text.contains(['\n', '\r']) && text.trim() == *text;
        let watched = path
            .ancestors()
            .find_map(|path| path.to_str().filter(can_be_told))
            .filter(|text| !text.is_empty());
        self.0.push(format!("cargo::rerun-if-changed={}", watched.unwrap_or(".")));
    }

    pub(crate) fn print(&self) {
        for line in &self.0 {
            println!("{line}");
        }
    }

    /// `level` is `warning` or `error`.
    pub(crate) fn show(&mut self, level: &str, text: &str) {
        self.0.extend(
            text.split(['\n', '\r'])
                .filter(|line| !line.is_empty())
                .map(|line| format!("cargo::{level}={line}")),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_starts_a_directive_of_its_own() {
        let mut directives = Directives::default();
        directives.watch(Path::new("src/a\ncargo::rustc-cfg=x/k.h"));
        directives.show("warning", "one\rcargo::rustc-cfg=x");
        assert_eq!(
            directives.0,
            ["cargo::rerun-if-changed=src", "cargo::warning=one", "cargo::warning=cargo::rustc-cfg=x"]
        );
    }
}
