use cudarc::driver::LaunchConfig;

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
}

impl From<LaunchConfig> for Grid {
    fn from(config: LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_memory(config.shared_mem_bytes)
    }
}
