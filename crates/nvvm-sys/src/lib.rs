//! Raw bindings to libNVVM, NVIDIA's compiler from NVVM IR to PTX.
//!
//! Nothing is linked: [`Api::open`] opens the library by path, so one binary works with every CUDA
//! release. A function that the opened release lacks is `None`. `rtc-toolkit` finds the library and
//! `rtc-core` wraps it safely.
//!
//! Call `nvvmVerifyProgram` before `nvvmCompileProgram`, which crashes on invalid IR.
//!
//! ```no_run
#![doc = include_str!("../examples/nvvm_version.rs")]
//! ```

#[rustfmt::skip]
mod bindings;

pub use bindings::*;
