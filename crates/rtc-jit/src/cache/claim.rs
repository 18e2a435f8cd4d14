//! Lets one process compile a key while others wait, for as long as it makes progress.

use std::{
    sync::atomic::{AtomicU8, Ordering},
    time::{Duration, Instant},
};

use crate::sys::RangeLock;

/// A lock whose heartbeat has not changed for this long is ignored. Its process has been stopped, or has died and
/// left the descriptor open in a forked child.
const PATIENCE: Duration = Duration::from_secs(4);

/// The right to compile a key. Others who want it wait, and then find the result.
pub(crate) struct Claim {
    lock: Option<RangeLock>,
    taken_at: Instant,
    heartbeat: AtomicU8,
}

impl Claim {
    pub(super) fn new(lock: Option<RangeLock>) -> Self {
        Self { lock, taken_at: Instant::now(), heartbeat: AtomicU8::new(1) }
    }

    /// Tells those who wait, once a second, that the compile goes on.
    pub(crate) fn show_progress(&self) {
        let heartbeat = 1 + (self.taken_at.elapsed().as_secs() % 100) as u8;
        if let Some(lock) =
            self.lock.as_ref().filter(|_| self.heartbeat.swap(heartbeat, Ordering::Relaxed) != heartbeat)
        {
            lock.show_heartbeat(heartbeat);
        }
    }
}

/// The last sign of life from the holder of a key, and when it was first seen.
#[derive(Default)]
pub(crate) struct HolderProgress(Option<(u8, Instant)>);

impl HolderProgress {
    pub(super) fn is_at_work(&mut self, heartbeat: u8) -> bool {
        self.0.take_if(|(last, _)| *last != heartbeat);
        self.0.get_or_insert((heartbeat, Instant::now())).1.elapsed() < PATIENCE
    }
}
