//! A kernel as the driver knows it.

mod launch;
mod occupancy;
mod shape;

use std::{ffi::c_int, sync::Arc};

use cudarc::driver::{CudaFunction, CudaStream};
use once_cell::sync::OnceCell;
use rtc_core::inspect;

use crate::{
    Error, Result,
    driver::{Driver, bindings::*, call},
    loaded::Loaded,
    lock,
    system::Device,
    tracking::Tracking,
};

pub(crate) struct Function {
    pub(crate) function: CudaFunction,
    driver: &'static Driver,
    symbol: String,
    loaded: Arc<Loaded>,
    device: Device,
    max_threads: u32,
    best_block: OnceCell<u32>,
}

impl Function {
    pub(crate) fn new(loaded: &Arc<Loaded>, symbol: &str) -> Result<Self> {
        loaded.context.bind_to_thread()?;
        let mut function = Self {
            function: loaded.module().load_function(symbol)?,
            driver: Driver::get()?,
            symbol: symbol.to_owned(),
            loaded: loaded.clone(),
            device: Device::of(&loaded.context)?,
            max_threads: 0,
            best_block: OnceCell::new(),
        };
        function.max_threads = function.get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        Ok(function)
    }

    #[inline]
    pub(crate) fn tracking<'s>(&'s self, stream: &'s CudaStream) -> Result<Tracking<'s>> {
        Tracking::new(self.driver, stream, &self.loaded)
    }

    /// The layout of its parameters, where the image did not tell. It needs a driver for CUDA 12.4.
    pub(crate) fn ask_driver_for_params(&self) -> Result<inspect::Kernel> {
        if self.get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH).is_ok_and(|width| width > 0) {
            let reason = "it has clusters, and its fatbin is packed in a way that hides whether its grid counts \
                          blocks or clusters; pack it without `-concat`";
            return Err(self.refuse(reason.to_owned()));
        }
        let mut params = Vec::new();
        loop {
            let function = self.function.cu_function();
            let mut offset = 0;
            let mut size = 0;
            // SAFETY: the function is loaded, and both pointers are valid for writes.
            match unsafe {
                call!(self.driver, cuFuncGetParamInfo(function, params.len(), &mut offset, &mut size))
            } {
                Ok(()) => params.push(inspect::Param::opaque(offset as u32, size as u32)),
                Err(Error::Driver { code: CUDA_ERROR_INVALID_VALUE, .. }) => {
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

    fn get(&self, attribute: u32) -> Result<u32> {
        // SAFETY: the function is loaded, and the pointer is valid for writes.
        Driver::number(|value| unsafe {
            call!(self.driver, cuFuncGetAttribute(value, attribute, self.function.cu_function()))
        })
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
        // The driver is asked each time, because the user can set the limit through cudarc.
        let is_allowed =
            || self.get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES).map(|limit| shared_bytes <= limit);
        if shared_bytes == 0 || is_allowed()? {
            return Ok(());
        }
        let fixed = self.get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let most = self.device.max_shared_bytes;
        if shared_bytes.saturating_add(fixed) > most {
            return Err(self.refuse(format!(
                "{shared_bytes} bytes of dynamic and {fixed} of static shared memory exceed this GPU's limit of {most} \
                 for a block"
            )));
        }
        let _alone = lock(&self.loaded.raising_limit);
        if is_allowed()? {
            Ok(())
        } else {
            self.set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
        }
    }
}
