//! Worker processes: how a request gets one, and what comes back. It knows of no queue and no cache.
//!
//! The engine spawns one blank worker, and every other process is a fork. A job of CUDA C++ runs in a fork
//! of the paused compiler that has parsed most of its text, or else of the blank worker. It leaves paused
//! compilers behind, and its process ends with it. Other jobs take turns in workers that live on.
//!
//! Where there is no fork, as on Windows, all jobs take turns in such workers. While cores are idle, further
//! workers parse the headers of recent jobs ahead of time, and each then serves one job on those headers.

mod held;
mod history;
mod keeper;
mod launcher;
mod processes;
pub(crate) mod protocol;
mod serve;
mod template;
mod watch;

use std::{sync::Arc, time::Duration};

pub(crate) use launcher::Launcher;
use rtc_core::{Version, hooks::hide_environment};
pub(crate) use watch::{Suspension, Watch};

use self::{
    history::History,
    keeper::PausedCompiler,
    processes::Processes,
    protocol::{Order, Report},
};
use crate::{
    Error, Result,
    frontend::{
        Frontend, Output, Request, Setup, Task, memory_share,
        nvrtc::pause::{Declined, PausePlan},
    },
    sys::Process,
};

/// After this many false starts a job is compiled in one go, and after as many again it fails.
const MOST_FALSE_STARTS: usize = 4;

/// Runs requests, in worker processes or in this one.
pub(crate) struct Workers {
    place: Place,
    version: Version,
    pauses: bool,
    history: History,
}

enum Place {
    Processes(Processes),
    InProcess(Frontend),
}

/// How one attempt at a job ended, if it was not stopped.
enum Attempt {
    Done(rtc_core::Result<Output>),
    Declined(Declined),
    /// The process had died before the job reached it.
    Lost,
}

impl Workers {
    pub(crate) fn new(launcher: &Launcher, setup: Setup, pauses: bool, idle_timeout: Duration) -> Self {
        let version = setup.toolkit.version();
        let place = match launcher.program() {
            Some(program) => Place::Processes(Processes::new(program.clone(), setup, idle_timeout)),
            None => Place::InProcess(Frontend::new(setup)),
        };
        Self { place, version, pauses, history: History::new() }
    }

    /// How many workers were started from blank.
    pub(crate) fn started(&self) -> u64 {
        match &self.place {
            Place::Processes(processes) => processes.started(),
            Place::InProcess(_) => 0,
        }
    }

    /// How many jobs have succeeded in a fork of a paused compiler.
    pub(crate) fn reuses(&self) -> u64 {
        self.history.reuses()
    }

    /// How a request can use paused compilers, if it can.
    pub(crate) fn plan(&self, request: &Request, is_only_job: bool) -> Option<PausePlan> {
        if !self.pauses || matches!(self.place, Place::InProcess(_)) {
            return None;
        }
        let plan = PausePlan::new(request, self.version, true)?;
        // Without an include, pausing costs this job half of what it saves the next, and there may be no next.
        if is_only_job && !plan.has_includes() && self.started() == 0 {
            return None;
        }
        if !self.history.note_job(plan.headers_key()) {
            return None;
        }
        self.adjust(plan, request)
    }

    /// Leaves out of a plan what has made compilers on its headers decline.
    fn adjust(&self, mut plan: PausePlan, request: &Request) -> Option<PausePlan> {
        if self.history.was_declined(plan.headers_key(), Declined::LateMacro) {
            plan = PausePlan::new(request, self.version, false)?;
        }
        if self.history.was_declined(plan.headers_key(), Declined::OtherName) {
            plan.insist_on_own_name();
        }
        Some(plan)
    }

    /// Compiles a request, and blocks until that is done.
    pub(crate) fn run(&self, request: &Request, plan: Option<PausePlan>, watch: Watch) -> Result<Output> {
        let scratch =
            request.versions.runs_programs().then(|| tempfile::Builder::new().prefix("rtc-").tempdir());
        let scratch = scratch
            .transpose()
            .map_err(|error| Error::Worker(format!("cannot make a temporary folder: {error}")))?;
        let request =
            &Request { scratch: scratch.as_ref().map(|folder| folder.path().to_owned()), ..request.clone() };
        let processes = match &self.place {
            Place::Processes(processes) => processes,
            Place::InProcess(frontend) => {
                let (output, remembers_variable) =
                    hide_environment(|| frontend.run(request, Some(watch.cancel)));
                let output = output?;
                return Ok(Output { is_cacheable: output.is_cacheable && !remembers_variable, ..output });
            }
        };
        // Lent cores cost memory, so a job that takes too much with them is run again without. A paused
        // compiler keeps the count that it was started with.
        let share = memory_share(&request.task, self.version, request.threads);
        let Some(share) = share.filter(|_| request.threads > 1 || plan.is_some()) else {
            return self.run_in(processes, request, plan, watch);
        };
        match self.run_in(
            processes,
            request,
            plan,
            Watch { memory_limit: watch.memory_limit.min(share), ..watch },
        ) {
            Err(Error::OutOfMemory { .. }) => {
                self.run_in(processes, &Request { threads: 1, ..request.clone() }, None, watch)
            }
            result => result,
        }
    }

    fn run_in(
        &self,
        processes: &Processes,
        request: &Request,
        mut plan: Option<PausePlan>,
        watch: Watch,
    ) -> Result<Output> {
        for false_starts in 0..2 * MOST_FALSE_STARTS {
            plan = plan.filter(|_| false_starts < MOST_FALSE_STARTS);
            let plan_ahead = plan.clone().filter(|_| !processes.can_fork());
            let ahead = plan_ahead.as_ref().and_then(|plan| processes.take_ahead(plan));
            let was_parsed_ahead = ahead.is_some();
            plan = plan.filter(|_| plan_ahead.is_none() || was_parsed_ahead);
            let (mut worker, origin) = match ahead {
                Some(worker) => (worker, None),
                None => processes.take(request, plan.as_ref(), watch)?,
            };
            if plan.is_none() || was_parsed_ahead {
                (watch.headers_are_parsed)();
            }
            if request.versions.runs_programs() {
                worker.lead_own_group();
            }
            let mut paused = origin.clone();
            if protocol::send(&mut worker.channel, &Order::Run(request.clone(), plan.clone()), None).is_err()
            {
                continue;
            }
            if let Some(plan) = plan_ahead.filter(|plan| plan.has_includes() && (watch.has_idle_core)()) {
                processes.parse_ahead(request, &plan, self.history.workers_ahead(was_parsed_ahead));
            }
            let attempt = follow(processes, &mut worker, request, watch, &mut paused)?;
            match attempt {
                Attempt::Done(result) => {
                    if result.as_ref().is_ok_and(|output| output.verdict.is_ok()) && plan.is_some() {
                        self.history.note_success(origin.is_some() || was_parsed_ahead);
                    }
                    if plan.is_some() {
                        processes.reap(worker);
                    } else if self.leaves_worker_clean(request) {
                        processes.keep_idle(worker);
                    } else {
                        processes.end(worker);
                    }
                    if let Some(paused) = paused
                        && (watch.has_idle_core)()
                        && self.history.is_worth_a_spare()
                    {
                        paused.template.prepare_spare();
                    }
                    return Ok(result?);
                }
                Attempt::Lost => {}
                Attempt::Declined(reason) => {
                    processes.reap(worker);
                    let is_useless =
                        matches!(reason, Declined::HeadersChanged | Declined::NoRoom | Declined::LateMacro);
                    if let Some(paused) = paused.filter(|_| is_useless) {
                        processes.discard(&paused);
                    }
                    plan = plan.and_then(|plan| self.plan_after(reason, plan, request));
                }
            }
        }
        Err(Error::Worker("the compile workers end before they can be given a job".to_owned()))
    }

    /// CUDA 11 numbers the calls in PTX with a counter that runs on from one compile to the next.
    fn leaves_worker_clean(&self, request: &Request) -> bool {
        self.version.major > 11 || !matches!(*request.task, Task::Cuda { .. } | Task::Nvvm { .. })
    }

    /// The plan for the next attempt at a job that was declined.
    fn plan_after(&self, reason: Declined, mut plan: PausePlan, request: &Request) -> Option<PausePlan> {
        match reason {
            Declined::HeadersChanged => {
                plan.expects_edits = true;
                Some(plan)
            }
            Declined::NoRoom => Some(plan),
            Declined::OtherName | Declined::LateMacro => {
                self.history.note_declined(plan.headers_key(), reason);
                self.adjust(plan, request)
            }
            Declined::Inexact => None,
        }
    }
}

/// Follows a worker to the end of its job. `paused` is set to each compiler that it leaves behind.
fn follow(
    processes: &Processes,
    worker: &mut Process,
    request: &Request,
    watch: Watch,
    paused: &mut Option<Arc<PausedCompiler>>,
) -> Result<Attempt> {
    let mut is_accepted = false;
    loop {
        watch.wait_for(worker, &request.task)?;
        match protocol::receive(&mut worker.channel) {
            Ok((Report::Accepted, _)) => is_accepted = true,
            Ok((Report::HeadersParsed, _)) => (watch.headers_are_parsed)(),
            Ok((Report::Paused { id, parsed, bytes }, handles)) => {
                if let Some(Ok(process)) = handles.map(|handles| worker.adopt(id, handles)) {
                    *paused = Some(processes.hold(process, parsed, bytes));
                }
            }
            Ok((Report::Declined(reason), _)) => return Ok(Attempt::Declined(reason)),
            Ok((Report::Done(mut result), _)) => {
                let printed = worker.take_printed();
                if let Ok(Output { verdict: Err(failure), .. }) = &mut result
                    && !printed.is_empty()
                {
                    failure.log += &format!("\n{printed}");
                }
                return Ok(Attempt::Done(result));
            }
            Err(_) if !is_accepted => return Ok(Attempt::Lost),
            Ok((Report::Forked(_) | Report::NotForked { .. }, _)) | Err(_) => {
                let status = worker.end();
                return Err(Error::Crashed {
                    program: request.task.name(),
                    status,
                    printed: worker.take_printed(),
                });
            }
        }
    }
}
