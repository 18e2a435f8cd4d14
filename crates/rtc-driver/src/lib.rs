//! From CUDA source to a checked launch, on your own cudarc context, streams and buffers.
//!
//! ```no_run
//! # #[cfg(feature = "jit")] {
//! use rtc_driver::{Grid, In, InOut, Jit};
//!
//! const SOURCE: &str = "__global__ void saxpy(float a, const float* x, float* y, unsigned n) {
//!     unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
//!     if (i < n) y[i] += a * x[i];
//! }";
//! let ctx = rtc_driver::context(0)?;
//! let stream = ctx.default_stream();
//! let n = 3;
//! let x = stream.clone_htod(&[1.0, 2.0, 3.0])?;
//! let mut y = stream.alloc_zeros(3)?;
//!
//! let jit = Jit::new(&ctx)?;
//! let saxpy = jit.program(SOURCE)?.kernel::<(f32, In<f32>, InOut<f32>, u32)>("saxpy")?;
//! unsafe { saxpy.launch(&stream, Grid::for_len(n), (2.0, &x, &mut y, n)) }?;
//! # }
//! # Ok::<(), rtc_driver::Error>(())
//! ```
//!
//! Without the `jit` feature, [`Module::load`] takes any output of `rtc-core`.

// On a documentation site, each item says which feature it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod args;
mod check;
mod driver;
mod driver_jit;
mod dynamic;
mod embedded;
mod error;
mod function;
mod grid;
mod image;
#[cfg(feature = "jit")]
mod jit;
mod kernel;
mod loaded;
mod module;
mod sys;
mod system;
#[cfg(feature = "toolkit")]
mod target;
mod tensor_map;
mod tracking;
mod variable;

pub use args::{Address, Arg, Args, In, InOut, Null, Param, Signature};
pub use cudarc;
pub use driver_jit::JitOptions;
pub use dynamic::{DynArg, DynKernel};
pub use embedded::Embedded;
pub use error::{Error, Result};
pub use grid::{Dim, Grid, LaunchAttribute};
#[cfg(feature = "half")]
pub use half;
#[cfg(feature = "jit")]
pub use jit::{Jit, LazyProgram, Program, Source};
pub use kernel::Kernel;
pub use module::Module;
use rtc_core::lock;
pub use rtc_core::{self as core, Arch, CudaProgram, Features, Log, NvrtcOptions, Output, Template};
#[cfg(feature = "jit")]
pub use rtc_jit::{self as engine, Family, Pending};
pub use system::{Gpu, System, context};
#[cfg(feature = "toolkit")]
pub use target::Target;
pub use tensor_map::{Swizzle, Tensor, TensorElement, TensorLayout, TensorMap};
pub use variable::Variable;
