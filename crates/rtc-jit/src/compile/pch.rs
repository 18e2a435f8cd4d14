//! A worker's precompiled headers.
//!
//! One holds the [`Prefix`] of a source. NVRTC ties it to the process and to every option, so a macro that
//! an autotuner sweeps is moved from the options to just after the prefix, if no header mentions it.
//! `rtc-core` leaves a precompiled header out once a file in it has changed. Any trouble here gives `None`,
//! and the caller compiles without.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use rtc_core::{
    CudaProgram, Log, NvrtcOptions,
    compilation_output::{CudaOutput, PchOutcome},
    hooks::{Access, Files, Lookup},
    options::Flag,
};
use serde::{Deserialize, Serialize};

use super::{cuda::Session, explain, prefix::Prefix};
use crate::{
    job::Task,
    os::MemoryFile,
    sources::{Digest, Places, Snapshot, digest_of, mentions_word},
};

/// Address space only. NVRTC's default is too small for one CUB header.
const HEAP_SIZE: usize = 2 << 30;
/// The most that a worker keeps beside its newest one.
const MOST_HEADERS: usize = 4;
const MOST_BYTES: u64 = 512 << 20;
/// NVRTC's warning that it makes no further precompiled header after a `#line`.
const LINE_DIRECTIVE_WARNING: u32 = 20283;

/// Identifies the tasks that are likely to share a precompiled header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Affinity(Digest);

impl Affinity {
    pub(crate) fn of(task: &Task, places: &Places) -> Option<Self> {
        let Task::Cuda { program, options } = task else { return None };
        let options = options.clone().retain(|flag| definition(flag).is_none());
        let headers: Vec<_> =
            program.headers().map(|(name, text)| (name, serde_bytes::Bytes::new(text))).collect();
        Some(Self(digest_of(&(Prefix::of(program.source()).directives, options, headers, places))))
    }
}

/// What the scheduler knows of a task's prospects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reuse {
    /// `None` where precompiled headers are off.
    pub(crate) affinity: Option<Affinity>,
    /// How many more queued tasks of that affinity this worker can expect.
    pub(crate) expected: usize,
    /// Nobody waits for the result: the worker is idle, and only the precompiled header matters.
    pub(crate) is_warm_up: bool,
}

impl Reuse {
    pub(super) fn is_rare(&self) -> bool {
        self.expected == 0 && !self.is_warm_up
    }
}

/// What a worker tells the scheduler after each task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) held: Vec<Affinity>,
    /// The next task like the last would gain enough from a warm-up.
    pub(crate) wants_warm_up: bool,
}

#[derive(Default)]
pub(super) struct Store {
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

/// The name and value of an object-like macro from `-D`.
fn definition(flag: &Flag) -> Option<(&str, &str)> {
    let text = flag.value().filter(|_| flag.name() == "--define-macro")?;
    Some(text.split_once('=').unwrap_or((text, "1")))
}

/// A task rewritten so that its prefix can be precompiled.
struct Plan {
    program: CudaProgram,
    options: NvrtcOptions,
    late: Vec<String>,
    prefix_lines: u32,
}

impl Plan {
    fn new(
        program: &CudaProgram,
        options: &NvrtcOptions,
        early: &BTreeSet<String>,
        prefix_only: bool,
    ) -> Self {
        let prefix = Prefix::of(program.source());
        let (head, body) = program.source().split_at(prefix.length);
        let can_be_late = |(name, value): &(&str, &str)| {
            let names_it = |text: &[u8]| mentions_word(text, name);
            let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && !value.contains(['\\', '\n', '\r'])
                && !value.contains("/*");
            // NVRTC's own header tests some macros, and cannot be searched.
            let is_nvidias = ["CUDA", "NV", "NDEBUG"].iter().any(|start| name.starts_with(start));
            let mentions = options
                .flags()
                .iter()
                .filter_map(Flag::value)
                .filter(|text| names_it(text.as_bytes()))
                .count();
            is_plain
                && !is_nvidias
                && mentions == 1
                && !early.contains(*name)
                && !names_it(&prefix.directives)
                && !program.headers().any(|(_, text)| names_it(text))
        };
        let late: Vec<_> = options.flags().iter().filter_map(definition).filter(can_be_late).collect();

        let mut options =
            options.clone().retain(|flag| definition(flag).is_none_or(|found| !late.contains(&found)));
        let mut source = [head, b"#pragma nv_hdrstop\n"].concat();
        for (name, value) in &late {
            // Should a header reach the macro by pasting tokens, this is an error and not a wrong value.
            options = options.define(name, "@");
            source.extend_from_slice(format!("#undef {name}\n#define {name} {value}\n").as_bytes());
        }
        let prefix_lines = memchr::memchr_iter(b'\n', head).count() as u32;
        source.extend_from_slice(format!("#line {}\n", prefix_lines + 1).as_bytes());
        let program = match prefix_only {
            true => program.headers().fold(
                CudaProgram::new(program.name(), [&source, &b";"[..]].concat()),
                |new, (name, text)| new.header(name, text),
            ),
            false => program.with_source([&source, body].concat()),
        };
        let options = options.pch_messages(false).suppress_diagnostic(LINE_DIRECTIVE_WARNING);
        Self {
            program,
            options,
            late: late.into_iter().map(|(name, _)| name.to_owned()).collect(),
            prefix_lines,
        }
    }
}

/// The job's files, and a precompiled header that lies in memory.
struct WithPch<'a> {
    snapshot: &'a Snapshot<'a>,
    name: PathBuf,
    file: &'a MemoryFile,
    /// The headers that had been read when NVRTC began to write it.
    contained: OnceLock<Vec<Arc<[u8]>>>,
}

impl<'a> WithPch<'a> {
    fn new(snapshot: &'a Snapshot<'a>, file: &'a MemoryFile) -> Self {
        // NVRTC deletes a file before it writes it, which a descriptor's own path does not allow.
        let name = Path::new("/__rtc__/pch").join(file.path().file_name().unwrap_or_default());
        Self { snapshot, name, file, contained: OnceLock::new() }
    }
}

impl Files for WithPch<'_> {
    fn lookup(&self, path: &Path, access: Access) -> Lookup {
        if path != self.name {
            return self.snapshot.lookup(path, access);
        }
        if access == Access::Write {
            self.contained.get_or_init(|| self.snapshot.texts());
        }
        if self.contained.get().is_some() || self.file.size() > 0 {
            Lookup::Disk(self.file.path())
        } else {
            Lookup::Missing
        }
    }
}

impl Store {
    pub(super) fn holds(&self, reuse: &Reuse) -> bool {
        self.headers.iter().any(|header| Some(header.affinity) == reuse.affinity)
    }

    pub(super) fn report(&self) -> Report {
        Report {
            held: self.headers.iter().map(|header| header.affinity).collect(),
            wants_warm_up: self.wants_warm_up,
        }
    }

    /// Compiles with a precompiled header, if one is at hand or worth making, and says whether it was reused.
    pub(super) fn compile(
        &mut self,
        session: &Session,
        program: &CudaProgram,
        options: &NvrtcOptions,
        reuse: &Reuse,
    ) -> Option<(CudaOutput, bool)> {
        self.wants_warm_up = false;
        let affinity = reuse.affinity.filter(|_| session.nvrtc.has_pch())?;
        if self.history.len() > 4096 {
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
            // NVRTC says so in the log when it passes over a precompiled header.
            let is_unused = |output: &CudaOutput| {
                output.pch() == PchOutcome::Stale || output.log().contains("precompiled header")
            };
            if !result.as_ref().is_ok_and(is_unused) {
                history.wasted = 0;
                self.headers.push_front(header);
                return result.ok().map(|output| (output, true));
            }
            return result
                .ok()
                .filter(|output| output.pch() == PchOutcome::Stale)
                .map(|output| (output, false));
        }
        // Making one costs a quarter of a compile with large headers, and two reuses of NVRTC's own header.
        let has_includes = plan.prefix_lines > 0;
        let prospects = reuse.expected + history.plain_compiles / 2;
        let pays = history.wasted < 3 && (reuse.is_warm_up || prospects >= if has_includes { 1 } else { 4 });
        pays.then(|| self.create(session, &plan, affinity, digest))?.map(|output| (output, false))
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
        let stand_ins = crate::sources::stand_ins::texts();
        let is_mentioned = |name: &&String| {
            texts.iter().map(|text| &**text).chain(stand_ins.clone()).any(|text| mentions_word(text, name))
        };
        let known = history.early.len();
        history.early.extend(plan.late.iter().filter(is_mentioned).cloned());
        if history.early.len() > known {
            return None;
        }
        let output = result.ok()?;
        // A header's warnings would be missing from each compile that reuses it.
        let is_from_prefix = |message: &rtc_core::diagnostics::Diagnostic| {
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
            && history.wasted < 3
            && header_bytes > 1 << 20
            && took > Duration::from_millis(100);
    }
}
