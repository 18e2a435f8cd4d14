//! A worker's precompiled headers.
//!
//! One holds the [`prefix`] of a source. NVRTC ties it to the process and to every option, so a macro that
//! an autotuner sweeps is moved from the options to just after the prefix, if no header mentions it.
//! `rtc-core` leaves a precompiled header out once a file in it has changed. Any trouble here gives `None`,
//! and the caller compiles without.

mod files;
mod plan;
pub(crate) mod prefix;
mod reuse;

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

pub(crate) use reuse::{Affinity, PchReport, Reuse};
use rtc_core::{
    CudaProgram, Log, NvrtcOptions,
    compilation_output::{CudaOutput, PchOutcome},
    diagnostics::Diagnostic,
};

use self::{files::WithPch, plan::Plan};
use super::{cuda::Session, explain};
use crate::{
    os::MemoryFile,
    sources::{Digest, digest_of, mentions_word, stand_ins, uses_clock},
};

/// Address space only. NVRTC's default is too small for one CUB header.
const HEAP_SIZE: usize = 2 << 30;
/// The most that a worker keeps beside its newest one.
const MOST_HEADERS: usize = 4;
const MOST_BYTES: u64 = 512 << 20;
const MOST_HISTORIES: usize = 4096;
/// After this many that were never reused, no more are made for an affinity.
const MOST_WASTED: usize = 3;
/// Headers are worth precompiling in idle time if they are larger, and their compile took longer, than this.
const WARM_UP_BYTES: usize = 1 << 20;
const WARM_UP_TIME: Duration = Duration::from_millis(100);

/// A compile that involved a precompiled header.
pub(super) enum Use {
    Created(CudaOutput),
    Reused(CudaOutput),
}

#[derive(Default)]
pub(super) struct Precompiler {
    /// Most recently used first.
    headers: VecDeque<Precompiled>,
    history: HashMap<Affinity, History>,
    heap_size: usize,
    wants_warm_up: bool,
}

#[derive(Default)]
struct History {
    plain_compiles: usize,
    /// Macros that a header turned out to mention.
    early: BTreeSet<String>,
    /// Precompiled headers made, less those reused. Where this grows, they do not pay.
    wasted: usize,
    is_unfit: bool,
}

struct Precompiled {
    affinity: Affinity,
    /// Of the options that it was made with.
    options: Digest,
    file: MemoryFile,
}

impl Precompiler {
    pub(super) fn holds(&self, reuse: &Reuse) -> bool {
        self.headers.iter().any(|header| Some(header.affinity) == reuse.affinity)
    }

    pub(super) fn report(&self) -> PchReport {
        PchReport {
            held: self.headers.iter().map(|header| header.affinity).collect(),
            wants_warm_up: self.wants_warm_up,
        }
    }

    /// Compiles with a precompiled header, if one is at hand or worth making.
    pub(super) fn compile(
        &mut self,
        session: &Session,
        program: &CudaProgram,
        options: &NvrtcOptions,
        reuse: &Reuse,
    ) -> Option<Use> {
        self.wants_warm_up = false;
        let affinity = reuse.affinity.filter(|_| session.nvrtc.has_pch())?;
        if self.history.len() > MOST_HISTORIES {
            self.history.clear();
        }
        let history = self.history.entry(affinity).or_default();
        if history.is_unfit {
            return None;
        }
        let plan = Plan::new(program, options, &history.early, reuse.is_warm_up);
        let digest = digest_of(&plan.options);
        if let Some(index) =
            self.headers.iter().position(|header| header.affinity == affinity && header.options == digest)
        {
            let header = self.headers.remove(index)?;
            let files = WithPch::new(session.snapshot, &header.file);
            let result = session.compile(&plan.program, &plan.options.clone().use_pch(&files.name), &files);
            // The plan rests on the headers as they were, so without them its output counts for nothing.
            if result.as_ref().is_ok_and(was_passed_over) {
                return None;
            }
            history.wasted = 0;
            self.headers.push_front(header);
            return result.ok().map(Use::Reused);
        }
        // Making one costs a quarter of a compile with large headers, and two reuses of NVRTC's own header.
        let has_includes = plan.prefix_lines > 0;
        let prospects = reuse.expected + history.plain_compiles / 2;
        let pays = history.wasted < MOST_WASTED
            && (reuse.is_warm_up || prospects >= if has_includes { 1 } else { 4 });
        pays.then(|| self.create(session, &plan, affinity, digest))?.map(Use::Created)
    }

    fn create(
        &mut self,
        session: &Session,
        plan: &Plan,
        affinity: Affinity,
        options: Digest,
    ) -> Option<CudaOutput> {
        if self.heap_size == 0 {
            self.resize_heap(session, HEAP_SIZE);
        }
        let file = MemoryFile::new().ok()?;
        let files = WithPch::new(session.snapshot, &file);
        let result = session.compile(&plan.program, &plan.options.clone().create_pch(&files.name), &files);
        let history = self.history.entry(affinity).or_default();
        history.wasted += 1;

        // A compile that failed within the prefix never began to write.
        let texts = files.contained.into_inner().unwrap_or_else(|| session.snapshot.texts());
        let stand_ins = stand_ins::texts();
        let is_mentioned = |name: &&String| {
            texts.iter().map(|text| &**text).chain(stand_ins.clone()).any(|text| mentions_word(text, name))
        };
        let known = history.early.len();
        history.early.extend(plan.late.iter().filter(is_mentioned).cloned());
        if history.early.len() > known {
            return None;
        }
        // These would keep the values that they had in the compile that made it.
        if texts.iter().any(|text| uses_clock(text) || mentions_word(text, "__BASE_FILE__")) {
            history.is_unfit = true;
            return None;
        }
        let output = result.ok()?;
        // A header's warnings would be missing from each compile that reuses it.
        let is_from_prefix = |message: &Diagnostic| {
            message.file.as_deref().is_some_and(|file| {
                !file.ends_with(plan.program.name()) || message.line <= Some(plan.prefix_lines)
            })
        };
        let log = explain::without_system_warnings(output.log(), session.places);
        match output.pch() {
            PchOutcome::Created if log.diagnostics().iter().any(is_from_prefix) => {
                history.is_unfit = true;
                return (!log.contains("PCH")).then_some(output);
            }
            PchOutcome::Created => self.keep(Precompiled { affinity, options, file }),
            PchOutcome::HeapTooSmall { required } => {
                self.resize_heap(session, required.saturating_mul(2));
                return None;
            }
            _ => {
                history.is_unfit = true;
                return None;
            }
        }
        Some(output)
    }

    fn keep(&mut self, header: Precompiled) {
        self.headers.push_front(header);
        self.headers.truncate(MOST_HEADERS);
        while self.headers.len() > 1
            && self.headers.iter().map(|header| header.file.size()).sum::<u64>() > MOST_BYTES
        {
            self.headers.pop_back();
        }
    }

    fn resize_heap(&mut self, session: &Session, size: usize) {
        self.headers.clear();
        self.heap_size = size;
        // With the old heap, a large header is merely not precompiled.
        let _ = session.nvrtc.set_pch_heap_size(size);
    }

    /// Learns from a successful compile without a precompiled header.
    pub(super) fn note_plain_compile(
        &mut self,
        reuse: &Reuse,
        is_unrepaired: bool,
        took: Duration,
        header_bytes: usize,
    ) {
        let Some(history) = reuse.affinity.map(|affinity| self.history.entry(affinity).or_default()) else {
            return;
        };
        history.plain_compiles += 1;
        history.is_unfit |= !is_unrepaired;
        self.wants_warm_up = !history.is_unfit
            && history.wasted < MOST_WASTED
            && header_bytes > WARM_UP_BYTES
            && took > WARM_UP_TIME;
    }
}

/// rtc-core leaves an outdated precompiled header out. NVRTC says only in its log that it has refused one.
fn was_passed_over(output: &CudaOutput) -> bool {
    output.pch() == PchOutcome::Stale || output.log().contains("precompiled header")
}
