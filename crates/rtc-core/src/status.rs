//! The libraries' status codes, with their names and descriptions.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One of NVIDIA's five libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Library {
    /// NVRTC.
    Nvrtc,
    /// libNVVM.
    Nvvm,
    /// nvPTXCompiler.
    PtxCompiler,
    /// nvJitLink.
    NvJitLink,
    /// nvFatbin.
    NvFatbin,
    /// nvcc, which is a program.
    Nvcc,
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nvrtc => "NVRTC",
            Self::Nvvm => "libNVVM",
            Self::PtxCompiler => "nvPTXCompiler",
            Self::NvJitLink => "nvJitLink",
            Self::NvFatbin => "nvFatbin",
            Self::Nvcc => "nvcc",
        })
    }
}

/// A library's status code. The types are the `*-sys` crates' integer newtypes, so unknown values survive.
pub trait Status: Copy {
    /// The library that returns it.
    const LIBRARY: Library;

    /// The number.
    fn raw(self) -> u32;

    /// The name of the constant in NVIDIA's header, or `None` for a newer code.
    fn name(self) -> Option<&'static str>;

    /// What it means.
    fn description(self) -> &'static str;

    /// `Ok` for success, which is 0 in every library.
    ///
    /// # Errors
    /// Any other status, with its name and description.
    fn check(self) -> Result<(), Code> {
        if self.raw() == 0 {
            return Ok(());
        }
        let name = self.name().map(str::to_owned);
        let description = self.description().to_owned();
        Err(Code { library: Self::LIBRARY, raw: self.raw(), name, description })
    }
}

/// A failed [`Status`] of any library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Code {
    /// The library that returned it.
    pub library: Library,
    /// The number.
    pub raw: u32,
    /// The name of the constant, or `None` for a code newer than this crate.
    pub name: Option<String>,
    /// What it means.
    pub description: String,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} ({name})", self.description),
            None => write!(f, "{} ({})", self.description, self.raw),
        }
    }
}

/// Implements [`Status`] from a table of descriptions by number.
macro_rules! status {
    ($type:ty, $library:ident, $descriptions:expr) => {
        impl Status for $type {
            const LIBRARY: Library = Library::$library;

            fn raw(self) -> u32 {
                self.0
            }

            fn name(self) -> Option<&'static str> {
                <$type>::name(self)
            }

            fn description(self) -> &'static str {
                $descriptions.get(self.0 as usize).copied().unwrap_or("unknown status")
            }
        }
    };
}

#[cfg(feature = "nvrtc")]
status!(
    nvrtc_sys::nvrtcResult,
    Nvrtc,
    [
        "success",
        "out of memory",
        "the program could not be created",
        "invalid input",
        "invalid program handle",
        "invalid option",
        "the source has errors",
        "the builtins library or the bundled headers failed",
        "name expressions must be added before compiling",
        "lowered names exist only after compiling",
        "unknown name expression",
        "internal error",
        "the timing file could not be written",
        "no precompiled header was attempted",
        "the heap for precompiled headers is too small",
        "the precompiled header could not be created",
        "cancelled",
        "the time trace could not be written",
        "another process holds the lock",
    ]
);

#[cfg(feature = "nvvm")]
status!(
    nvvm_sys::nvvmResult,
    Nvvm,
    [
        "success",
        "out of memory",
        "the program could not be created",
        "the IR is of another version",
        "invalid input",
        "invalid program handle",
        "the IR is invalid",
        "invalid option",
        "the program has no module",
        "the IR could not be compiled",
        "cancelled",
    ]
);

#[cfg(feature = "nvptx")]
status!(
    nvptx_sys::nvPTXCompileResult,
    PtxCompiler,
    [
        "success",
        "invalid compiler handle",
        "invalid input",
        "the PTX has errors",
        "internal error",
        "out of memory",
        "nothing has been compiled yet",
        "the PTX version is not supported",
        "device-side synchronisation is not supported",
        "cancelled",
        "the PTX was only parsed",
    ]
);

#[cfg(feature = "nvjitlink")]
status!(
    nvjitlink_sys::nvJitLinkResult,
    NvJitLink,
    [
        "success",
        "unknown option",
        "no architecture was given",
        "invalid input",
        "the PTX could not be assembled",
        "the LTO IR could not be compiled",
        "the link failed",
        "the thread pool failed",
        "unknown kind of input",
        "finalising failed",
        "an input is null",
        "the options conflict",
        "an input is not of the kind stated",
        "an input is for another architecture",
        "an input is newer than the linker",
        "an input holds no fatbin",
        "unknown architecture",
        "unsupported architecture",
        "LTO IR needs link-time optimisation",
    ]
);

#[cfg(feature = "nvfatbin")]
status!(
    nvfatbin_sys::nvFatbinResult,
    NvFatbin,
    [
        "success",
        "internal error",
        "the cubin is for another architecture",
        "the cubin is of another word size",
        "the PTX has no version",
        "an argument is null",
        "compression failed",
        "the compressed data is too large",
        "unknown option",
        "invalid architecture",
        "invalid LTO IR",
        "an input is empty",
        "the PTX has no target",
        "the PTX is for another architecture",
        "the object holds no fatbin",
        "invalid index",
        "an identifier is used twice",
        "an option is for NVIDIA's internal use",
    ]
);
