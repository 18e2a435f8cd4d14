//! Compiles a crate's `.cu`, `.ll` and `.ptx` files in `build.rs`, in parallel and behind a cache.
//!
//! CUDA C++ goes through the toolkit's nvcc, or through NVRTC with [`Build::nvrtc`].
//!
//! ```no_run
//! // build.rs
//! rtc_build::Build::new().file("kernels/saxpy.cu").compile("kernels");
//! ```
//!
//! Each file becomes a fatbin in the executable and a Rust module with one function for each kernel, which
//! gives an `rtc_driver::Kernel` of the right signature:
//!
//! ```text
//! include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
//! let kernel = saxpy::saxpy(&ctx)?;
//! ```
//!
//! The program then needs `rtc-driver`, without its `jit` feature, and the driver. It needs no toolkit.

mod build;
mod cargo;
mod compiled_file;
mod declarations;
mod error;
mod generate;
mod identifier;
mod sys;
mod targets;
mod watch;

pub use build::Build;
pub use error::Error;
pub use rtc_jit::{Arch, Config, Features, Template};
