//! A kernel as the driver knows it: its limits, and the launch itself.

use std::{
    ffi::{c_int, c_void},
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use cudarc::driver::{CudaFunction, CudaStream, sys::CUfunction_attribute as Attribute};
use once_cell::sync::OnceCell;
use rtc_core::inspect;

use crate::{
    Dim, Error, Grid, Result,
    driver::{Driver, LaunchAttribute, LaunchConfig, call, status},
    grid::Extent,
    lock,
    module::Loaded,
    system::Device,
};

/// `CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED`, which cudarc lacks before 11.8.
const ALLOW_LARGE_CLUSTERS: u32 = 14;
const PORTABLE_CLUSTER_SIZE: u128 = 8;
const MAX_CLUSTER_SIZE: u128 = 16;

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

/// A grid that is within every limit, and has blocks.
pub(crate) struct Shape {
    blocks: Dim,
    block: Dim,
    grid: Grid,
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
            device: Device::get(loaded.context.cu_device())?,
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
            let (count, most) = (blocks[axis], self.device.max_grid[axis]);
            return Err(
                self.refuse(format!("{count} blocks along {} exceed this GPU's limit of {most}", AXES[axis]))
            );
        }
        let blocks = Dim(blocks.map(|count| count as u32));
        cluster.map_or(Ok(()), |cluster| self.check_cluster(declared, blocks, cluster))?;
        Ok(Some(Shape { blocks, block, grid }))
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

    fn check_cluster(&self, declared: &inspect::Kernel, blocks: Dim, cluster: Dim) -> Result<()> {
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
                self.set(ALLOW_LARGE_CLUSTERS, 1)
            } else {
                Ok(())
            };
        };
        Err(self.refuse(reason))
    }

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

const AXES: [&str; 3] = ["x", "y", "z"];
