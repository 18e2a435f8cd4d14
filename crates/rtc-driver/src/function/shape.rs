//! Checking a grid against the limits of the kernel and the GPU.

use cudarc::driver::CudaStream;
use rtc_core::inspect;

use super::Function;
use crate::{
    Dim, Grid, Result, driver::bindings::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, grid::Extent,
};

const PORTABLE_CLUSTER_SIZE: u128 = 8;
const MAX_CLUSTER_SIZE: u128 = 16;
const AXES: [&str; 3] = ["x", "y", "z"];

/// A grid that is within every limit, and has blocks.
pub(crate) struct Shape {
    /// In the unit in which the driver counts them for this kernel.
    pub(super) blocks: Dim,
    pub(super) block: Dim,
    /// The grid's, or else the one that the kernel requires.
    pub(super) cluster: Option<Dim>,
    pub(super) grid: Grid,
}

impl Function {
    /// Checks a grid and readies the kernel for it. `None` if it is empty.
    #[inline]
    pub(crate) fn shape(
        &self,
        declared: &inspect::Kernel,
        stream: &CudaStream,
        grid: Grid,
    ) -> Result<Option<Shape>> {
        if stream.context().cu_ctx() != self.loaded.context.cu_ctx() {
            return Err(self.refuse("the stream belongs to another context than the kernel".to_owned()));
        }
        if let Some(percent) = grid.carveout_percent.filter(|percent| *percent > 100) {
            return Err(self.refuse(format!("the carve-out of shared memory is a percentage, not {percent}")));
        }
        self.prepare(grid.shared_bytes)?;
        let block = match grid.block.or(declared.required_block.map(Dim)) {
            Some(block) => block,
            None => self.best_block_size(grid.shared_bytes)?.into(),
        };
        self.check_block(declared, block)?;
        let cluster = grid.cluster.or(declared.required_cluster.map(Dim));
        let blocks = match grid.extent {
            Extent::Blocks(blocks) => blocks.0.map(u64::from),
            Extent::Threads(len) => {
                let len = len.ok_or_else(|| self.refuse("its length is negative".to_owned()))?;
                let step = cluster.map_or(1, |cluster| cluster.0[0].max(1));
                [
                    len.div_ceil(block.0[0].into()).checked_next_multiple_of(step.into()).unwrap_or(u64::MAX),
                    1,
                    1,
                ]
            }
        };
        if blocks.contains(&0) {
            return Ok(None);
        }
        if let Some(axis) = (0..3).find(|&axis| blocks[axis] > self.device.max_grid[axis].into()) {
            let count = blocks[axis];
            let most = self.device.max_grid[axis];
            return Err(
                self.refuse(format!("{count} blocks along {} exceed this GPU's limit of {most}", AXES[axis]))
            );
        }
        let blocks = Dim(blocks.map(|count| count as u32));
        cluster.map_or(Ok(()), |cluster| self.check_cluster(declared, blocks, cluster))?;
        let unit = cluster.filter(|_| declared.grid_counts_clusters);
        let blocks =
            unit.map_or(blocks, |cluster| Dim([0, 1, 2].map(|axis| blocks.0[axis] / cluster.0[axis])));
        Ok(Some(Shape { blocks, block, cluster, grid }))
    }

    #[inline]
    fn check_block(&self, declared: &inspect::Kernel, block: Dim) -> Result<()> {
        let reason = if let Some(axis) =
            (0..3).find(|&axis| !(1..=self.device.max_block[axis]).contains(&block.0[axis]))
        {
            format!(
                "a block has {} threads along {}, and this GPU allows 1 to {}",
                block.0[axis], AXES[axis], self.device.max_block[axis]
            )
        } else if block.count() > self.max_threads.into() {
            let cause = if declared.max_threads == Some(self.max_threads) {
                "its launch bounds"
            } else {
                "its registers and the GPU"
            };
            format!(
                "a block of {} threads exceeds the limit of {} that {cause} set",
                block.count(),
                self.max_threads
            )
        } else if let Some(required) = declared.required_block.filter(|required| *required != block.0) {
            format!("it requires blocks of {required:?} threads, not {:?}", block.0)
        } else {
            return Ok(());
        };
        Err(self.refuse(reason))
    }

    pub(super) fn check_cluster(&self, declared: &inspect::Kernel, blocks: Dim, cluster: Dim) -> Result<()> {
        let reason = if self.device.capability < 90 {
            format!("clusters need a GPU from sm_90, and this is sm_{}", self.device.capability)
        } else if let Some(required) = declared.required_cluster.filter(|required| *required != cluster.0) {
            format!("it requires clusters of {required:?} blocks, not {:?}", cluster.0)
        } else if !(1..=MAX_CLUSTER_SIZE).contains(&cluster.count()) {
            format!("a cluster has 1 to {MAX_CLUSTER_SIZE} blocks, not {}", cluster.count())
        } else if (0..3).any(|axis| !blocks.0[axis].is_multiple_of(cluster.0[axis])) {
            format!("the grid of {:?} blocks is not a multiple of the cluster, {:?}", blocks.0, cluster.0)
        } else {
            return if cluster.count() > PORTABLE_CLUSTER_SIZE {
                self.set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
            } else {
                Ok(())
            };
        };
        Err(self.refuse(reason))
    }
}
