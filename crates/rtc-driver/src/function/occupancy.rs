//! How many blocks and clusters of a kernel run at once.

use std::{ffi::c_int, ptr};

use rtc_core::inspect;

use super::{Function, shape::Shape};
use crate::{
    Dim, Grid, LaunchAttribute, Result,
    driver::{Driver, bindings::*, call},
};

impl Function {
    pub(crate) fn best_block_size(&self, shared_bytes: u32) -> Result<u32> {
        let ask = || {
            self.prepare(shared_bytes)?;
            let function = self.function.cu_function();
            let mut blocks = 0;
            // SAFETY: the function is loaded, both pointers are valid for writes, and the callback is optional.
            Driver::number(|size| unsafe {
                call!(
                    self.driver,
                    cuOccupancyMaxPotentialBlockSize(
                        &mut blocks,
                        size,
                        function,
                        None,
                        shared_bytes as usize,
                        0
                    )
                )
            })
        };
        if shared_bytes == 0 { self.best_block.get_or_try_init(ask).copied() } else { ask() }
    }

    pub(crate) fn resident_blocks(
        &self,
        declared: &inspect::Kernel,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32> {
        let cluster = declared.required_cluster.map(Dim);
        self.blocks_at_once(&self.trial_shape(declared, cluster, threads, shared_bytes)?)
    }

    pub(crate) fn resident_clusters(
        &self,
        declared: &inspect::Kernel,
        cluster: Dim,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32> {
        let shape = self.trial_shape(declared, Some(cluster), threads, shared_bytes)?;
        Ok(self.blocks_at_once(&shape)? / cluster.count() as u32)
    }

    /// A launch of one cluster, or of one block.
    fn trial_shape(
        &self,
        declared: &inspect::Kernel,
        cluster: Option<Dim>,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<Shape> {
        self.prepare(shared_bytes)?;
        if let Some(cluster) = cluster {
            self.check_cluster(declared, cluster, cluster)?;
        }
        let required = declared.required_block.map(Dim).filter(|block| block.count() == threads.into());
        let block = required.unwrap_or(threads.into());
        let blocks = cluster.unwrap_or(1.into());
        Ok(Shape { blocks, block, cluster, grid: Grid::new(blocks, block).shared_memory(shared_bytes) })
    }

    /// A cluster must lie within one group of multiprocessors, so clusters leave some of them unused.
    pub(super) fn blocks_at_once(&self, shape: &Shape) -> Result<u32> {
        let function = self.function.cu_function();
        if let Some(cluster) = shape.cluster {
            let mut attributes = [LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster.0)];
            let config = Shape { blocks: cluster, ..*shape }.config(ptr::null_mut(), &mut attributes);
            // SAFETY: the function is loaded, and the pointers are valid.
            let clusters = Driver::number(|count| unsafe {
                call!(self.driver, cuOccupancyMaxActiveClusters(count, function, &config))
            })?;
            return Ok(clusters * cluster.count() as u32);
        }
        let threads = shape.block.count() as c_int;
        let shared_bytes = shape.grid.shared_bytes as usize;
        // SAFETY: the function is loaded, and the pointer is valid for writes.
        let each = Driver::number(|blocks| unsafe {
            call!(
                self.driver,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes)
            )
        })?;
        Ok(each * self.multiprocessors())
    }

    /// A green context has only part of the GPU. A driver that cannot tell has no such contexts.
    fn multiprocessors(&self) -> u32 {
        let mut resource = CUdevResource::default();
        let context = self.loaded.context.cu_ctx();
        // SAFETY: the context is live, and on success the driver has written the union's member for this type.
        unsafe {
            call!(self.driver, cuCtxGetDevResource(context, &mut resource, CU_DEV_RESOURCE_TYPE_SM))
                .map_or(self.device.multiprocessors, |()| resource.__bindgen_anon_1.sm.smCount)
        }
    }
}
