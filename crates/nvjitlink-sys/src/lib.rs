//! Raw bindings to nvJitLink, NVIDIA's device linker library.
//!
//! Nothing is linked: [`Api::open`] opens the library by path, so one binary works with every CUDA
//! release. A function that the opened release lacks is `None`. `rtc-toolkit` finds the library and
//! `rtc-core` wraps it safely.
//!
//! `nvJitLinkAddData` borrows its `name` until the handle is destroyed.
//!
//! ```no_run
#![doc = include_str!("../examples/nvjitlink_version.rs")]
//! ```

#[rustfmt::skip]
mod bindings;

pub use bindings::*;
