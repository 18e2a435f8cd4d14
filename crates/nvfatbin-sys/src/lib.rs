//! Raw bindings to nvFatbin, NVIDIA's library that packs device code into fatbins.
//!
//! Nothing is linked: [`Api::open`] opens the library by path, so one binary works with every CUDA
//! release. A function that the opened release lacks is `None`. `rtc-toolkit` finds the library and
//! `rtc-core` wraps it safely.
//!
//! Call `nvFatbinSize` before `nvFatbinGet`.
//!
//! ```no_run
#![doc = include_str!("../examples/nvfatbin_version.rs")]
//! ```

#[rustfmt::skip]
mod bindings;

pub use bindings::*;
