//! What an engine has learned about the headers that its jobs bring.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{
    bounded::BoundedMap,
    frontend::{headers::Digest, nvrtc::pause::Declined},
};

/// After this many compilers in a row were held in vain, none is held for headers that are new.
const HOLDS_IN_VAIN: u64 = 12;
/// After this many, no spare fork is made of a compiler that has not been reused.
const SPARES_IN_VAIN: u64 = 4;

/// Holding a compiler costs its first job a few percent, and more where fresh memory is slow, as in some
/// virtual machines. So a program whose sources never begin alike soon stops paying for it.
pub(super) struct History {
    /// The keys of the headers seen, and the reasons for which compilers on them have declined.
    seen: BoundedMap<(Digest, Option<Declined>), ()>,
    holds_since_reuse: AtomicU64,
    reuses: AtomicU64,
}

impl History {
    pub(super) fn new() -> Self {
        Self {
            seen: BoundedMap::new(4 << 20, |()| 0),
            holds_since_reuse: AtomicU64::new(0),
            reuses: AtomicU64::new(0),
        }
    }

    /// Notes a job on these headers, and says whether it should pause.
    pub(super) fn note_job(&self, headers: Digest) -> bool {
        let was_seen = self.seen.get(&(headers, None)).is_some();
        self.seen.insert((headers, None), ());
        was_seen || self.holds_since_reuse.load(Ordering::Relaxed) < HOLDS_IN_VAIN
    }

    pub(super) fn is_worth_a_spare(&self) -> bool {
        self.holds_since_reuse.load(Ordering::Relaxed) <= SPARES_IN_VAIN
    }

    /// How many workers are to parse a job's headers ahead. Their number grows for as long as they are used.
    pub(super) fn workers_ahead(&self, was_parsed_ahead: bool) -> usize {
        if was_parsed_ahead {
            return 2;
        }
        self.holds_since_reuse.fetch_add(1, Ordering::Relaxed);
        1
    }

    /// Notes a job that paused, and whether it went on from an earlier job's compiler.
    pub(super) fn note_success(&self, is_reuse: bool) {
        if is_reuse {
            self.reuses.fetch_add(1, Ordering::Relaxed);
            self.holds_since_reuse.store(0, Ordering::Relaxed);
        } else {
            self.holds_since_reuse.fetch_add(1, Ordering::Relaxed);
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
        assert_eq!(paused.map(|_| history.note_success(false)).count() as u64, HOLDS_IN_VAIN);
        assert!(history.note_job([99; 32]));
        history.note_success(true);
        assert!(history.note_job([100; 32]));
    }
}
