//! The driver's functions that this crate calls itself.
//!
//! cudarc panics when the library or a function is absent, binds only what its chosen CUDA version has, and
//! turns statuses into an enum that a newer driver can overflow. So these are generated from `cuda.h`.

#[rustfmt::skip]
pub(crate) mod bindings;

use std::ffi::{CStr, c_char, c_int};

/// A function that the installed driver lacks is `None`.
pub(crate) use bindings::Api as Driver;
use once_cell::sync::OnceCell;

use crate::{Error, Result, sys};

/// Calls the driver and checks the status. It needs an `unsafe` block around it.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        match $driver.$name.map(|function| function($($argument),*)) {
            Some(0) => Ok(()),
            status => Err($crate::driver::failure(stringify!($name), status)),
        }
    };
}

pub(crate) use call;

#[cold]
pub(crate) fn failure(call: &'static str, status: Option<u32>) -> Error {
    status.map_or_else(
        || Error::NoDriver(format!("the driver is too old to have {call}")),
        |code| Error::driver(call, code),
    )
}

impl Driver {
    /// The initialised driver.
    pub(crate) fn get() -> Result<&'static Self> {
        static DRIVER: OnceCell<Driver> = OnceCell::new();
        DRIVER.get_or_try_init(|| {
            let name = sys::DRIVER_LIBRARY
                .ok_or_else(|| Error::NoDriver("CUDA does not run on this system".to_owned()))?;
            // SAFETY: the driver is trusted, and only it has this name.
            let driver = unsafe { Self::open(name) }
                .map_err(|_| Error::NoDriver(format!("{name} cannot be loaded; install NVIDIA's driver")))?;
            // SAFETY: the flags must be 0.
            match driver.cuInit.map(|init| unsafe { init(0) }) {
                Some(0) => Ok(driver),
                status => Err(Error::NoDriver(
                    status.map_or(format!("{name} has no cuInit"), |code| driver.describe(code)),
                )),
            }
        })
    }

    pub(crate) fn describe(&self, code: u32) -> String {
        let ask = |function: Option<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points at a static, terminated string.
            unsafe {
                (function?(code, &mut text) == 0 && !text.is_null())
                    .then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        match (ask(self.cuGetErrorString), ask(self.cuGetErrorName)) {
            (Some(description), Some(name)) => format!("{description} ({name})"),
            _ => format!("error {code}"),
        }
    }

    /// Runs a call that writes one non-negative integer.
    pub(crate) fn number(query: impl FnOnce(*mut c_int) -> Result<()>) -> Result<u32> {
        let mut value = 0;
        query(&mut value).map(|()| value.unsigned_abs())
    }
}

/// What the driver wrote into a buffer of zeros.
pub(crate) fn terminated_text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}
