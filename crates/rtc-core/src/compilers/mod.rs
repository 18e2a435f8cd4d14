//! One module for each of NVIDIA's libraries.

#[cfg(feature = "nvfatbin")]
mod fatbin;
#[cfg(feature = "nvjitlink")]
mod link;
#[cfg(feature = "nvrtc")]
mod nvrtc;
#[cfg(feature = "nvvm")]
mod nvvm;
#[cfg(any(feature = "ptxas", feature = "nvptx"))]
mod ptx;

#[cfg(feature = "nvfatbin")]
pub use fatbin::FatbinPacker;
#[cfg(feature = "nvjitlink")]
pub use link::Linker;
#[cfg(feature = "nvrtc")]
pub use nvrtc::Nvrtc;
#[cfg(feature = "nvvm")]
pub use nvvm::{IrVersions, Nvvm};
#[cfg(feature = "nvptx")]
pub use ptx::PtxCompiler;
#[cfg(feature = "ptxas")]
pub use ptx::Ptxas;

/// Implements [`Compiler`](crate::Compiler) for a wrapper whose field 0 has an `api` and a `version`.
macro_rules! impl_compiler {
    ($type:ident, $library:ident, $api:ty, $raw:ty, $destroy:ident) => {
        impl $crate::Compiler for $type {
            const LIBRARY: $crate::Library = $crate::Library::$library;
            type Api = $api;
            type Raw = $raw;

            fn api(self) -> &'static $api {
                &self.0.api
            }

            fn cuda_version(self) -> $crate::Version {
                self.0.version
            }
        }

        impl $crate::handle::sealed::Destroy<$raw> for $type {
            unsafe fn destroy(self, mut raw: $raw) {
                if let Some(destroy) = self.0.api.$destroy.filter(|_| !raw.is_null()) {
                    // SAFETY: the caller gives up a live handle.
                    unsafe { destroy(&mut raw) };
                }
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{} {}", $crate::Library::$library, self.0.version)
            }
        }
    };
}

/// Reads a version through a function that writes two integers. Its absence means that the file is
/// not the library that it was taken for.
macro_rules! read_version {
    ($api:expr, $function:ident, $path:expr) => {{
        let wrong_file = || $crate::Error::Load {
            path: $path.into(),
            reason: concat!("it has no function ", stringify!($function)).to_owned(),
        };
        let function = $api.$function.ok_or_else(wrong_file)?;
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: both pointers are valid for writes.
        $crate::ffi::check(stringify!($function), unsafe { function(&mut major, &mut minor) })?;
        #[allow(clippy::unnecessary_cast, reason = "some libraries write signed integers")]
        $crate::Version::new(major as u32, minor as u32)
    }};
}

use {impl_compiler, read_version};

/// A loaded library that needs no further state.
struct Loaded<Api> {
    api: Api,
    version: crate::Version,
}
