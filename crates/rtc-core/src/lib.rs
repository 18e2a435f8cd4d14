//! Safe calls into NVIDIA's run-time compilers, in this process.
//!
//! | Library | Type | Feature | Turns | Into |
//! |---|---|---|---|---|
//! | NVRTC | `Nvrtc` | `nvrtc` | CUDA C++ | cubin, PTX, LTO IR, OptiX IR, tile IR |
//! | libNVVM | `Nvvm` | `nvvm` | NVVM IR | PTX, LTO IR |
//! | nvPTXCompiler | `PtxCompiler` | `nvptx` (off by default) | PTX | cubin |
//! | nvJitLink | `Linker` | `nvjitlink` | several artifacts | cubin, PTX, LTO IR |
//! | nvFatbin | `FatbinPacker` | `nvfatbin` | several artifacts | fatbin |
//!
//! ```no_run
//! # #[cfg(feature = "nvrtc")] {
//! use rtc_core::{Arch, CudaProgram, Nvrtc, NvrtcOptions, Output, Toolkit};
//!
//! let program = CudaProgram::new("fill.cu", "template <class T> __global__ void fill(T* p) { *p = 1; }")
//!     .name_expression("fill<float>");
//! let output = Nvrtc::load(&Toolkit::find()?)?.compile(&program, &NvrtcOptions::new(Arch::sm(90)))?;
//! let (cubin, symbol) = (output.cubin()?, output.lowered_name("fill<float>")?);
//! # }
//! # Ok::<(), rtc_core::Error>(())
//! ```
//!
//! `rtc-jit` adds standard headers, a cache and worker processes, which also survive a compiler's crash.

// The plumbing is shared, so a build without some compiler leaves parts of it unused.
#![cfg_attr(
    not(all(feature = "nvrtc", feature = "nvvm", feature = "nvjitlink", feature = "nvfatbin")),
    allow(dead_code, unused_imports, unused_macros)
)]

#[cfg(not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")))]
compile_error!("rtc-core supports 64-bit Linux with glibc");

mod arch;
mod artifact;
pub mod compilation_output;
mod compilers;
pub mod diagnostics;
mod error;
mod ffi;
pub mod hooks;
pub mod inspect;
mod names;
pub mod options;
mod os;
mod program;
mod status;
mod text;

pub use arch::{Arch, Features};
pub use artifact::{Artifact, ArtifactKind};
pub use compilation_output::Output;
pub use compilers::*;
pub use diagnostics::Log;
pub use error::{Error, Failure, Result};
pub use ffi::{Compiler, Handle};
pub use names::{CppType, Template, TemplateValue, demangle};
pub use options::{FatbinOptions, LinkOptions, NvccOptions, NvrtcOptions, NvvmOptions, PtxOptions};
pub use program::{CudaProgram, NvvmProgram, PtxProgram};
pub use rtc_toolkit::{self as toolkit, Toolkit, Version};
pub use status::{Code, Library, Status};
#[doc(hidden)]
pub use text::{decode_text, read_file, read_stream};

/// Locks a mutex whose data stays sound when a holder panics.
#[doc(hidden)]
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
