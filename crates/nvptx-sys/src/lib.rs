//! Raw bindings to nvPTXCompiler, NVIDIA's PTX assembler library.
//!
//! NVIDIA ships it only as a static archive. The `static` feature links it and provides `Api::linked`.
//! The archive is the file that `NVPTX_ARCHIVE` names at build time, or else that of the first toolkit
//! that `rtc-toolkit` finds with one. A function that the linked release lacks is `None`.
//!
//! The log functions report size 0 for an empty log and then write one byte: allocate one more.

#[rustfmt::skip]
mod bindings;
#[cfg(feature = "static")]
mod constructors;

pub use bindings::*;

/// Identifies the exact build of the linked archive, or is `None` when none is linked.
pub const BUILD_ID: Option<&str> =
    if cfg!(feature = "static") { option_env!("NVPTX_BUILD_ID") } else { None };
