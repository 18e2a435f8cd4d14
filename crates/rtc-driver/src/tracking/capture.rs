//! The same order for launches that are captured into a graph.
//!
//! A capturing stream may not wait for an event that was recorded outside the capture, and an event that it
//! records is useless outside. So cudarc's events are left as they are:
//!
//! - Within the graph, a table says which nodes each event would stand for, and those become dependencies.
//! - Towards other work, the graph gets nodes that wait for and record the real events each time it runs.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    ffi::c_void,
    ops::Range,
    ptr,
    sync::Mutex,
};

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};

use crate::{
    Error, Result,
    driver::{Driver, bindings::*, call},
    lock,
};

/// The address of an event or of a node, which can go between threads.
type Handle = usize;

/// What the launches of each capture have done, by its ID. A capture's table goes when its graph does.
static TABLES: Mutex<BTreeMap<u64, HashMap<Handle, Recorded>>> = Mutex::new(BTreeMap::new());

/// The last use of a buffer that an event stands for.
struct Recorded {
    addresses: Range<u64>,
    is_write: bool,
    /// What a launch that waits for the event depends on.
    uses: Vec<Handle>,
    /// The node that records the real event.
    recorder: Vec<Handle>,
}

/// One argument of the launch.
pub(super) struct BufferUse {
    addresses: Range<u64>,
    is_write: bool,
    /// The event that stands for this use afterwards.
    own_event: Option<Handle>,
    /// The event of the opposite use, for the types of buffer that tell it.
    other_event: Option<Handle>,
    /// The buffer was made or used by cudarc within this capture, so its events are captured ones already.
    is_captured: bool,
}

/// One launch on a stream that is being captured.
pub(super) struct Capture<'s> {
    driver: &'static Driver,
    stream: &'s CudaStream,
    id: u64,
    uses: RefCell<Vec<BufferUse>>,
}

impl BufferUse {
    pub(super) fn reading<T, B: DevicePtr<T>>(buffer: &B, capture: &Capture) -> Result<Self> {
        let events = events_of(buffer);
        capture.observe(buffer.num_bytes(), false, events, |stream| take_event(buffer.device_ptr(stream)))
    }

    pub(super) fn writing<T, B: DevicePtrMut<T>>(buffer: &mut B, capture: &Capture) -> Result<Self> {
        let events = events_of(&*buffer);
        capture.observe(buffer.num_bytes(), true, events, |stream| take_event(buffer.device_ptr_mut(stream)))
    }
}

fn take_event((address, mut guard): (u64, SyncOnDrop)) -> (u64, Option<Handle>) {
    let target = if let SyncOnDrop::Record(target) = &mut guard { target.take() } else { None };
    (address, target.map(|(event, _)| event.cu_event().expose_provenance()))
}

/// The events of one of cudarc's own buffers. It shows them only in its `Debug` output.
fn events_of<T, B: DeviceSlice<T>>(buffer: &B) -> Vec<Handle> {
    let is = |known| typeid::of::<B>() == known;
    let buffer = ptr::from_ref(buffer);
    // SAFETY: each cast is to the buffer's own type, and a view of no bytes reads nothing.
    let shown = unsafe {
        if is(typeid::of::<CudaSlice<T>>()) {
            format!("{:?}", (*buffer.cast::<CudaSlice<T>>()).transmute::<u8>(0))
        } else if is(typeid::of::<CudaView<T>>()) {
            format!("{:?}", (*buffer.cast::<CudaView<T>>()).transmute::<u8>(0))
        } else if is(typeid::of::<CudaViewMut<T>>()) {
            format!("{:?}", (*buffer.cast::<CudaViewMut<T>>()).as_view().transmute::<u8>(0))
        } else {
            String::new()
        }
    };
    let address = |text: &str| usize::from_str_radix(text.split(',').next()?, 16).ok();
    shown.split("cu_event: 0x").skip(1).filter_map(address).collect()
}

fn is_capturing(driver: &Driver, stream: &CudaStream) -> Result<bool> {
    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the stream is live, and the pointer is valid for writes.
    unsafe { call!(driver, cuStreamIsCapturing(stream.cu_stream(), &mut status)) }?;
    Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
}

impl<'s> Capture<'s> {
    #[inline]
    pub(super) fn of(driver: &'static Driver, stream: &'s CudaStream) -> Result<Option<Self>> {
        if is_capturing(driver, stream)? { Self::new(driver, stream).map(Some) } else { Ok(None) }
    }

    #[cold]
    fn new(driver: &'static Driver, stream: &'s CudaStream) -> Result<Self> {
        unsafe extern "C" fn forget(id: *mut c_void) {
            lock(&TABLES).remove(&(id.addr() as u64));
        }
        let mut capture = Self { driver, stream, id: 0, uses: RefCell::default() };
        let graph;
        (capture.id, graph, _) = capture.state()?;
        let mut tables = lock(&TABLES);
        let is_new = !tables.contains_key(&capture.id);
        tables.entry(capture.id).or_default();
        drop(tables);
        if is_new {
            let mut owner = ptr::null_mut();
            let id = ptr::without_provenance_mut(capture.id as usize);
            // SAFETY: the graph is live, and takes over the one reference. `forget` makes no call to the driver.
            unsafe {
                call!(
                    driver,
                    cuUserObjectCreate(&mut owner, id, Some(forget), 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
                )?;
                call!(driver, cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE))?;
            }
        }
        Ok(capture)
    }

    /// Gets a buffer's address and event from `ask`. cudarc gives neither without making a stream wait, so a
    /// stream outside the capture takes that wait.
    fn observe(
        &self,
        size: usize,
        is_write: bool,
        events: Vec<Handle>,
        ask: impl FnOnce(&CudaStream) -> (u64, Option<Handle>),
    ) -> Result<BufferUse> {
        let bystander = self.stream.context().new_stream()?;
        let (address, own_event) = ask(&bystander);
        let has_joined = is_capturing(self.driver, &bystander)?;
        if has_joined {
            self.stream.join(&bystander)?;
        }
        Ok(BufferUse {
            addresses: address..address + size as u64,
            is_write,
            own_event,
            other_event: events.into_iter().find(|event| Some(*event) != own_event),
            is_captured: has_joined || !self.is_mapped(address),
        })
    }

    /// Memory that a graph allocates is mapped only when the graph runs.
    fn is_mapped(&self, address: u64) -> bool {
        let mut is_mapped = 0u64;
        let answer = (&raw mut is_mapped).cast();
        // SAFETY: the answer is a boolean of at most eight bytes.
        unsafe { call!(self.driver, cuPointerGetAttribute(answer, CU_POINTER_ATTRIBUTE_MAPPED, address)) }
            .is_ok()
            && is_mapped != 0
    }

    /// Makes the launch wait as it would outside a capture, and gives the buffer's address.
    pub(super) fn add(&self, used: BufferUse) -> Result<u64> {
        let tables = lock(&TABLES);
        let table = tables.get(&self.id).ok_or_else(ended)?;
        let overlaps = |earlier: &Recorded| {
            earlier.addresses.start < used.addresses.end && used.addresses.start < earlier.addresses.end
        };
        let mut events: Vec<_> = match used.other_event {
            Some(event) => vec![event],
            None => {
                let conflicts = table
                    .iter()
                    .filter(|(_, earlier)| overlaps(earlier) && (earlier.is_write || used.is_write));
                conflicts.map(|(event, _)| *event).collect()
            }
        };
        // Unified memory has one event for reads and writes.
        events.extend(used.own_event.filter(|_| used.is_write || used.other_event.is_none()));
        for event in events {
            match table.get(&event) {
                Some(earlier) => self.depend_on(&earlier.uses)?,
                None if used.is_captured => {}
                None => self.wait_outside(event)?,
            }
        }
        let address = used.addresses.start;
        self.uses.borrow_mut().push(used);
        Ok(address)
    }

    /// Notes the launch that was just captured as the latest use of its buffers.
    pub(super) fn record_uses(&self) -> Result<()> {
        let mut tables = lock(&TABLES);
        let table = tables.get_mut(&self.id).ok_or_else(ended)?;
        let (.., launch) = self.state()?;
        for used in self.uses.take() {
            let Some(event) = used.own_event else { continue };
            let earlier = table.remove(&event);
            // The new record must stand for the earlier uses too.
            match &earlier {
                Some(earlier) => self.depend_on(&earlier.recorder)?,
                None if used.is_write || used.is_captured => {}
                None => self.wait_outside(event)?,
            }
            let flags = if used.is_captured { CU_EVENT_RECORD_DEFAULT } else { CU_EVENT_RECORD_EXTERNAL };
            let raw = ptr::with_exposed_provenance_mut(event);
            // SAFETY: the event and the stream are live.
            unsafe { call!(self.driver, cuEventRecordWithFlags(raw, self.stream.cu_stream(), flags)) }?;
            let (.., recorder) = self.state()?;
            let Range { start, end } = earlier.map_or(used.addresses.clone(), |earlier| earlier.addresses);
            let recorded = Recorded {
                addresses: start.min(used.addresses.start)..end.max(used.addresses.end),
                is_write: used.is_write,
                uses: if used.is_write { launch.clone() } else { recorder.clone() },
                recorder,
            };
            table.insert(event, recorded);
            // The stream's next launch need not wait for those nodes.
            self.update(&launch, CU_STREAM_SET_CAPTURE_DEPENDENCIES)?;
        }
        Ok(())
    }

    /// The capture's ID, its graph, and the nodes that the stream's next node will depend on.
    fn state(&self) -> Result<(u64, CUgraph, Vec<Handle>)> {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        let mut id = 0;
        let mut graph = ptr::null_mut();
        let mut nodes = ptr::null();
        let mut count = 0;
        let stream = self.stream.cu_stream();
        // SAFETY: all pointers are valid for writes, and the array is read before the next call on the stream.
        unsafe {
            call!(
                self.driver,
                cuStreamGetCaptureInfo_v2(stream, &mut status, &mut id, &mut graph, &mut nodes, &mut count)
            )?;
            if status != CU_STREAM_CAPTURE_STATUS_ACTIVE {
                return Err(ended());
            }
            Ok((id, graph, (0..count).map(|index| nodes.add(index).read().expose_provenance()).collect()))
        }
    }

    fn depend_on(&self, nodes: &[Handle]) -> Result<()> {
        let (.., present) = self.state()?;
        let new: Vec<_> = nodes.iter().copied().filter(|node| !present.contains(node)).collect();
        if new.is_empty() { Ok(()) } else { self.update(&new, CU_STREAM_ADD_CAPTURE_DEPENDENCIES) }
    }

    fn update(&self, nodes: &[Handle], flags: u32) -> Result<()> {
        let mut nodes: Vec<CUgraphNode> =
            nodes.iter().map(|node| ptr::with_exposed_provenance_mut(*node)).collect();
        let stream = self.stream.cu_stream();
        // SAFETY: the nodes are of this capture's graph.
        unsafe {
            call!(
                self.driver,
                cuStreamUpdateCaptureDependencies(stream, nodes.as_mut_ptr(), nodes.len(), flags)
            )
        }
    }

    /// Adds a node that waits for what the event stands for when the graph runs.
    fn wait_outside(&self, event: Handle) -> Result<()> {
        let event = ptr::with_exposed_provenance_mut(event);
        // SAFETY: the event belongs to a buffer that is borrowed for the launch, and the stream is live.
        unsafe {
            call!(self.driver, cuStreamWaitEvent(self.stream.cu_stream(), event, CU_EVENT_WAIT_EXTERNAL))
        }
    }
}

fn ended() -> Error {
    Error::driver("capturing a launch", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
}
