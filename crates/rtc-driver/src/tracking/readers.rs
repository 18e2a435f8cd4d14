//! Makes a buffer's one event for reads stand for its readers on all streams.
//!
//! Recording that event replaces what it stood for. A writer would then wait for the latest reader only, and
//! could overtake an earlier one on another stream.

use std::{collections::BTreeMap, sync::Mutex};

use cudarc::driver::CudaEvent;

use super::Tracking;
use crate::{Result, driver::call, lock};

/// The stream that this module last recorded each event on, by their addresses, which the driver reuses. There are
/// several maps so that threads seldom wait for each other.
static LAST_STREAMS: [Mutex<BTreeMap<usize, usize>>; 17] = [const { Mutex::new(BTreeMap::new()) }; _];

impl Tracking<'_> {
    #[inline]
    pub(super) fn record_read(&self, event: &CudaEvent) -> Result<()> {
        let event = event.cu_event();
        let stream = self.stream.cu_stream();
        let mut last_streams = lock(&LAST_STREAMS[event.addr() % LAST_STREAMS.len()]);
        let last_stream = last_streams.entry(event.addr()).or_insert(stream.addr());
        if *last_stream == stream.addr() {
            // cudarc's own copies and launches record the event unseen, perhaps on another stream. So this stream waits
            // for it, after the launch. That holds nothing up if it was last recorded here.
            // SAFETY: the event and the stream are live, and their context is current.
            return unsafe {
                call!(self.driver, cuStreamWaitEvent(stream, event, 0))?;
                call!(self.driver, cuEventRecord(event, stream))
            };
        }
        // A third stream waits for both, so that the readers need not wait for each other.
        let merging = self.module.merging_stream()?.cu_stream();
        *last_stream = merging.addr();
        // SAFETY: as above.
        unsafe {
            call!(self.driver, cuStreamWaitEvent(merging, event, 0))?;
            call!(self.driver, cuEventRecord(event, stream))?;
            call!(self.driver, cuStreamWaitEvent(merging, event, 0))?;
            call!(self.driver, cuEventRecord(event, merging))
        }
    }
}
