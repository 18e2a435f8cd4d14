//! The program that runs in a worker process.

use std::{
    env::set_current_dir,
    io::{self, ErrorKind},
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

use rtc_core::hooks::STACK_SIZE;
use serde::de::DeserializeOwned;

use super::protocol::{self, Order, Report};
use crate::{
    error::no_thread,
    frontend::{
        Frontend, Request,
        nvrtc::pause::{Declined, ParsedPrefix, PausePlan, PausingWorker, Side},
    },
    lock,
    sys::{self, Channel, Forked, ProcessId, TouchedPages},
};

sys::worker_entry!(serve);

/// How long a new fork waits for the list of pages from a job that has only just ended.
const PAGE_LIST_PATIENCE: Duration = Duration::from_millis(100);

/// This process's connection to the engine. The process ends when the engine goes away.
struct Worker {
    channel: Mutex<Channel>,
    /// The pages that jobs touch after the latest pause of this process.
    pages: Mutex<Option<TouchedPages>>,
}

/// Follows orders until the engine goes away.
fn serve(mut channel: Channel) {
    if protocol::send_bytes(&mut channel, &protocol::greeting()).is_ok() {
        let worker = Worker { channel: Mutex::new(channel), pages: Mutex::new(None) };
        // A fork copies only one thread, so the compilers run on this one, which needs their large stack.
        sys::with_stack(STACK_SIZE, || worker.follow_orders());
    }
}

impl Worker {
    fn follow_orders(&self) {
        let frontend = Frontend::in_worker(self.receive());
        loop {
            match self.receive() {
                Order::Fork { nvrtc, .. } => {
                    if let Some(builds) = nvrtc {
                        // The job meets the same error, and reports it.
                        let _ = frontend.load_nvrtc(&builds);
                    }
                    // Both sides go on taking orders: the original as the template, and the copy as a new worker.
                    self.fork_on_order();
                }
                Order::Run(request, None) => {
                    self.begin(&request);
                    let run = || frontend.run(&request, None);
                    let result = match &request.scratch {
                        Some(scratch) => sys::with_programs_in(scratch, run).map_err(no_thread).flatten(),
                        None => run(),
                    };
                    self.send(Report::Done(result));
                }
                Order::Run(request, Some(plan)) => {
                    self.begin(&request);
                    self.send(Report::Done(frontend.run_pausing(&request, plan, self)));
                    if let Some(pages) = *lock(&self.pages) {
                        pages.record();
                    }
                    sys::exit_at_once();
                }
                Order::ParseAhead(request, plan) => {
                    enter_working_dir(&request);
                    let one_job = OneJobWorker { worker: self, parsed: OnceLock::new() };
                    let result = frontend.run_pausing(&request, plan, &one_job);
                    if one_job.has_job() {
                        self.send(Report::Done(result));
                    }
                    sys::exit_at_once();
                }
            }
        }
    }

    fn begin(&self, request: &Request) {
        enter_working_dir(request);
        self.accept();
    }

    fn receive<T: DeserializeOwned>(&self) -> T {
        protocol::receive(&mut lock(&self.channel))
            .map_or_else(|_| sys::exit_at_once(), |(message, _)| message)
    }

    fn send(&self, report: Report) {
        if protocol::send_report(&mut lock(&self.channel), report).is_err() {
            sys::exit_at_once();
        }
    }

    /// Forks and tells the engine.
    fn fork(&self, report: impl FnOnce(ProcessId) -> Report) -> io::Result<Side> {
        let mut channel = lock(&self.channel);
        match sys::fork_sibling()? {
            Forked::Copy(own_channel) => {
                *channel = own_channel;
                Ok(Side::Copy)
            }
            Forked::Original(id, handles) => {
                if protocol::send(&mut channel, &report(id), Some(&handles)).is_err() {
                    sys::exit_at_once();
                }
                Ok(Side::Original)
            }
        }
    }

    /// Forks, or tells the engine why it could not.
    fn fork_on_order(&self) -> Side {
        self.fork(Report::Forked).unwrap_or_else(|error| {
            let is_lasting = matches!(
                error.kind(),
                ErrorKind::Unsupported | ErrorKind::InvalidInput | ErrorKind::PermissionDenied
            );
            self.send(Report::NotForked { is_lasting });
            Side::Original
        })
    }

    /// Prepares a new fork's memory. A spare has time, so it first waits for the list of pages, unless its job arrives.
    fn fault_in(&self, pages: TouchedPages, is_spare: bool) {
        let started = Instant::now();
        while is_spare
            && !pages.is_recorded()
            && started.elapsed() < PAGE_LIST_PATIENCE
            && !lock(&self.channel).is_ready(Duration::from_millis(1))
        {}
        // A huge page is copied whole if jobs write this share of it, which is quicker but takes more memory. Spares
        // are few, so they can afford it more often. A batch has a fork on every core: at 65%, sixteen forks on CUB
        // stay under 2 GB.
        let dense_percent = if is_spare { 15 } else { 65 };
        pages.fault_in(dense_percent);
    }
}

fn enter_working_dir(request: &Request) {
    if !request.roots.is_current() {
        // If the folder is gone, so are the headers in it.
        let _ = set_current_dir(request.roots.working_dir()).or_else(|_| set_current_dir("/"));
    }
}

impl PausingWorker for Worker {
    fn pause(&self, parsed: ParsedPrefix, _is_last_point: bool) -> Side {
        *lock(&self.pages) = TouchedPages::new().ok();
        let bytes = sys::own_private_memory();
        self.fork(|id| Report::Paused { id, parsed, bytes }).unwrap_or(Side::Original)
    }

    fn wait_for_job(&self) -> (Request, PausePlan) {
        loop {
            match self.receive() {
                Order::Fork { is_spare, .. } => {
                    if self.fork_on_order() == Side::Copy
                        && let Some(pages) = lock(&self.pages).take()
                    {
                        self.fault_in(pages, is_spare);
                    }
                }
                Order::Run(request, Some(plan)) => {
                    enter_working_dir(&request);
                    return (request, plan);
                }
                Order::Run(_, None) | Order::ParseAhead(..) => self.decline(Declined::Inexact),
            }
        }
    }

    fn accept(&self) {
        lock(&self.channel).end_process_when_closed();
        self.send(Report::Accepted);
    }

    fn has_parsed_headers(&self) {
        self.send(Report::HeadersParsed);
    }

    fn decline(&self, reason: Declined) -> ! {
        self.send(Report::Declined(reason));
        sys::exit_at_once()
    }
}

/// Pauses a compiler where there is no fork: the process itself waits after the last include, for one job.
struct OneJobWorker<'a> {
    worker: &'a Worker,
    parsed: OnceLock<ParsedPrefix>,
}

impl OneJobWorker<'_> {
    /// Until the compiler has paused, it works on a job that the engine has already given to another process.
    fn has_job(&self) -> bool {
        self.parsed.get().is_some()
    }
}

impl PausingWorker for OneJobWorker<'_> {
    fn pause(&self, parsed: ParsedPrefix, is_last_point: bool) -> Side {
        // This process has no job of its own to finish, so it takes the part of the copy.
        if is_last_point && self.parsed.set(parsed).is_ok() { Side::Copy } else { Side::Original }
    }

    fn wait_for_job(&self) -> (Request, PausePlan) {
        let (request, plan) = self.worker.wait_for_job();
        if let Some(reason) = self.parsed.get().and_then(|parsed| plan.obstacle(parsed)) {
            self.decline(reason);
        }
        (request, plan)
    }

    fn accept(&self) {
        self.worker.accept();
    }

    fn has_parsed_headers(&self) {
        if !self.has_job() {
            sys::exit_at_once();
        }
    }

    fn decline(&self, reason: Declined) -> ! {
        if self.has_job() { self.worker.decline(reason) } else { sys::exit_at_once() }
    }
}
