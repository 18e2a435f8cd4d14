//! A record of the jobs that engines were asked for, from which another can compile them ahead of their use.

pub(crate) mod format;

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
    time::Duration,
};

use rtc_core::{Arch, Features};

use crate::{
    frontend::{
        Task,
        headers::{Digest, digest_of},
    },
    lock,
    sys::{self, Locking, RangeLock},
};

/// Adds jobs to a record that other processes may be adding to as well.
pub(crate) struct Recorder {
    path: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The jobs in the first `length` bytes of the file.
    known: HashSet<Digest>,
    length: u64,
    has_failed: bool,
}

impl Recorder {
    /// For the file that the settings name, or else `RTC_RECORD`.
    pub(crate) fn locate(path: Option<PathBuf>) -> Option<Self> {
        let path = path.or_else(|| sys::variable("RTC_RECORD").map(PathBuf::from))?;
        Some(Self { path: std::path::absolute(&path).unwrap_or(path), state: Mutex::default() })
    }

    /// A record that cannot be written is logged once, and fails no job.
    pub(crate) fn note(&self, task: &Task) {
        // Packing takes no time, and its inputs would be of no use to another toolkit.
        if matches!(task, Task::Fatbin { .. }) {
            return;
        }
        let digest = digest_of(task);
        let state = &mut *lock(&self.state);
        if state.has_failed || state.known.contains(&digest) {
            return;
        }
        if let Err(error) = self.append(task, digest, state) {
            state.has_failed = true;
            tracing::warn!("jobs are no longer added to the record {}: {error}", self.path.display());
        }
    }

    fn append(&self, task: &Task, digest: Digest, state: &mut State) -> io::Result<()> {
        let _alone = self.lock()?;
        let mut file = File::options().read(true).append(true).create(true).open(&self.path)?;
        if file.metadata()?.len() < state.length {
            *state = State::default();
        }
        file.seek(SeekFrom::Start(state.length))?;
        let added = read_bounded(&file)?;
        let mut bytes = Vec::new();
        if state.length == 0 {
            format::check_header(&added)?;
            bytes.extend(format::HEADER.iter().skip(added.len()));
        }
        state.known.extend(format::frames(&added).into_iter().map(|(digest, _)| digest));
        state.length += added.len() as u64;
        if state.known.insert(digest) {
            bytes.extend(format::encode(task));
            if state.length + bytes.len() as u64 > format::MOST_BYTES {
                return Err(too_large());
            }
            file.write_all(&bytes)?;
        }
        Ok(())
    }

    /// A writer that has been stopped must not hold up a compile. Without the lock, a job can be added twice.
    fn lock(&self) -> io::Result<Option<RangeLock>> {
        const BEYOND_ANY_RECORD: u64 = 1 << 40;
        for _ in 0..1000 {
            if let Locking::Taken(lock) = RangeLock::try_take(&self.path, BEYOND_ANY_RECORD)? {
                return Ok(Some(lock));
            }
            thread::sleep(Duration::from_micros(200));
        }
        Ok(None)
    }
}

fn too_large() -> io::Error {
    io::Error::other(format!("a record can have at most {} MiB", format::MOST_BYTES >> 20))
}

fn read_bounded(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.metadata()?.len() > format::MOST_BYTES
        || file.take(format::MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > format::MOST_BYTES
    {
        return Err(too_large());
    }
    Ok(bytes)
}

/// A record's jobs in the order of their first use: for `target`, or else for those that were recorded.
pub(crate) fn read(path: &Path, target: Option<Arch>) -> io::Result<Vec<Task>> {
    let tasks = format::tasks(&read_bounded(&File::open(path)?)?)?;
    let convert = |recorded| target.map_or(recorded, |target| on_other_gpu(recorded, target));
    let mut seen = HashSet::new();
    Ok(tasks
        .into_iter()
        .filter_map(|task| task.retarget(convert))
        .filter(|task| seen.insert(digest_of(task)))
        .collect())
}

/// What a program that asked for `recorded` on its GPU most likely asks for on one whose target is `target`.
fn on_other_gpu(recorded: Arch, target: Arch) -> Arch {
    let with_suffix = target.with_features(recorded.features());
    let arch =
        if target.features() == Features::Portable && with_suffix.exists() { with_suffix } else { target };
    if recorded.is_virtual() { arch.to_virtual() } else { arch }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_keeps_its_kind_on_another_gpu() {
        for (recorded, target, expected) in [
            ("sm_80", "sm_90", "sm_90"),
            ("compute_80", "sm_90", "compute_90"),
            ("sm_90a", "sm_100", "sm_100a"),
            ("sm_90a", "sm_80", "sm_80"),
            ("sm_90a", "sm_90", "sm_90a"),
            ("sm_80", "sm_90a", "sm_90a"),
            ("sm_80", "compute_90", "compute_90"),
        ] {
            assert_eq!(
                on_other_gpu(recorded.parse().unwrap(), target.parse().unwrap()).to_string(),
                expected
            );
        }
    }
}
