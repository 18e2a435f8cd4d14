//! Worker processes: how a request gets one, and what comes back. This module knows of no queue and no cache.
//!
//! A process has one of these roles:
//!
//! | Role | What it does |
//! |---|---|
//! | Template worker | It has compiled nothing and never will. It is forked whenever a new process is needed |
//! | Paused compiler | It waits inside NVRTC with some headers parsed, and is forked for each job on those headers |
//! | Pausing worker | A fork of either, or the engine's first process. It runs one job of CUDA C++, leaves paused compilers behind, and ends |
//! | Plain worker | It runs other jobs, one after another, and waits in the [`pool`] between them. One that is to run nvcc or ptxas is spawned, and not forked |
//!
//! Where there is no fork, as on Windows, jobs run in plain workers. While cores are idle, further workers parse the
//! headers of recent jobs ahead of time, and each then serves one job on those headers.
//!
//! [`Workers`] decides how often a job is tried, [`processes`] finds the process, [`supervision`] enforces the
//! limits, and [`serve`] is the other end of the [`protocol`].

mod eviction;
mod fork_server;
mod history;
mod launcher;
mod pool;
mod processes;
pub(crate) mod protocol;
mod serve;
mod supervision;

use std::{sync::Arc, time::Duration};

pub(crate) use launcher::Launcher;
use rtc_core::{Version, hooks::hide_environment};
pub(crate) use supervision::{Supervision, Suspension};

use self::{
    history::History,
    pool::PausedCompiler,
    processes::{Origin, Processes},
    protocol::{Order, Report},
};
use crate::{
    Error, Result,
    frontend::{
        Frontend, Request, Response, Scratch, Setup, Task, lent_cores,
        nvrtc::pause::{Declined, PausePlan},
    },
    sys::{self, Process},
};

/// After this many attempts that were declined or lost, a job is compiled without pausing. After as many again, it fails.
const MOST_ATTEMPTS: usize = 4;

/// Runs requests, in worker processes or in this one.
pub(crate) struct Workers {
    backend: Backend,
    version: Version,
    pauses: bool,
    history: History,
}

enum Backend {
    Processes(Processes),
    InProcess(Frontend),
}

/// How one attempt at a job ended, if its worker was not killed.
enum Attempt {
    Done(rtc_core::Result<Response>),
    Declined(Declined),
    /// The process had died before the job reached it.
    Lost,
}

impl Workers {
    pub(crate) fn new(launcher: &Launcher, setup: Setup, pauses: bool, idle_timeout: Duration) -> Self {
        let version = setup.toolkit.version();
        let backend = match launcher.program() {
            Some(program) => Backend::Processes(Processes::new(program.clone(), setup, idle_timeout)),
            None => Backend::InProcess(Frontend::new(setup)),
        };
        Self { backend, version, pauses, history: History::new() }
    }

    /// How many workers were started that begin at a source's first line.
    pub(crate) fn started(&self) -> u64 {
        match &self.backend {
            Backend::Processes(processes) => processes.started(),
            Backend::InProcess(_) => 0,
        }
    }

    /// How many jobs have succeeded in a fork of a paused compiler.
    pub(crate) fn reuses(&self) -> u64 {
        self.history.reuses()
    }

    /// How a request can use paused compilers, if it can.
    pub(crate) fn plan(&self, request: &Request, is_only_job: bool) -> Option<PausePlan> {
        if !self.pauses || matches!(self.backend, Backend::InProcess(_)) {
            return None;
        }
        // The first job pauses only after heavy headers. Without a plan, its worker can stay for the next.
        let is_first_job = is_only_job && self.started() == 0;
        if is_first_job && !PausePlan::may_have_includes(request) {
            return None;
        }
        let plan = PausePlan::new(request, self.version, true)?;
        if !self.history.note_job(plan.headers_key()) {
            return None;
        }
        let mut plan = self.adjust(plan, request)?;
        plan.is_only_job = is_only_job;
        // Without forks, another process pauses, which costs this job nothing.
        plan.is_first_job = is_first_job && sys::CAN_FORK;
        Some(plan)
    }

    /// Takes out of a plan whatever has made paused compilers decline earlier jobs on the same headers.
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
    pub(crate) fn run(
        &self,
        request: &Request,
        plan: Option<PausePlan>,
        supervision: Supervision,
    ) -> Result<Response> {
        match &self.backend {
            Backend::Processes(processes) => self.run_with_lent_cores(processes, request, plan, supervision),
            Backend::InProcess(frontend) => run_in_process(frontend, request, supervision),
        }
    }

    /// An assembler on several threads takes memory for every kernel at once, and macros can hide how many kernels a
    /// source has. So a job that exceeds 1 GiB for each lent core, or its own limit, is run again on one core.
    fn run_with_lent_cores(
        &self,
        processes: &Processes,
        request: &Request,
        plan: Option<PausePlan>,
        supervision: Supervision,
    ) -> Result<Response> {
        // A paused compiler keeps the threads that it was started with, so a job with a plan may get several too.
        let may_use_several = request.threads > 1 || plan.is_some();
        let Some(cores) =
            lent_cores(&request.task, self.version, request.threads).filter(|_| may_use_several)
        else {
            return self.run_in_worker(processes, request, plan, supervision);
        };
        let mut within_share = supervision;
        if cores > 1 {
            within_share.memory_limit = supervision.memory_limit.min(u64::from(cores) << 30);
        }
        match self.run_in_worker(processes, request, plan, within_share) {
            Err(Error::OutOfMemory { program, limit }) => {
                tracing::debug!(program, limit, "compiling again on one core, to take less memory");
                self.run_in_worker(processes, &Request { threads: 1, ..request.clone() }, None, supervision)
            }
            result => result,
        }
    }

    /// Makes attempts until one gives the compiler's answer. A declined or lost attempt has no side effects, and every
    /// attempt compiles the same program with the same options.
    fn run_in_worker(
        &self,
        processes: &Processes,
        request: &Request,
        mut plan: Option<PausePlan>,
        supervision: Supervision,
    ) -> Result<Response> {
        for attempts in 0..2 * MOST_ATTEMPTS {
            if attempts == MOST_ATTEMPTS {
                plan = None;
            }
            match self.attempt(processes, request, plan.as_ref(), supervision)? {
                Attempt::Done(result) => return Ok(result?),
                Attempt::Declined(reason) => {
                    tracing::debug!(
                        program = request.task.name(),
                        ?reason,
                        "a paused compiler declined a job"
                    );
                    plan = plan.and_then(|plan| self.plan_after(reason, plan, request));
                }
                Attempt::Lost => {
                    tracing::debug!(program = request.task.name(), "a worker died before its job")
                }
            }
        }
        Err(Error::Worker("the compile workers end before they can be given a job".to_owned()))
    }

    /// Gives a request to one process, follows it to its end, and takes the process back.
    fn attempt(
        &self,
        processes: &Processes,
        request: &Request,
        plan: Option<&PausePlan>,
        supervision: Supervision,
    ) -> Result<Attempt> {
        // The folder must outlive the worker, and so is declared before it.
        let (request, _scratch) = &Scratch::name_for(request);
        let (mut worker, origin) = processes.take(request, plan, supervision)?;
        let is_parsed_ahead = matches!(origin, Origin::ParsedAhead);
        let leaves_paused_compiler = plan.is_some() && processes.can_fork() && !is_parsed_ahead;
        if !leaves_paused_compiler {
            // Other jobs on these headers have nothing to gain by waiting for this one.
            (supervision.release_waiting_jobs)();
        }
        if request.builds.runs_programs() {
            worker.count_its_programs();
        }
        let followed_plan = plan.filter(|_| leaves_paused_compiler || is_parsed_ahead);
        let order = Order::Run(request.clone(), followed_plan.cloned());
        if protocol::send(&mut worker.channel, &order, None).is_err() {
            return Ok(Attempt::Lost);
        }
        if let Some(plan) = plan.filter(|_| !processes.can_fork()) {
            self.parse_ahead(processes, request, plan, &origin, supervision);
        }

        let is_reuse = !matches!(origin, Origin::FirstLine);
        let mut latest_paused = origin.into_paused();
        let attempt = follow(processes, &mut worker, request, supervision, &mut latest_paused)?;
        match &attempt {
            Attempt::Done(result) if followed_plan.is_some() => {
                processes.reap(worker);
                if result.as_ref().is_ok_and(|response| response.result.is_ok()) {
                    self.history.note_pausing_job(is_reuse);
                }
                if let Some(paused) = latest_paused
                    && (supervision.has_idle_core)()
                    && self.history.is_worth_a_spare()
                {
                    paused.server.prepare_spare();
                }
            }
            Attempt::Done(_) if self.leaves_worker_clean(request) => processes.keep_idle(worker),
            Attempt::Done(_) | Attempt::Lost => processes.end(worker),
            Attempt::Declined(reason) => {
                processes.reap(worker);
                if let Some(paused) = latest_paused.filter(|_| reason.rules_out_compiler()) {
                    processes.discard(&paused);
                }
            }
        }
        Ok(attempt)
    }

    /// Without forks: starts one worker that parses ahead, or two if this job has used one up. So their number grows
    /// for as long as they are used.
    fn parse_ahead(
        &self,
        processes: &Processes,
        request: &Request,
        plan: &PausePlan,
        origin: &Origin,
        supervision: Supervision,
    ) {
        if !plan.has_includes() || !(supervision.has_idle_core)() {
            return;
        }
        if matches!(origin, Origin::ParsedAhead) {
            processes.parse_ahead(request, plan, 2);
        } else {
            self.history.note_pausing_job(false);
            processes.parse_ahead(request, plan, 1);
        }
    }

    /// Whether the worker can take another job. Before CUDA 12.8, the calls in PTX are numbered with a counter that
    /// runs on from one compile to the next, so a second job would get other bytes.
    fn leaves_worker_clean(&self, request: &Request) -> bool {
        self.version >= Version::new(12, 8) || !matches!(*request.task, Task::Cuda { .. } | Task::Nvvm { .. })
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

/// Compiles on this thread, where the compiler cannot be killed. A second thread tells it when to stop by itself.
fn run_in_process(frontend: &Frontend, request: &Request, supervision: Supervision) -> Result<Response> {
    let (request, _scratch) = &Scratch::name_for(request);
    let (response, remembers_variable) =
        supervision.watch_in_process(|cancel| hide_environment(|| frontend.run(request, Some(cancel))))?;
    let response = response?;
    Ok(Response { is_cacheable: response.is_cacheable && !remembers_variable, ..response })
}

/// Follows a worker to the end of its job. `paused` is set to each compiler that it leaves behind.
fn follow(
    processes: &Processes,
    worker: &mut Process,
    request: &Request,
    supervision: Supervision,
    paused: &mut Option<Arc<PausedCompiler>>,
) -> Result<Attempt> {
    let mut is_accepted = false;
    loop {
        supervision.wait_for(worker, &request.task)?;
        match protocol::receive_report(&mut worker.channel) {
            Ok((Report::Accepted, _)) => is_accepted = true,
            Ok((Report::HeadersParsed, _)) => (supervision.release_waiting_jobs)(),
            Ok((Report::Paused { id, parsed, bytes }, handles)) => {
                if let Some(Ok(process)) = handles.map(|handles| worker.adopt(id, handles)) {
                    *paused = Some(processes.keep_paused(process, parsed, bytes));
                }
            }
            Ok((Report::Declined(reason), _)) => return Ok(Attempt::Declined(reason)),
            Ok((Report::Done(mut result), _)) => {
                let printed = worker.take_printed();
                if let Ok(Response { result: Err(failure), .. }) = &mut result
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
