use std::{ffi::c_void, fmt, marker::PhantomData, sync::Arc};

use cudarc::driver::{CudaFunction, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr};
use rtc_core::inspect;

use crate::{
    Grid, Result,
    check::{HostType, check},
    function::Function,
    tracking::{Bound, Tracking},
};

/// A kernel whose arguments are checked at each launch. It is cheap to clone.
#[derive(Clone)]
pub struct DynKernel {
    pub(crate) function: Arc<Function>,
    info: Arc<inspect::Kernel>,
}

/// One argument of a [`DynKernel`].
pub struct DynArg<'a> {
    host_type: HostType,
    source: Box<dyn Source + 'a>,
}

/// Gives where an argument's bytes are or, for a pointer, the device address itself.
trait Source {
    fn bind<'s>(&'s mut self, stream: &'s CudaStream) -> Bound<'s, Raw>;
}

#[derive(Clone, Copy)]
enum Raw {
    At(*mut c_void),
    Address(u64),
}

struct Value<T>(T);
struct Reads<'a, T, B>(&'a B, PhantomData<T>);
struct Writes<'a, T, B>(&'a mut B, PhantomData<T>);

impl<T> Source for Value<T> {
    fn bind<'s>(&'s mut self, _: &'s CudaStream) -> Bound<'s, Raw> {
        Bound::untracked(Raw::At((&raw mut self.0).cast()))
    }
}

impl<T, B: DevicePtr<T>> Source for Reads<'_, T, B> {
    fn bind<'s>(&'s mut self, stream: &'s CudaStream) -> Bound<'s, Raw> {
        Bound::reading(self.0, stream).map(Raw::Address)
    }
}

impl<T, B: DevicePtrMut<T>> Source for Writes<'_, T, B> {
    fn bind<'s>(&'s mut self, stream: &'s CudaStream) -> Bound<'s, Raw> {
        Bound::writing(self.0, stream).map(Raw::Address)
    }
}

impl<'a> DynArg<'a> {
    /// A number or a struct, by value.
    pub fn value<T: DeviceRepr + 'static>(value: T) -> Self {
        Self { host_type: HostType::value::<T>(), source: Box::new(Value(value)) }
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
    pub fn best_block_size(&self, shared_bytes: u32) -> Result<u32> {
        self.function.best_block_size(shared_bytes)
    }

    /// How many blocks of this size run on the whole GPU at once: the most for a cooperative launch.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        self.function.resident_blocks(threads, shared_bytes)
    }

    /// Checks the arguments as [`typed`](Self::typed) checks a signature, and launches.
    ///
    /// # Safety
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        grid: impl Into<Grid>,
        args: &mut [DynArg<'_>],
    ) -> Result<()> {
        check(&self.info, args.iter().map(|arg| arg.host_type))?;
        let Some(shape) = self.function.shape(&self.info, stream, grid.into())? else { return Ok(()) };
        let tracking = Tracking::new(self.function.driver, stream)?;
        let mut bound: Vec<_> = args.iter_mut().map(|arg| arg.source.bind(tracking.waiter())).collect();
        tracking.check()?;
        let pointer = |bound: &mut Bound<Raw>| match &mut bound.raw {
            Raw::At(pointer) => *pointer,
            Raw::Address(address) => std::ptr::from_mut(address).cast(),
        };
        // SAFETY: the arguments fit the kernel. The rest is the caller's promise.
        unsafe {
            self.function.launch(stream, &shape, &mut bound.iter_mut().map(pointer).collect::<Vec<_>>())
        }?;
        bound.iter_mut().try_for_each(|bound| tracking.record(bound))
    }
}

impl fmt::Debug for DynKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.info.signature())
    }
}
