//! The driver and the GPUs of this machine.

use std::{
    collections::BTreeMap,
    ffi::c_int,
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaContext;
use rtc_core::Version;

use crate::{
    Result,
    driver::{Driver, bindings::*, call, terminated_text},
    lock,
};

/// The primary context of a device, or an error where `CudaContext::new` would panic for want of a driver.
///
/// # Errors
/// [`Error::NoDriver`](crate::Error::NoDriver) without a driver or a GPU, and
/// [`Error::Driver`](crate::Error::Driver) if there is no such device.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    Driver::get()?;
    Ok(CudaContext::new(ordinal)?)
}

/// The driver and its GPUs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct System {
    /// The newest CUDA release that the driver supports in full.
    pub driver: Version,
    /// The visible GPUs, by ordinal.
    pub gpus: Vec<Gpu>,
}

/// One GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// Its product name.
    pub name: String,
    /// Its compute capability, as 90 for 9.0.
    pub capability: u32,
}

impl System {
    /// Asks the driver. No context is made.
    ///
    /// # Errors
    /// [`Error::NoDriver`](crate::Error::NoDriver) without a driver or a GPU.
    pub fn query() -> Result<Self> {
        let driver = Driver::get()?;
        // SAFETY: the pointer is valid for writes.
        let count = Driver::number(|count| unsafe { call!(driver, cuDeviceGetCount(count)) })?;
        let gpu = |ordinal| {
            let device = Device::at(ordinal)?;
            let mut name = [0u8; 256];
            // SAFETY: the buffer has that length.
            unsafe {
                call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device.handle))
            }?;
            Ok(Gpu { name: terminated_text(&name), capability: device.capability })
        };
        Ok(Self { driver: driver_version()?, gpus: (0..count as usize).map(gpu).collect::<Result<_>>()? })
    }
}

pub(crate) fn driver_version() -> Result<Version> {
    let driver = Driver::get()?;
    // SAFETY: the pointer is valid for writes.
    Driver::number(|version| unsafe { call!(driver, cuDriverGetVersion(version)) })
        .map(Version::from_cuda_number)
}

/// A device's capability and the limits on a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device {
    handle: c_int,
    pub(crate) capability: u32,
    pub(crate) multiprocessors: u32,
    pub(crate) max_block: [u32; 3],
    pub(crate) max_grid: [u32; 3],
    /// For one block, with the opt-in.
    pub(crate) max_shared_bytes: u32,
}

impl Device {
    pub(crate) fn at(ordinal: usize) -> Result<Self> {
        let driver = Driver::get()?;
        let ordinal = ordinal.try_into().unwrap_or(c_int::MAX);
        let mut handle = 0;
        // SAFETY: the pointer is valid for writes.
        unsafe { call!(driver, cuDeviceGet(&mut handle, ordinal)) }?;
        Self::get(handle)
    }

    pub(crate) fn of(context: &CudaContext) -> Result<Self> {
        Self::get(context.cu_device())
    }

    fn get(device: c_int) -> Result<Self> {
        static KNOWN: Mutex<BTreeMap<c_int, Device>> = Mutex::new(BTreeMap::new());
        if let Some(known) = lock(&KNOWN).get(&device) {
            return Ok(*known);
        }
        let driver = Driver::get()?;
        let get = |attribute| {
            // SAFETY: the pointer is valid for writes.
            Driver::number(|value| unsafe { call!(driver, cuDeviceGetAttribute(value, attribute, device)) })
        };
        let triple = |x: u32| -> Result<_> { Ok([get(x)?, get(x + 1)?, get(x + 2)?]) };
        let found = Self {
            handle: device,
            capability: get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_block: triple(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            max_grid: triple(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            max_shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        };
        Ok(*lock(&KNOWN).entry(device).or_insert(found))
    }
}
