//! The file hook of a pausing compile.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};

use rtc_core::{
    CudaProgram, NvrtcOptions,
    hooks::{Access, Files, Lookup, replace_source_end},
};

use super::{
    Declined, ParsedPrefix, PausePlan, PausingWorker, Side, late, rename, scan::MacroUses, text::PausingText,
};
use crate::{
    frontend::{Task, nvrtc::Session},
    lock, sys,
};

/// Where a pause may be of no use, it is made only after this many bytes of headers more than the one before it.
/// They take some 50 ms to parse.
const WORTH_PAUSING: usize = 512 << 10;
/// The `st_dev` that marker files are given, which no real file has.
const MARKER_DEVICE: u64 = u64::MAX - 1;

/// The job that this process is compiling. A fork replaces it.
pub(super) struct CurrentJob {
    pub(super) program: CudaProgram,
    pub(super) options: NvrtcOptions,
    pub(super) plan: PausePlan,
}

pub(super) struct PauseHook<'a> {
    session: &'a Session<'a>,
    worker: &'a dyn PausingWorker,
    /// The name that the compiler was started under.
    name: String,
    state: Mutex<State>,
}

struct State {
    job: Arc<CurrentJob>,
    text: PausingText,
    /// The first marker that the compiler has not passed. NVRTC asks for each marker more than once.
    next_pause: usize,
    is_past_last_point: bool,
    /// The bytes of headers that had been read when a compiler was last paused.
    size_at_last_pause: usize,
    is_resumed: bool,
    /// The compiler asked for a marker that it should never have reached, so its result cannot be trusted.
    is_unaccounted: bool,
    uses: MacroUses,
    /// The late macros that headers have used, with their values.
    used_macros: Vec<(usize, String)>,
    /// What each header was served as, by identity. It must not change: NVRTC reads it again to quote a line.
    headers: HashMap<(u64, u64), Arc<[u8]>>,
}

impl<'a> PauseHook<'a> {
    /// The hook, and the program to start the compiler with.
    pub(super) fn new(
        program: &CudaProgram,
        options: &NvrtcOptions,
        plan: PausePlan,
        session: &'a Session<'a>,
        worker: &'a dyn PausingWorker,
    ) -> (Self, CudaProgram) {
        let text = PausingText::new(program, &plan);
        let start_program = late::start_program(program, plan.has_late_names, &text.bytes);
        let mut uses = MacroUses::of(plan.late_macros.iter().map(|late| late.name.as_str()));
        // Headers can use the macros that the source defines in terms of the late ones.
        uses.read(&program.source()[..plan.points[plan.points.len() - 1].offset]);
        let state = State {
            job: Arc::new(CurrentJob { program: program.clone(), options: options.clone(), plan }),
            text,
            next_pause: 0,
            is_past_last_point: false,
            size_at_last_pause: 0,
            is_resumed: false,
            is_unaccounted: false,
            uses,
            used_macros: Vec::new(),
            headers: HashMap::new(),
        };
        (Self { session, worker, name: program.name().to_owned(), state: Mutex::new(state) }, start_program)
    }

    pub(super) fn job(&self) -> Arc<CurrentJob> {
        lock(&self.state).job.clone()
    }

    /// Fails unless a compile that ended with this log is sure to equal a plain one.
    pub(super) fn check(&self, log: Option<&str>) -> Result<(), Declined> {
        let state = lock(&self.state);
        let log = log.ok_or(Declined::Inexact)?;
        if late::was_noticed(log, &state.job.plan.late_macros) {
            return Err(Declined::LateMacro);
        }
        // The columns of an error in a name expression would be those of its placeholder.
        let shows_additions = late::is_mentioned(log.as_bytes()) || log.contains("__nv_name_map(");
        // The compiler read the clock when it was started.
        let has_old_time = state.is_resumed && self.session.snapshot.has_read_clock();
        let gave_up = log.contains("catastrophic error");
        if state.is_unaccounted || shows_additions || has_old_time || !state.text.was_read_as_meant(gave_up) {
            return Err(Declined::Inexact);
        }
        Ok(())
    }

    fn serve_marker(&self, state: &mut State, number: usize, access: Access) -> Lookup {
        let Some(marker) = state.text.marker(number) else {
            state.is_unaccounted = true;
            return Lookup::Missing;
        };
        marker.times_read += u32::from(access == Access::Read);
        let answer =
            Lookup::Memory { bytes: marker.content.clone(), identity: (MARKER_DEVICE, number as u64) };
        if let Some((point, _)) = marker.pause
            && number >= state.next_pause
        {
            state.next_pause = number + 1;
            if self.is_worth_pausing(state, point) {
                self.pause(state, number, point);
            }
            state.is_past_last_point = point + 1 == state.job.plan.points.len();
            if state.is_past_last_point {
                self.worker.has_parsed_headers();
            }
        }
        answer
    }

    fn is_worth_pausing(&self, state: &State, point: usize) -> bool {
        let plan = &state.job.plan;
        let is_last = point + 1 == plan.points.len();
        // A project's header may be edited or replaced by another, while those before it stay.
        let precedes_edits = plan.points[point].precedes_project_header || plan.expects_edits;
        let snapshot = &self.session.snapshot;
        let has_parsed_much = snapshot.size() > state.size_at_last_pause + WORTH_PAUSING;
        // After light headers, a pause saves the next job little more than NVRTC's own start-up, and costs this one
        // half of that. A program's first job may well be its last, so it does not pay that.
        let is_wanted =
            if is_last { has_parsed_much || !plan.is_first_job } else { has_parsed_much && precedes_edits };
        is_wanted && snapshot.check().is_ok() && !snapshot.has_read_clock()
    }

    /// Leaves a paused copy of this process behind. The call returns at once here, and once more in each fork of that
    /// copy, whose job has by then replaced this one.
    fn pause(&self, state: &mut State, marker: usize, point: usize) {
        let snapshot = &self.session.snapshot;
        let job = state.job.clone();
        let parsed = ParsedPrefix {
            key: job.plan.points[point].key,
            used_macros: state.used_macros.clone(),
            name: self.name.clone(),
            serves_other_names: rename::is_nameless_so_far(&job.program, &job.options, snapshot),
        };
        let is_last_point = point + 1 == job.plan.points.len();
        if self.worker.pause(parsed, is_last_point) == Side::Copy {
            let files_read = snapshot.files_read();
            let (request, plan) = self.worker.wait_for_job();
            if !files_read.are_unchanged(&request.roots) {
                self.worker.decline(Declined::HeadersChanged);
            }
            let Task::Cuda { program, options } = &*request.task else {
                self.worker.decline(Declined::Inexact)
            };
            let Some(old_end) = state.text.continue_with(marker, program, &plan) else {
                self.worker.decline(Declined::NoRoom)
            };
            if !replace_source_end(&old_end, &state.text.bytes[state.text.bytes.len() - old_end.len()..]) {
                self.worker.decline(Declined::Inexact);
            }
            self.worker.accept();
            snapshot.set_program(program);
            state.job = Arc::new(CurrentJob { program: program.clone(), options: options.clone(), plan });
            state.is_resumed = true;
        } else if is_last_point && job.plan.is_only_job {
            sys::copy_small_heap();
        }
        state.size_at_last_pause = snapshot.size();
    }
}

impl State {
    /// A header's text, preceded by the values of the late macros that it is the first to use.
    fn with_macros(&mut self, text: Arc<[u8]>, identity: (u64, u64)) -> Arc<[u8]> {
        if let Some(served) = self.headers.get(&identity) {
            return served.clone();
        }
        let mut definitions = String::new();
        if !self.is_past_last_point {
            for number in self.uses.first_used_in(&text) {
                let late = &self.job.plan.late_macros[number];
                definitions += &late.definition(number);
                self.used_macros.push((number, late.value.clone()));
            }
        }
        let served = if definitions.is_empty() {
            text
        } else {
            [definitions.as_bytes(), b"#line 1\n", &text].concat().into()
        };
        self.headers.insert(identity, served.clone());
        served
    }
}

impl Files for PauseHook<'_> {
    fn lookup(&self, path: &Path, access: Access) -> Lookup {
        let state = &mut *lock(&self.state);
        if let Some(number) = PausingText::marker_at(path) {
            return self.serve_marker(state, number, access);
        }
        match self.session.snapshot.lookup(path, access) {
            Lookup::Memory { bytes, identity } if access == Access::Read => {
                Lookup::Memory { bytes: state.with_macros(bytes, identity), identity }
            }
            other => other,
        }
    }
}
