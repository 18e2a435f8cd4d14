//! A kernel as the driver knows it.

mod launch;
mod shape;

use std::{
    ffi::c_int,
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use cudarc::driver::{CudaFunction, sys::CUfunction_attribute as Attribute};
use once_cell::sync::OnceCell;
use rtc_core::inspect;

use crate::{
    Error, Result,
    driver::{Driver, call, status},
    lock,
    module::Loaded,
    system::Device,
};

pub(crate) struct Function {
    pub(crate) function: CudaFunction,
    pub(crate) driver: &'static Driver,
    symbol: String,
    loaded: Arc<Loaded>,
    device: Device,
    max_threads: u32,
    static_shared_bytes: u32,
    /// The dynamic shared memory that the driver allows now. It only grows.
    allowed_shared_bytes: AtomicU32,
    raising: Mutex<()>,
    best_block: OnceCell<u32>,
}

impl Function {
    pub(crate) fn new(loaded: &Arc<Loaded>, symbol: &str) -> Result<Self> {
        loaded.context.bind_to_thread()?;
        let (driver, function) = (Driver::get()?, loaded.module().load_function(symbol)?);
        let get = |attribute: Attribute| {
            // SAFETY: the function is loaded, and the pointer is valid for writes.
            Driver::number(|value| unsafe {
                call!(driver, cuFuncGetAttribute(value, attribute as u32, function.cu_function()))
            })
        };
        Ok(Self {
            driver,
            symbol: symbol.to_owned(),
            loaded: loaded.clone(),
            device: Device::of(&loaded.context)?,
            max_threads: get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes: get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            allowed_shared_bytes: get(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into(),
            raising: Mutex::new(()),
            best_block: OnceCell::new(),
            function,
        })
    }

    /// The layout of its parameters, where the image did not tell. It needs a driver for CUDA 12.4.
    pub(crate) fn ask_driver_for_params(&self) -> Result<inspect::Kernel> {
        let mut params = Vec::new();
        loop {
            let (function, mut offset, mut size) = (self.function.cu_function(), 0, 0);
            // SAFETY: the function is loaded, and both pointers are valid for writes.
            match unsafe {
                call!(self.driver, cuFuncGetParamInfo(function, params.len(), &mut offset, &mut size))
            } {
                Ok(()) => params.push(inspect::Param::opaque(offset as u32, size as u32)),
                Err(Error::Driver { code: status::INVALID_VALUE, .. }) => {
                    return Ok(inspect::Kernel::new(&self.symbol, params));
                }
                Err(error) => return Err(error),
            }
        }
    }

    #[cold]
    fn refuse(&self, reason: String) -> Error {
        Error::Launch { kernel: rtc_core::demangle(&self.symbol).into_owned(), reason }
    }

    fn set(&self, attribute: u32, value: u32) -> Result<()> {
        // SAFETY: the function is loaded.
        unsafe {
            call!(self.driver, cuFuncSetAttribute(self.function.cu_function(), attribute, value as c_int))
        }
    }

    /// Makes the context current and lets the kernel have this much dynamic shared memory.
    #[inline]
    fn prepare(&self, shared_bytes: u32) -> Result<()> {
        self.loaded.context.bind_to_thread()?;
        if shared_bytes <= self.allowed_shared_bytes.load(Ordering::Acquire) {
            return Ok(());
        }
        let (fixed, most) = (self.static_shared_bytes, self.device.max_shared_bytes);
        if shared_bytes.saturating_add(fixed) > most {
            return Err(self.refuse(format!("{shared_bytes} bytes of dynamic and {fixed} of static shared memory exceed this GPU's limit of {most} for a block")));
        }
        let _alone = lock(&self.raising);
        let bytes = shared_bytes.max(self.allowed_shared_bytes.load(Ordering::Acquire));
        self.set(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as u32, bytes)?;
        self.allowed_shared_bytes.store(bytes, Ordering::Release);
        Ok(())
    }

    pub(crate) fn best_block_size(&self, shared_bytes: u32) -> Result<u32> {
        let ask = || {
            self.prepare(shared_bytes)?;
            let (function, mut blocks) = (self.function.cu_function(), 0);
            // SAFETY: the function is loaded, both pointers are valid for writes, and the callback is optional.
            Driver::number(|size| unsafe {
                call!(
                    self.driver,
                    cuOccupancyMaxPotentialBlockSize(
                        &mut blocks,
                        size,
                        function,
                        ptr::null(),
                        shared_bytes as usize,
                        0
                    )
                )
            })
        };
        if shared_bytes == 0 { self.best_block.get_or_try_init(ask).copied() } else { ask() }
    }

    pub(crate) fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        self.prepare(shared_bytes)?;
        let (function, threads) = (self.function.cu_function(), threads as c_int);
        // SAFETY: the function is loaded, and the pointer is valid for writes.
        let each = Driver::number(|blocks| unsafe {
            call!(
                self.driver,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes as usize)
            )
        })?;
        Ok(each * self.device.multiprocessors)
    }
}
