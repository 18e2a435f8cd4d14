//! Orders a launch after other streams' use of its buffers, through the events that cudarc keeps for each.
//!
//! A buffer has one event for its last write and one for its last read. Asking cudarc for its address makes a
//! stream wait for those that matter, and gives the event to record after the launch.

mod capture;
mod readers;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop};

use self::capture::{BufferUse, Capture};
use crate::{
    Result,
    driver::{Driver, call},
    loaded::Loaded,
};

/// An argument as the driver takes it, with the buffer's event, which must be recorded after the launch.
pub struct Bound<'s, Raw> {
    pub(crate) raw: Raw,
    guard: SyncOnDrop<'s>,
    recording: Recording,
}

/// When the event in a guard is recorded.
#[derive(Clone, Copy)]
enum Recording {
    /// While cudarc tracks streams. It must then stand for earlier readers too.
    Read,
    /// While cudarc tracks streams.
    Write,
    /// Even with a single stream, since the host waits for this event alone before it reads unified memory.
    /// Any type of buffer that is not known can be unified memory.
    Always { is_write: bool },
}

impl<'s, Raw> Bound<'s, Raw> {
    pub(crate) const fn untracked(raw: Raw) -> Self {
        Self { raw, guard: SyncOnDrop::Record(None), recording: Recording::Write }
    }

    pub(crate) fn map<New>(self, convert: impl FnOnce(Raw) -> New) -> Bound<'s, New> {
        Bound { raw: convert(self.raw), guard: self.guard, recording: self.recording }
    }
}

#[inline]
fn is_device_memory<T, Buffer>() -> bool {
    [typeid::of::<CudaSlice<T>>(), typeid::of::<CudaView<T>>(), typeid::of::<CudaViewMut<T>>()]
        .contains(&typeid::of::<Buffer>())
}

/// The events of one launch.
pub struct Tracking<'s> {
    pub(crate) driver: &'static Driver,
    stream: &'s CudaStream,
    module: &'s Loaded,
    is_on: bool,
    capture: Option<Capture<'s>>,
}

impl<'s> Tracking<'s> {
    #[inline]
    pub(crate) fn new(driver: &'static Driver, stream: &'s CudaStream, module: &'s Loaded) -> Result<Self> {
        let is_on = stream.context().is_managing_stream_synchronization();
        let capture = if is_on { Capture::of(driver, stream)? } else { None };
        Ok(Self { driver, stream, module, is_on, capture })
    }

    /// Orders the launch after the buffer's last write.
    #[inline]
    pub(crate) fn reading<'b, T, B: DevicePtr<T>>(&'b self, buffer: &'b B) -> Result<Bound<'b, u64>> {
        if let Some(capture) = &self.capture {
            let used = BufferUse::reading(buffer, capture)?;
            return capture.add(used).map(Bound::untracked);
        }
        let (raw, guard) = buffer.device_ptr(self.stream);
        let recording =
            if is_device_memory::<T, B>() { Recording::Read } else { Recording::Always { is_write: false } };
        Ok(Bound { raw, guard, recording })
    }

    /// Orders the launch after the buffer's last write, and its reads.
    #[inline]
    pub(crate) fn writing<'b, T, B: DevicePtrMut<T>>(&'b self, buffer: &'b mut B) -> Result<Bound<'b, u64>> {
        if let Some(capture) = &self.capture {
            let used = BufferUse::writing(buffer, capture)?;
            return capture.add(used).map(Bound::untracked);
        }
        let (raw, guard) = buffer.device_ptr_mut(self.stream);
        let recording =
            if is_device_memory::<T, B>() { Recording::Write } else { Recording::Always { is_write: true } };
        Ok(Bound { raw, guard, recording })
    }

    /// Runs `launch`, unless an argument could not be bound. cudarc leaves such an error in the context.
    #[inline]
    pub(crate) fn launch(&self, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        self.stream.context().check_err()?;
        launch()?;
        self.capture.as_ref().map_or(Ok(()), Capture::record_uses)
    }

    /// Records the launch as a buffer's latest use. cudarc's guard would ask for the current context again.
    #[inline]
    pub(crate) fn record<Raw>(&self, bound: &mut Bound<'_, Raw>) -> Result<()> {
        let SyncOnDrop::Record(target) = &mut bound.guard else { return Ok(()) };
        let Some((event, _)) = target.take() else { return Ok(()) };
        match (bound.recording, self.is_on) {
            (Recording::Read | Recording::Always { is_write: false }, true) => self.record_read(event),
            (Recording::Read | Recording::Write, false) => Ok(()),
            // SAFETY: the event and the stream are live, and their context is current.
            _ => unsafe { call!(self.driver, cuEventRecord(event.cu_event(), self.stream.cu_stream())) },
        }
    }
}
