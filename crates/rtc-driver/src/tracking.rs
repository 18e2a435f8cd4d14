//! Keeps cudarc's record of which stream last read or wrote each buffer.

use std::sync::Arc;

use cudarc::driver::{
    CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use crate::{
    Result,
    driver::{Driver, call},
};

/// An argument as the driver takes it, and what is owed to cudarc after the launch.
pub struct Bound<'s, Raw> {
    pub(crate) raw: Raw,
    guard: SyncOnDrop<'s>,
    /// The host reads it after waiting for its event alone, so that is recorded even with a single stream.
    is_unified: bool,
}

impl<'s, Raw> Bound<'s, Raw> {
    pub(crate) const fn untracked(raw: Raw) -> Self {
        Self { raw, guard: SyncOnDrop::Record(None), is_unified: false }
    }

    pub(crate) fn map<New>(self, convert: impl FnOnce(Raw) -> New) -> Bound<'s, New> {
        Bound { raw: convert(self.raw), guard: self.guard, is_unified: self.is_unified }
    }
}

impl<'s> Bound<'s, u64> {
    /// Makes `stream` wait for the buffer's last write.
    #[inline]
    pub(crate) fn reading<T, B: DevicePtr<T>>(buffer: &'s B, stream: &'s CudaStream) -> Self {
        let (raw, guard) = buffer.device_ptr(stream);
        Self { raw, guard, is_unified: is_unified::<T, B>() }
    }

    /// Makes `stream` wait for the buffer's last read and write.
    #[inline]
    pub(crate) fn writing<T, B: DevicePtrMut<T>>(buffer: &'s mut B, stream: &'s CudaStream) -> Self {
        let (raw, guard) = buffer.device_ptr_mut(stream);
        Self { raw, guard, is_unified: is_unified::<T, B>() }
    }
}

#[inline]
fn is_unified<T, Buffer>() -> bool {
    [typeid::of::<UnifiedSlice<T>>(), typeid::of::<UnifiedView<T>>(), typeid::of::<UnifiedViewMut<T>>()]
        .contains(&typeid::of::<Buffer>())
}

/// The events of one launch.
pub struct Tracking<'s> {
    stream: &'s CudaStream,
    driver: &'static Driver,
    is_on: bool,
    /// A stream that is being captured may not wait for an event from outside. cudarc gives no address
    /// without such a wait, so this stream takes it.
    bystander: Option<Arc<CudaStream>>,
}

impl<'s> Tracking<'s> {
    #[inline]
    pub(crate) fn new(driver: &'static Driver, stream: &'s CudaStream) -> Result<Self> {
        let (is_on, mut capture) = (stream.context().is_managing_stream_synchronization(), 0);
        if is_on {
            // SAFETY: the stream is live, and the pointer is valid for writes.
            unsafe { call!(driver, cuStreamIsCapturing(stream.cu_stream(), &mut capture)) }?;
        }
        let bystander = (capture != 0).then(|| stream.context().new_stream()).transpose()?;
        Ok(Self { stream, driver, is_on, bystander })
    }

    /// The stream that is to wait for a buffer's earlier uses.
    #[inline]
    pub(crate) fn waiter(&self) -> &CudaStream {
        self.bystander.as_deref().unwrap_or(self.stream)
    }

    /// Fails if an argument could not be bound. cudarc leaves such an error in the context.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        Ok(self.stream.context().check_err()?)
    }

    /// Records a launch as a buffer's latest use. cudarc's guard would do the same after asking for the
    /// current context again.
    #[inline]
    pub(crate) fn record<Raw>(&self, bound: &mut Bound<'_, Raw>) -> Result<()> {
        let SyncOnDrop::Record(target) = &mut bound.guard else { return Ok(()) };
        match target.take().filter(|_| (self.is_on || bound.is_unified) && self.bystander.is_none()) {
            // SAFETY: the event and the stream are live, and their context is current.
            Some((event, _)) => unsafe {
                call!(self.driver, cuEventRecord(event.cu_event(), self.stream.cu_stream()))
            },
            None => Ok(()),
        }
    }
}
