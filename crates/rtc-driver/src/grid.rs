//! The shape of a launch, and its attributes.

use std::fmt;

use cudarc::driver::LaunchConfig;

use crate::driver::bindings::{CUlaunchAttribute, CUlaunchAttributeValue};

/// An extent in up to three dimensions. It converts from a number, a pair or a triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim(pub [u32; 3]);

impl Dim {
    pub(crate) fn count(self) -> u128 {
        self.0.into_iter().map(u128::from).product()
    }
}

impl From<u32> for Dim {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Dim {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dim {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self([x, y, z])
    }
}

/// The shape of a launch. One with no blocks launches nothing, and succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) extent: Extent,
    pub(crate) block: Option<Dim>,
    pub(crate) shared_bytes: u32,
    pub(crate) cluster: Option<Dim>,
    pub(crate) is_cooperative: bool,
    pub(crate) is_dependent: bool,
    pub(crate) priority: Option<i32>,
    pub(crate) carveout_percent: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Blocks(Dim),
    /// `None` if it was negative.
    Threads(Option<u64>),
}

impl Grid {
    /// This many blocks, of this many threads each.
    pub fn new(blocks: impl Into<Dim>, threads: impl Into<Dim>) -> Self {
        Self { extent: Extent::Blocks(blocks.into()), ..Self::for_len(0).block(threads) }
    }

    /// At least `len` threads along x, in blocks of the size that fills the GPU best for the kernel.
    pub fn for_len(len: impl TryInto<u64>) -> Self {
        Self {
            extent: Extent::Threads(len.try_into().ok()),
            block: None,
            shared_bytes: 0,
            cluster: None,
            is_cooperative: false,
            is_dependent: false,
            priority: None,
            carveout_percent: None,
        }
    }

    /// Sets the threads of a block.
    pub fn block(self, threads: impl Into<Dim>) -> Self {
        Self { block: Some(threads.into()), ..self }
    }

    /// Gives each block dynamic shared memory. The kernel's limit of 48 KiB is raised as needed.
    pub fn shared_memory(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Groups the blocks into clusters of this shape, from `sm_90`.
    pub fn cluster(self, blocks: impl Into<Dim>) -> Self {
        Self { cluster: Some(blocks.into()), ..self }
    }

    /// Makes all blocks resident at once, so that they can synchronise.
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }

    /// Lets the kernel start before the previous one on its stream has ended, from `sm_90`: a programmatic
    /// dependent launch. It must call `cudaGridDependencySynchronize()` before it touches that one's buffers.
    pub fn dependent(self) -> Self {
        Self { is_dependent: true, ..self }
    }

    /// Replaces the stream's priority. Lower numbers go first, and the driver clamps them to the GPU's range.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Asks for this percentage of the most shared memory, and leaves the rest to the L1 cache.
    pub fn shared_memory_carveout(self, percent: u32) -> Self {
        Self { carveout_percent: Some(percent), ..self }
    }
}

/// Any `CUlaunchAttribute` of `cuda.h`, for [`Kernel::launch_with`](crate::Kernel::launch_with).
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct LaunchAttribute(pub(crate) CUlaunchAttribute);

impl LaunchAttribute {
    /// `id` is a `CUlaunchAttributeID`, and `value` the member of `CUlaunchAttributeValue` that goes with it.
    ///
    /// ```
    /// const MEM_SYNC_DOMAIN: u32 = 10;
    /// const REMOTE: u32 = 1;
    /// let attribute = rtc_driver::LaunchAttribute::new(MEM_SYNC_DOMAIN, REMOTE);
    /// ```
    pub fn new<T: Copy>(id: u32, value: T) -> Self {
        const { assert!(size_of::<T>() <= size_of::<CUlaunchAttributeValue>(), "no attribute is this large") };
        let mut attribute = CUlaunchAttribute { id, ..Default::default() };
        // SAFETY: the union has room for it, and only the driver reads it.
        unsafe { (&raw mut attribute.value).cast::<T>().write_unaligned(value) };
        Self(attribute)
    }
}

impl fmt::Debug for LaunchAttribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LaunchAttribute({})", self.0.id)
    }
}

impl From<LaunchConfig> for Grid {
    fn from(config: LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_memory(config.shared_mem_bytes)
    }
}
