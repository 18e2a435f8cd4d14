//! The driver's functions that this crate calls itself.
//!
//! cudarc panics when the library or a function is absent, binds only what its chosen CUDA version has, and
//! turns statuses into an enum that a newer driver can overflow. These declarations follow `cuda.h`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{CUfunction, CUmodule, CUstream};
use once_cell::sync::OnceCell;

use crate::{Error, Result};

pub(crate) mod status {
    pub(crate) const INVALID_VALUE: u32 = 1;
    pub(crate) const NOT_FOUND: u32 = 500;
    pub(crate) const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
}

/// `CUlaunchAttribute`: an ID and a 64-byte union.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl LaunchAttribute {
    pub(crate) const COOPERATIVE: u32 = 2;
    pub(crate) const CLUSTER_DIMENSION: u32 = 4;

    /// ID 0 is one that the driver ignores.
    pub(crate) fn new(id: u32, [x, y, z]: [u32; 3]) -> Self {
        Self { id, padding: 0, value: [x, y, z, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    pub(crate) grid: [c_uint; 3],
    pub(crate) block: [c_uint; 3],
    pub(crate) shared_bytes: c_uint,
    pub(crate) stream: CUstream,
    pub(crate) attributes: *const LaunchAttribute,
    pub(crate) attribute_count: c_uint,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        /// A function that the installed driver lacks is `None`.
        #[allow(non_snake_case)]
        pub(crate) struct Driver {
            $(pub(crate) $name: Option<unsafe extern "C" fn($($argument),*) -> u32>,)*
        }

        impl Driver {
            fn resolve(library: &'static libloading::Library) -> Self {
                // SAFETY: each type is that of the function in `cuda.h`, and the library is never unloaded.
                unsafe { Self { $($name: library.get(stringify!($name)).ok().map(|function| *function),)* } }
            }
        }
    };
}

type Pointers = *mut *mut c_void;

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(u32, *mut *const c_char);
    cuGetErrorString(u32, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, u32, c_int);
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, c_uint, *mut u32, Pointers);
    cuModuleUnload(CUmodule);
    cuLinkCreate_v2(c_uint, *mut u32, Pointers, Pointers);
    cuLinkAddData_v2(*mut c_void, u32, *mut c_void, usize, *const c_char, c_uint, *mut u32, Pointers);
    cuLinkComplete(*mut c_void, Pointers, *mut usize);
    cuLinkDestroy(*mut c_void);
    cuFuncGetAttribute(*mut c_int, u32, CUfunction);
    cuFuncSetAttribute(CUfunction, u32, c_int);
    cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize);
    cuOccupancyMaxPotentialBlockSize(*mut c_int, *mut c_int, CUfunction, *const c_void, usize, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
    cuStreamIsCapturing(CUstream, *mut u32);
    cuEventRecord(cudarc::driver::sys::CUevent, CUstream);
    cuLaunchKernel(CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, Pointers, Pointers);
    cuLaunchKernelEx(*const LaunchConfig, CUfunction, Pointers, Pointers);
}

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
            // A toolkit's `libcuda.so` is a stub; only the driver has this name.
            // SAFETY: the driver's initialisers are trusted.
            let library = unsafe { libloading::Library::new("libcuda.so.1") };
            let library = library.map_err(|_| {
                Error::NoDriver("libcuda.so.1 cannot be loaded; install NVIDIA's driver".to_owned())
            })?;
            let driver = Self::resolve(Box::leak(Box::new(library)));
            // SAFETY: the flags must be 0.
            match driver.cuInit.map(|init| unsafe { init(0) }) {
                Some(0) => Ok(driver),
                status => Err(Error::NoDriver(
                    status.map_or("libcuda.so.1 has no cuInit".to_owned(), |code| driver.describe(code)),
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
