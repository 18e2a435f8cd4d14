//! Kernels whose parameters are known only at run time.

use std::{ffi::c_void, fmt, marker::PhantomData, sync::Arc};

use cudarc::driver::{CudaFunction, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr};
use rtc_core::inspect;

use crate::{
    Arg, Dim, Grid, LaunchAttribute, Param, Result, Tensor, TensorElement, TensorLayout, TensorMap,
    check::{HostType, check},
    driver::bindings::CUtensorMap,
    function::Function,
    tracking::{Bound, Tracking},
};

/// A kernel whose arguments are checked at each launch. It is cheap to clone.
#[derive(Clone)]
pub struct DynKernel {
    pub(crate) function: Arc<Function>,
    info: Arc<inspect::Kernel>,
}

/// One argument of a [`DynKernel`]. A [`Tensor`] converts into one.
pub struct DynArg<'a> {
    host_type: HostType,
    source: Box<dyn Source + 'a>,
}

trait Source {
    fn bind<'s>(&'s mut self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, Raw>>;
}

/// An argument's bytes, or where they are.
enum Raw {
    At(*const c_void),
    Address(u64),
    TensorMap(Box<CUtensorMap>),
}

impl Raw {
    fn pointer(&self) -> *mut c_void {
        match self {
            Self::At(pointer) => pointer.cast_mut(),
            Self::Address(address) => std::ptr::from_ref(address).cast_mut().cast(),
            Self::TensorMap(map) => std::ptr::from_ref(&**map).cast_mut().cast(),
        }
    }
}

struct Value<T>(T);
struct Bytes<'a>(&'a [u8]);
struct Reads<'a, T, B>(&'a B, PhantomData<T>);
struct Writes<'a, T, B>(&'a mut B, PhantomData<T>);
struct Mapped<Buffer, const RANK: usize>(TensorLayout<RANK>, Buffer);

impl<T> Source for Value<T> {
    fn bind<'s>(&'s mut self, _: &'s Tracking<'_>) -> Result<Bound<'s, Raw>> {
        Ok(Bound::untracked(Raw::At((&raw const self.0).cast())))
    }
}

impl Source for Bytes<'_> {
    fn bind<'s>(&'s mut self, _: &'s Tracking<'_>) -> Result<Bound<'s, Raw>> {
        Ok(Bound::untracked(Raw::At(self.0.as_ptr().cast())))
    }
}

impl<T, B: DevicePtr<T>> Source for Reads<'_, T, B> {
    fn bind<'s>(&'s mut self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, Raw>> {
        Ok(tracking.reading(self.0)?.map(Raw::Address))
    }
}

impl<T, B: DevicePtrMut<T>> Source for Writes<'_, T, B> {
    fn bind<'s>(&'s mut self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, Raw>> {
        Ok(tracking.writing(self.0)?.map(Raw::Address))
    }
}

impl<T: TensorElement, B: DevicePtr<T>, const RANK: usize> Source for Mapped<Reads<'_, T, B>, RANK> {
    fn bind<'s>(&'s mut self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, Raw>> {
        Ok(self.0.reading(self.1.0).bind(tracking)?.map(|map| Raw::TensorMap(Box::new(map))))
    }
}

impl<T: TensorElement, B: DevicePtrMut<T>, const RANK: usize> Source for Mapped<Writes<'_, T, B>, RANK> {
    fn bind<'s>(&'s mut self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, Raw>> {
        Ok(self.0.writing(self.1.0).bind(tracking)?.map(|map| Raw::TensorMap(Box::new(map))))
    }
}

impl<'a, T: TensorElement + 'a, B: DevicePtr<T>, const RANK: usize> From<Tensor<T, &'a B, RANK>>
    for DynArg<'a>
{
    fn from(tensor: Tensor<T, &'a B, RANK>) -> Self {
        let source = Mapped(tensor.layout, Reads(tensor.buffer, PhantomData));
        Self { host_type: TensorMap::host_type(), source: Box::new(source) }
    }
}

impl<'a, T: TensorElement + 'a, B: DevicePtrMut<T>, const RANK: usize> From<Tensor<T, &'a mut B, RANK>>
    for DynArg<'a>
{
    fn from(tensor: Tensor<T, &'a mut B, RANK>) -> Self {
        let source = Mapped(tensor.layout, Writes(tensor.buffer, PhantomData));
        Self { host_type: TensorMap::host_type(), source: Box::new(source) }
    }
}

impl<'a> DynArg<'a> {
    /// A number or a struct, by value.
    pub fn value<T: DeviceRepr + 'static>(value: T) -> Self {
        Self { host_type: HostType::value::<T>(), source: Box::new(Value(value)) }
    }

    /// A parameter's bytes, such as those of a struct that is laid out at run time. Only their number is checked.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { host_type: HostType::bytes(bytes.len()), source: Box::new(Bytes(bytes)) }
    }

    /// A buffer that the kernel only reads.
    pub fn input<T: 'static>(buffer: &'a impl DevicePtr<T>) -> Self {
        Self { host_type: HostType::pointer_to::<T>(), source: Box::new(Reads(buffer, PhantomData)) }
    }

    /// A buffer that the kernel may write.
    pub fn in_out<T: 'static>(buffer: &'a mut impl DevicePtrMut<T>) -> Self {
        Self { host_type: HostType::pointer_to::<T>(), source: Box::new(Writes(buffer, PhantomData)) }
    }

    /// A device address that cudarc does not track, or 0 for a null pointer.
    pub fn address(address: u64) -> Self {
        Self { host_type: HostType::pointer_to::<u8>(), source: Box::new(Value(address)) }
    }
}

impl fmt::Debug for DynArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DynArg").field(&self.host_type).finish()
    }
}

impl DynKernel {
    pub(crate) fn new(function: Arc<Function>, info: inspect::Kernel) -> Self {
        Self { function, info: Arc::new(info) }
    }

    /// cudarc's own function.
    pub fn function(&self) -> &CudaFunction {
        &self.function.function
    }

    /// Its name, parameters and use of registers and memory.
    pub fn info(&self) -> &inspect::Kernel {
        &self.info
    }

    /// The block size that fills the GPU best, given each block's dynamic shared memory.
    ///
    /// # Errors
    /// [`Error::Launch`](crate::Error::Launch) if a block cannot have that much shared memory.
    pub fn best_block_size(&self, shared_bytes: u32) -> Result<u32> {
        self.function.best_block_size(shared_bytes)
    }

    /// How many blocks of this size run at once in its context: the most for a cooperative launch.
    ///
    /// # Errors
    /// [`Error::Launch`](crate::Error::Launch) if a block cannot have that much shared memory, and
    /// [`Error::Driver`](crate::Error::Driver) for a size that the driver refuses.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        self.function.resident_blocks(&self.info, threads, shared_bytes)
    }

    /// How many clusters of `blocks` run at once in its context, with blocks of `threads`.
    ///
    /// # Errors
    /// Those of [`resident_blocks`](Self::resident_blocks), and [`Error::Launch`](crate::Error::Launch) for a
    /// cluster that the kernel or the GPU does not allow.
    pub fn resident_clusters(&self, blocks: impl Into<Dim>, threads: u32, shared_bytes: u32) -> Result<u32> {
        self.function.resident_clusters(&self.info, blocks.into(), threads, shared_bytes)
    }

    /// Checks the arguments as [`typed`](Self::typed) checks a signature, and launches.
    ///
    /// # Errors
    /// [`Error::Signature`](crate::Error::Signature) if an argument does not fit, and those of
    /// [`Kernel::launch`](crate::Kernel::launch).
    ///
    /// # Safety
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        grid: impl Into<Grid>,
        args: &mut [DynArg<'_>],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with(stream, grid, &[], args) }
    }

    /// The same with further attributes.
    ///
    /// # Errors
    /// Those of [`launch`](Self::launch).
    ///
    /// # Safety
    /// As for [`Kernel::launch_with`](crate::Kernel::launch_with).
    pub unsafe fn launch_with(
        &self,
        stream: &CudaStream,
        grid: impl Into<Grid>,
        attributes: &[LaunchAttribute],
        args: &mut [DynArg<'_>],
    ) -> Result<()> {
        check(&self.info, args.iter().map(|arg| arg.host_type))?;
        let Some(shape) = self.function.shape(&self.info, stream, grid.into())? else { return Ok(()) };
        let tracking = self.function.tracking(stream)?;
        let mut bound = args.iter_mut().map(|arg| arg.source.bind(&tracking)).collect::<Result<Vec<_>>>()?;
        let mut pointers: Vec<_> = bound.iter().map(|bound| bound.raw.pointer()).collect();
        // SAFETY: the arguments fit the kernel. The rest is the caller's promise.
        tracking.launch(|| unsafe { self.function.launch(stream, &shape, attributes, &mut pointers) })?;
        bound.iter_mut().try_for_each(|bound| tracking.record(bound))
    }
}

impl fmt::Debug for DynKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.info.signature())
    }
}
