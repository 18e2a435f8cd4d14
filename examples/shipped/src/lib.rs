//! The generated modules `blas` and `negate`.

use rtc_driver::cudarc::driver::DeviceRepr;

/// `Range` of `blas.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Range {
    pub low: f32,
    pub high: f32,
}

// SAFETY: it is plain data, laid out as in C.
unsafe impl DeviceRepr for Range {}

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
