//! What an option is for, so that no other code has to know how the compilers spell it.

use super::Flag;

/// What a [`Flag`] of NVRTC, nvcc or the assembler is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FlagKind {
    /// `-I`.
    IncludeDir,
    /// nvcc's `-isystem`.
    SystemIncludeDir,
    /// `-include`.
    PreInclude,
    /// `-D`.
    Define,
    /// `-U`.
    Undefine,
    /// `-std`.
    Standard,
    /// nvcc's `-ccbin`.
    HostCompiler,
    /// Debug information for device code.
    Debug,
    /// `-lineinfo`.
    LineInfo,
    /// `-dlto`.
    Lto,
    /// One of NVRTC's options for precompiled headers.
    PrecompiledHeader,
    /// NVRTC's `--use-bundled-headers`.
    BundledHeaders,
    /// nvcc's `--expt-relaxed-constexpr` or `--extended-lambda`.
    LanguageExtension,
    /// Any other.
    Other,
}

impl Flag {
    /// What it is for.
    pub fn kind(&self) -> FlagKind {
        // Both compilers take most long names after one dash too.
        match self.name().trim_start_matches('-') {
            "include-path" => FlagKind::IncludeDir,
            "system-include" => FlagKind::SystemIncludeDir,
            "pre-include" => FlagKind::PreInclude,
            "define-macro" => FlagKind::Define,
            "undefine-macro" => FlagKind::Undefine,
            "std" => FlagKind::Standard,
            "compiler-bindir" => FlagKind::HostCompiler,
            "device-debug" => FlagKind::Debug,
            "generate-line-info" => FlagKind::LineInfo,
            "dlink-time-opt" => FlagKind::Lto,
            "pch"
            | "pch-dir"
            | "pch-verbose"
            | "pch-messages"
            | "create-pch"
            | "use-pch"
            | "instantiate-templates-in-pch" => FlagKind::PrecompiledHeader,
            "use-bundled-headers" => FlagKind::BundledHeaders,
            "expt-relaxed-constexpr" | "extended-lambda" | "expt-extended-lambda" => {
                FlagKind::LanguageExtension
            }
            _ => FlagKind::Other,
        }
    }

    /// Its value, if it is of this kind.
    pub fn value_of(&self, kind: FlagKind) -> Option<&str> {
        self.value().filter(|_| self.kind() == kind)
    }

    /// Whether it makes the code record the files and lines of its source.
    pub fn asks_for_line_tables(&self) -> bool {
        matches!(self.kind(), FlagKind::Debug | FlagKind::LineInfo)
    }

    /// Whether it chooses the number of threads of the compiler or of the assembler.
    pub fn sets_threads(&self) -> bool {
        let forwarded = self.value().filter(|_| self.name() == "--ptxas-options").unwrap_or_default();
        self.name().contains("split-compile") || forwarded.contains("split-compile")
    }

    /// The folder that it adds to the search for headers, if it is such an option.
    pub fn include_dir(&self) -> Option<&str> {
        self.value_of(FlagKind::IncludeDir)
    }

    /// The `NAME` or `NAME=VALUE` of the macro that it defines, if it is such an option.
    pub fn definition(&self) -> Option<&str> {
        self.value_of(FlagKind::Define)
    }

    /// The header that it includes before the source, if it is such an option.
    pub fn pre_include(&self) -> Option<&str> {
        self.value_of(FlagKind::PreInclude)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arch, NvrtcOptions};

    #[test]
    fn an_option_is_known_by_its_whole_name() {
        let kind = |option: &str| NvrtcOptions::new(Arch::sm(90)).raw(option).flags()[0].kind();
        assert_eq!(["-pch", "--pch-verbose=true", "-use-pch=a"].map(kind), [FlagKind::PrecompiledHeader; 3]);
        assert_eq!(
            ["--no-pch-yet", "-Dpch", "-Ipch"].map(kind),
            [FlagKind::Other, FlagKind::Define, FlagKind::IncludeDir]
        );
    }
}
