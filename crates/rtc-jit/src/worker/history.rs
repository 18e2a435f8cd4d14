//! What an engine has learned about the headers that its jobs bring.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{
    bounded::BoundedMap,
    frontend::{headers::Digest, nvrtc::pause::Declined},
};

/// Once this many jobs in a row have left a paused compiler that no job used, jobs on new headers no longer pause.
const MOST_UNUSED_PAUSES: u64 = 12;
/// Once this many have, a new paused compiler is no longer forked ahead of its first job.
const MOST_UNUSED_SPARES: u64 = 4;

/// Leaving a paused compiler behind costs a job a few percent, and more where fresh memory is slow, as in some
/// virtual machines. So a program whose sources never begin alike soon stops paying for it.
pub(super) struct History {
    /// The keys of the headers seen, and the reasons for which compilers on them have declined.
    seen: BoundedMap<(Digest, Option<Declined>), ()>,
    pauses_since_reuse: AtomicU64,
    reuses: AtomicU64,
}

impl History {
    pub(super) fn new() -> Self {
        Self {
            seen: BoundedMap::new(4 << 20, |()| 0),
            pauses_since_reuse: AtomicU64::new(0),
            reuses: AtomicU64::new(0),
        }
    }

    /// Notes a job on these headers, and says whether it should pause.
    pub(super) fn note_job(&self, headers: Digest) -> bool {
        let was_seen = self.seen.get(&(headers, None)).is_some();
        self.seen.insert((headers, None), ());
        was_seen || self.pauses_since_reuse.load(Ordering::Relaxed) < MOST_UNUSED_PAUSES
    }

    pub(super) fn is_worth_a_spare(&self) -> bool {
        self.pauses_since_reuse.load(Ordering::Relaxed) <= MOST_UNUSED_SPARES
    }

    /// Notes a job that paused, and whether it went on from an earlier job's compiler.
    pub(super) fn note_pausing_job(&self, is_reuse: bool) {
        if is_reuse {
            self.reuses.fetch_add(1, Ordering::Relaxed);
            self.pauses_since_reuse.store(0, Ordering::Relaxed);
        } else {
            self.pauses_since_reuse.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) fn reuses(&self) -> u64 {
        self.reuses.load(Ordering::Relaxed)
    }

    pub(super) fn note_declined(&self, headers: Digest, reason: Declined) {
        self.seen.insert((headers, Some(reason)), ());
    }

    pub(super) fn was_declined(&self, headers: Digest, reason: Declined) -> bool {
        self.seen.get(&(headers, Some(reason))).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pausing_stops_while_no_headers_come_again() {
        let history = History::new();
        let paused = (0..100).filter(|number| history.note_job([*number; 32]));
        assert_eq!(paused.map(|_| history.note_pausing_job(false)).count() as u64, MOST_UNUSED_PAUSES);
        assert!(history.note_job([99; 32]));
        history.note_pausing_job(true);
        assert!(history.note_job([100; 32]));
    }
}
