//! Which paused compilers are kept. This is plain data: `T` stands for the process.

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

/// Each takes two file descriptors in the host.
const MOST_COMPILERS: usize = 64;
const MOST_BYTES: u64 = 4 << 30;

pub(super) struct PausedCompilers<T>(Vec<Entry<T>>);

struct Entry<T> {
    compiler: T,
    bytes: u64,
    last_used: Instant,
    was_reused: bool,
}

impl<T> Default for PausedCompilers<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PausedCompilers<T> {
    pub(super) fn insert(&mut self, compiler: T, bytes: u64, now: Instant) {
        self.0.push(Entry { compiler, bytes, last_used: now, was_reused: false });
    }

    /// The compiler that leaves the least work, among those for which `work_left` gives any answer.
    pub(super) fn choose(&mut self, work_left: impl Fn(&T) -> Option<usize>, now: Instant) -> Option<&T> {
        let fitting = self.0.iter_mut().filter_map(|held| Some((work_left(&held.compiler)?, held)));
        let (_, best) = fitting.min_by_key(|(left, _)| *left)?;
        best.last_used = now;
        best.was_reused = true;
        Some(&best.compiler)
    }

    pub(super) fn remove_if(&mut self, condition: impl Fn(&T) -> bool) -> Vec<T> {
        self.0.extract_if(.., |held| condition(&held.compiler)).map(|held| held.compiler).collect()
    }

    pub(super) fn remove_idle(&mut self, longest: Duration, now: Instant) -> Vec<T> {
        let is_idle = |held: &mut Entry<T>| now.duration_since(held.last_used) >= longest;
        self.0.extract_if(.., is_idle).map(|held| held.compiler).collect()
    }

    /// Removes compilers until the rest fit a machine with `free` bytes to spare.
    ///
    /// They may take a twelfth of what would be free without them. As other engines on the machine hold
    /// theirs, that shrinks, and eight engines together stay near two fifths. The last compiler may take a
    /// third, because a sweep needs less memory with it than without.
    pub(super) fn remove_excess(&mut self, free: u64) -> Vec<T> {
        let room = free.saturating_add(self.bytes());
        let mut removed = Vec::new();
        loop {
            let budget = if self.0.len() == 1 { room / 3 } else { room / 12 };
            if self.0.len() <= MOST_COMPILERS && self.bytes() <= budget.min(MOST_BYTES) {
                return removed;
            }
            removed.push(self.0.remove(self.least_useful()).compiler);
        }
    }

    fn bytes(&self) -> u64 {
        self.0.iter().map(|held| held.bytes).sum()
    }

    /// The index of the compiler to give up: a random one of those that were never reused, or else the one that has
    /// been unused for longest. The latest is spared while there is another.
    ///
    /// The choice is random because a program may cycle through more sets of headers than fit. Always taking the
    /// oldest would then remove each just before it is needed.
    fn least_useful(&self) -> usize {
        let latest = (0..self.0.len()).max_by_key(|&index| self.0[index].last_used).unwrap_or(0);
        let others = (0..self.0.len()).filter(|&index| index != latest);
        let random = RandomState::new();
        let unproven = others.clone().filter(|&index| !self.0[index].was_reused);
        let chosen = unproven.min_by_key(|index| random.hash_one(index));
        chosen.or_else(|| others.min_by_key(|&index| self.0[index].last_used)).unwrap_or(latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Asks for a header set of 100 MiB on a machine of `total` bytes, and says whether it was held.
    fn ask(held: &mut PausedCompilers<u32>, set: u32, total: u64, now: &mut Instant) -> bool {
        *now += Duration::from_millis(1);
        let is_hit = held.choose(|candidate| (*candidate == set).then_some(0), *now).is_some();
        if !is_hit {
            held.insert(set, 100 * MIB, *now);
            held.remove_excess(total.saturating_sub(held.bytes()));
        }
        is_hit
    }

    #[test]
    fn a_rotation_larger_than_the_budget_still_has_hits() {
        let mut held = PausedCompilers::default();
        let mut now = Instant::now();
        let hits = (0..1200).filter(|turn| ask(&mut held, turn % 12, 12_000 * MIB, &mut now)).count();
        assert_eq!(held.0.len(), 10);
        assert!(hits > 300, "{hits}");
    }

    #[test]
    fn eight_engines_leave_over_half_of_a_machine_free() {
        const TOTAL: u64 = 16_000 * MIB;
        let mut engines: [_; 8] = std::array::from_fn(|_| PausedCompilers::default());
        let mut now = Instant::now();
        for turn in 0..800 {
            let others: u64 =
                engines.iter().map(PausedCompilers::bytes).sum::<u64>() - engines[turn % 8].bytes();
            ask(&mut engines[turn % 8], turn as u32, TOTAL - others, &mut now);
        }
        assert!(engines.iter().map(PausedCompilers::bytes).sum::<u64>() < TOTAL / 2);
        assert!(engines.iter().all(|engine| (7..=9).contains(&engine.0.len())));
    }

    #[test]
    fn compilers_go_when_idle_and_when_memory_runs_short() {
        let mut held = PausedCompilers::default();
        let start = Instant::now();
        for set in 0..3 {
            held.insert(set, 100 * MIB, start + Duration::from_secs(set));
        }
        assert_eq!(held.remove_idle(Duration::from_secs(60), start + Duration::from_secs(60)), [0]);
        assert_eq!(held.remove_excess(500 * MIB), [1]);
        assert_eq!(held.remove_excess(100 * MIB), [2]);
    }
}
