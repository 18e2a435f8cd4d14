//! All that depends on the operating system.

/// The driver's library. A toolkit's `libcuda.so` is only a stub.
pub(crate) const DRIVER_LIBRARY: Option<&str> = if cfg!(target_os = "linux") {
    Some("libcuda.so.1")
} else if cfg!(windows) {
    Some("nvcuda.dll")
} else {
    None
};
