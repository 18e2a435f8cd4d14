//! What nvcc takes from the machine: the host compiler and the environment.

use std::{
    env,
    io::Read,
    path::{Path, PathBuf},
};

use rtc_core::{Error, NvccOptions, options::FlagKind};
use serde::{Deserialize, Serialize};

use crate::sys;

pub(super) const CHOOSE_ANOTHER: &str = "Name another with NVCC_CCBIN or `-ccbin`";

/// The variables that reach nvcc and the host compiler, besides those that only say where programs are.
const VARIABLES: &[&str] = &[
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "CONDA_BUILD_SYSROOT",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "SOURCE_DATE_EPOCH",
];

/// The host compiler and the environment of one job. All of it is part of the key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Host {
    /// Its full path.
    pub(super) compiler: String,
    pub(super) variables: Vec<(String, String)>,
}

/// The names of the variables that can change what nvcc makes.
pub(crate) fn variables() -> impl Iterator<Item = &'static str> {
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"].into_iter().chain(VARIABLES.iter().copied())
}

/// The options as nvcc would see them in this process's environment.
pub(crate) fn with_environment(options: NvccOptions) -> NvccOptions {
    let words = |name| {
        let text = env::var(name).unwrap_or_default();
        // An unclosed quote is left as one word, which is then refused as an option.
        shlex::split(&text).unwrap_or(vec![text])
    };
    options.between(words("NVCC_PREPEND_FLAGS"), words("NVCC_APPEND_FLAGS"))
}

impl Host {
    /// Finds the host compiler as nvcc does.
    pub(crate) fn find(options: &NvccOptions) -> rtc_core::Result<Self> {
        let named =
            options.flags().iter().find_map(|flag| flag.value_of(FlagKind::HostCompiler)).map(PathBuf::from);
        let named = named.or_else(|| sys::variable("NVCC_CCBIN").map(PathBuf::from));
        let wanted = match named {
            Some(folder) if folder.is_dir() => folder.join("gcc"),
            Some(program) => program,
            None => PathBuf::from("gcc"),
        };
        let compiler = which::which(&wanted).map_err(|_| {
            Error::System(format!(
                "nvcc needs a host C++ compiler, and there is no {}. Install g++. {CHOOSE_ANOTHER}, or use the NVRTC \
                 front end, which needs none",
                wanted.display()
            ))
        })?;
        // Nix's compilers are scripts that take their options from variables. Any such wrapper may look for
        // the real compiler on the path.
        let is_wrapper = is_wrapper(&compiler);
        let is_passed = |name: &str| {
            VARIABLES.contains(&name) || is_wrapper && (name == "PATH" || name.starts_with("NIX_"))
        };
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut variables: Vec<_> =
            env::vars_os().filter_map(text).filter(|(name, _)| is_passed(name)).collect();
        variables.sort();
        Ok(Self { compiler: compiler.to_string_lossy().into_owned(), variables })
    }
}

/// Whether a compiler is a script, or a link to a program such as ccache.
fn is_wrapper(compiler: &Path) -> bool {
    let real = compiler.canonicalize().unwrap_or_default();
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let mut start = [0; 2];
    let is_script = std::fs::File::open(compiler).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"#!";
    is_script || !["gcc", "++", "clang"].iter().any(|part| name.contains(part))
}
