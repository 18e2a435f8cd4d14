//! Paused compilers: NVRTC held in the middle of a source, with everything before that point parsed.
//!
//! The engine adds includes of files of its own, the markers, at the start of a source and after each of the source's
//! includes ([`text`]). When NVRTC asks for the marker after the last include, the worker forks. It also forks at an
//! earlier marker if much has been parsed and the next header is likely to be edited.
//! One process goes on with the job. The other stays paused, and forks again for each later
//! job whose options and text agree up to that point ([`plan`]). Such a fork puts its job's text in place of
//! the part not yet read, and goes on. Its state is that of a plain compile of the same bytes.
//!
//! Jobs may also differ in the values of macros and in name expressions ([`late`]), and in their file's name
//! ([`rename`]). Each of these is checked after the compile. A result that could differ from a plain
//! compile's is never returned: the job is [`Declined`], and the engine starts it again in another way.

mod hook;
mod late;
mod plan;
mod rename;
mod scan;
mod text;

pub(crate) use plan::{ParsedPrefix, PausePlan};
use rtc_core::{compilation_output::Contents, hooks::Hooks};
pub(super) use scan::includes_later;
use serde::{Deserialize, Serialize};

use self::hook::PauseHook;
use super::{repair, unused_variables};
use crate::frontend::{Frontend, Request, Response, Task};

/// The process that a pausing compile runs in.
pub(crate) trait PausingWorker: Sync {
    /// Keeps a compiler paused here, normally by forking. The copy is that compiler. If none can be made, only
    /// the original returns.
    fn pause(&self, parsed: ParsedPrefix, is_last_point: bool) -> Side;

    /// Stays paused. It returns in the process that is to go on, normally a further fork, with its job.
    fn wait_for_job(&self) -> (Request, PausePlan);

    /// Says that this fork goes on with its job.
    fn accept(&self);

    /// Says that the last include is parsed, and that a compiler is paused there if one can be.
    fn has_parsed_headers(&self);

    /// Gives up the job and ends the process.
    fn decline(&self, reason: Declined) -> !;
}

/// Which process a call that forks has returned in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Original,
    Copy,
}

/// Why a paused or pausing compiler gave up a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Declined {
    /// A file that it had read, or looked for, has changed.
    HeadersChanged,
    /// The source is longer than the room that was reserved.
    NoRoom,
    /// The result depends on the file's name, and it was started under another.
    OtherName,
    /// A macro was needed before it got its value.
    LateMacro,
    /// The result could differ from a plain compile's in any other way.
    Inexact,
}

impl Declined {
    /// Whether the paused compiler would decline most later jobs too.
    pub(crate) fn rules_out_compiler(self) -> bool {
        matches!(self, Self::HeadersChanged | Self::NoRoom | Self::LateMacro)
    }
}

impl Frontend {
    /// Compiles CUDA C++, and leaves paused compilers behind on the way. In each fork of those, this call
    /// returns once more, with the result of that fork's job.
    pub(crate) fn run_pausing(
        &self,
        request: &Request,
        plan: PausePlan,
        worker: &dyn PausingWorker,
    ) -> rtc_core::Result<Response> {
        let Task::Cuda { program: first_program, options } = &*request.task else {
            worker.decline(Declined::Inexact)
        };
        let session = self.session(first_program, request, None)?;
        let start_options =
            repair::first_options(&late::start_options(options, &plan.late_macros), plan.needs_host_integers);
        let (hook, start_program) = PauseHook::new(first_program, options, plan, &session, worker);
        let shorten = |ptx: &[u8]| unused_variables::remove(ptx, &hook.job().options, &session.snapshot);
        let hooks = Hooks::default().files(&hook).may_replace_source().shorten_ptx(&shorten);
        let mut result = session.compile_with(&start_program, &start_options, hooks);

        // In a fork of a paused compiler, the call above has returned with the result of a later job. So from here on
        // the job is the hook's, and `request` may be one that has long finished.
        let job = hook.job();
        if let Err(reason) = hook.check(log_of(&result)) {
            worker.decline(reason);
        }
        if let Ok(contents) = &mut result
            && job.plan.has_late_names
        {
            late::restore_names(contents, &job.program);
        }
        if job.program.name() != first_program.name() {
            let renamed =
                rename::rename(result, first_program.name(), &job.program, &job.options, &session.snapshot);
            result = renamed.unwrap_or_else(|| worker.decline(Declined::OtherName));
        }
        session.finish(&job.program, &job.options, job.plan.needs_host_integers, result)
    }
}

/// `None` if the compiler did not run to a verdict.
fn log_of(result: &rtc_core::Result<Contents>) -> Option<&str> {
    match result {
        Ok(contents) => Some(&contents.log),
        Err(error) => error.failure().map(|failure| failure.log.as_str()),
    }
}

/// The scans that decide where a compile pauses, for the fuzzer.
#[cfg(fuzzing)]
pub(crate) fn scan_for_fuzzer(source: &[u8]) {
    assert!(scan::include_ends(source).iter().all(|end| source[..end.offset].ends_with(b"\n")));
    scan::MacroUses::of(["A", "B"].into_iter()).first_used_in(source);
}
