//! Typed options for each library.
//!
//! Setting an option again replaces its value. A malformed value, or an option that the loaded library is
//! too old for, is reported by the compile. `raw` passes options that have no method here.

mod fatbin;
mod flags;
mod kind;
mod link;
mod nvcc;
mod nvrtc;
mod nvvm;
mod ptx;
mod to_link;
mod values;

pub use fatbin::FatbinOptions;
pub use flags::{Flag, RawOptions};
pub use kind::FlagKind;
pub use link::LinkOptions;
pub use nvcc::NvccOptions;
pub use nvrtc::NvrtcOptions;
pub use nvvm::NvvmOptions;
pub use ptx::PtxOptions;
pub use values::*;
