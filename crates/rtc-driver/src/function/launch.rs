//! Handing a launch to the driver.

use std::{ffi::c_void, ptr};

use cudarc::driver::CudaStream;

use super::{Function, shape::Shape};
use crate::{
    Dim, Error, Grid, LaunchAttribute, Result,
    driver::{bindings::*, call},
};

const MOST_ATTRIBUTES: usize = 24;

impl Shape {
    pub(super) fn config(
        &self,
        stream: cudarc::driver::sys::CUstream,
        attributes: &mut [LaunchAttribute],
    ) -> CUlaunchConfig {
        CUlaunchConfig {
            gridDimX: self.blocks.0[0],
            gridDimY: self.blocks.0[1],
            gridDimZ: self.blocks.0[2],
            blockDimX: self.block.0[0],
            blockDimY: self.block.0[1],
            blockDimZ: self.block.0[2],
            sharedMemBytes: self.grid.shared_bytes,
            hStream: stream,
            attrs: attributes.as_mut_ptr().cast(),
            numAttrs: attributes.len() as u32,
        }
    }
}

impl Grid {
    fn is_plain(&self) -> bool {
        self.cluster.is_none()
            && !self.is_cooperative
            && !self.is_dependent
            && self.priority.is_none()
            && self.carveout_percent.is_none()
    }

    fn attributes(&self) -> impl Iterator<Item = LaunchAttribute> {
        let switch = |id, is_on: bool| is_on.then(|| LaunchAttribute::new(id, 1));
        let attributes = [
            self.cluster
                .map(|cluster| LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster.0)),
            switch(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, self.is_cooperative),
            switch(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, self.is_dependent),
            self.priority.map(|priority| LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_PRIORITY, priority)),
            self.carveout_percent.map(|percent| {
                LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent)
            }),
        ];
        attributes.into_iter().flatten()
    }
}

impl Function {
    /// # Safety
    /// `arguments` must point at one value for each parameter, the kernel must be safe to run on them, and the
    /// attributes must be valid.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        stream: &CudaStream,
        shape: &Shape,
        attributes: &[LaunchAttribute],
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        if !shape.grid.is_plain() || !attributes.is_empty() {
            // SAFETY: by the contract above.
            return unsafe { self.launch_with_attributes(stream, shape, attributes, arguments) };
        }
        let Dim([x, y, z]) = shape.blocks;
        let Dim([width, height, depth]) = shape.block;
        let function = self.function.cu_function();
        let shared_bytes = shape.grid.shared_bytes;
        let stream = stream.cu_stream();
        let arguments = arguments.as_mut_ptr();
        // SAFETY: by the contract above.
        unsafe {
            call!(
                self.driver,
                cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared_bytes,
                    stream,
                    arguments,
                    ptr::null_mut()
                )
            )
        }
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn launch_with_attributes(
        &self,
        stream: &CudaStream,
        shape: &Shape,
        further: &[LaunchAttribute],
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        if further.iter().any(|attribute| attribute.0.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            return Err(self
                .refuse("give the cluster through `Grid::cluster`, so that the grid is checked".to_owned()));
        }
        let mut attributes = [LaunchAttribute::default(); MOST_ATTRIBUTES];
        let mut count = 0;
        for attribute in shape.grid.attributes().chain(further.iter().copied()) {
            let too_many = || self.refuse(format!("it has more than {MOST_ATTRIBUTES} attributes"));
            *attributes.get_mut(count).ok_or_else(too_many)? = attribute;
            count += 1;
        }
        let config = shape.config(stream.cu_stream(), &mut attributes[..count]);
        let function = self.function.cu_function();
        // SAFETY: by the contract above.
        match unsafe {
            call!(self.driver, cuLaunchKernelEx(&config, function, arguments.as_mut_ptr(), ptr::null_mut()))
        } {
            Err(Error::Driver { code: CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, .. }) => {
                let most = self.blocks_at_once(shape)?;
                Err(self.refuse(format!(
                    "a cooperative launch of {} blocks exceeds the {most} that fit on this GPU at once",
                    shape.blocks.count()
                )))
            }
            launched => launched,
        }
    }
}
