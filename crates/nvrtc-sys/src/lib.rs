//! Raw bindings to NVRTC, NVIDIA's CUDA C++ compiler library.
//!
//! Nothing is linked: [`Api::open`] opens the library by path, so one binary works with every CUDA
//! release. A function that the opened release lacks is `None`. `rtc-toolkit` finds the library and
//! `rtc-core` wraps it safely.
//!
//! NVRTC looks for `libnvrtc-builtins` by name when it compiles. Where that file is not on the loader's
//! path, open it first, with `dlopen` or with [`Api::open`], which finds no function in it but keeps it loaded.
//!
//! ```no_run
#![doc = include_str!("../examples/nvrtc_version.rs")]
//! ```

#[rustfmt::skip]
mod bindings;

pub use bindings::*;
