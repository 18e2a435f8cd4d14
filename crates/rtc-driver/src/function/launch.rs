use std::{ffi::c_void, ptr};

use cudarc::driver::CudaStream;

use super::{Function, shape::Shape};
use crate::{
    Dim, Error, Result,
    driver::{LaunchAttribute, LaunchConfig, call, status},
};

impl Function {
    /// # Safety
    /// `arguments` must point at one value for each parameter, and the kernel must be safe to run on them.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        stream: &CudaStream,
        shape: &Shape,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let Shape { blocks: Dim([x, y, z]), block: Dim([width, height, depth]), grid } = *shape;
        let (function, stream, arguments, none) =
            (self.function.cu_function(), stream.cu_stream(), arguments.as_mut_ptr(), ptr::null_mut());
        if grid.cluster.is_none() && !grid.is_cooperative {
            // SAFETY: by the contract above.
            return unsafe {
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
                        grid.shared_bytes,
                        stream,
                        arguments,
                        none
                    )
                )
            };
        }
        let attributes = [
            LaunchAttribute::new(LaunchAttribute::COOPERATIVE, [grid.is_cooperative.into(), 0, 0]),
            LaunchAttribute::new(
                LaunchAttribute::CLUSTER_DIMENSION,
                grid.cluster.map_or([1; 3], |cluster| cluster.0),
            ),
        ];
        let (attribute_count, shared_bytes) = (1 + u32::from(grid.cluster.is_some()), grid.shared_bytes);
        let config = LaunchConfig {
            grid: shape.blocks.0,
            block: shape.block.0,
            shared_bytes,
            stream,
            attributes: attributes.as_ptr(),
            attribute_count,
        };
        // SAFETY: by the contract above; the array has at least that many attributes.
        match unsafe { call!(self.driver, cuLaunchKernelEx(&config, function, arguments, none)) } {
            Err(Error::Driver { code: status::COOPERATIVE_LAUNCH_TOO_LARGE, .. }) => {
                let most = self.resident_blocks(width * height * depth, shared_bytes)?;
                Err(self.refuse(format!(
                    "a cooperative launch of {} blocks exceeds the {most} that fit on this GPU at once",
                    shape.blocks.count()
                )))
            }
            launched => launched,
        }
    }
}
