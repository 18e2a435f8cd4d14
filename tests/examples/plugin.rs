//! The engine inside a shared library, as in a Python extension. The command line's tests load it.

use std::ffi::{CString, c_char};

use rtc_jit::{Engine, Isolation};

/// Compiles a kernel, and returns `ok` or the error's text.
#[unsafe(no_mangle)]
pub extern "C" fn compile(in_process: bool) -> *mut c_char {
    let config = Engine::config().cache(false).isolation(if in_process {
        Isolation::InProcess
    } else {
        Isolation::Workers
    });
    let result = config.build().and_then(|engine| engine.compile(rtc_tests::cuda("__global__ void k() {}")));
    CString::new(result.map_or_else(|error| error.to_string(), |_| "ok".to_owned()))
        .unwrap_or_default()
        .into_raw()
}
