//! The way of a job through the engine: prepare, look up, schedule, claim, compile, store.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use rtc_core::hooks::Cancel;

use crate::{
    Compiled, Error, Job, Result,
    cache::{Claim, Entry, Key, Rival},
    context::Context,
    frontend::{Output, Request, Task, headers::IncludeRoots, nvrtc::pause::PausePlan},
    schedule::{Core, JobId, Priority, Scheduled, Shares},
    worker::{Suspension, Watch},
};

/// How often a job looks again while another process compiles its key.
const CLAIM_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// A job that has been checked, with all that was fixed when it was handed in.
pub(crate) struct PreparedJob {
    job: Job,
    id: JobId,
    request: Request,
    is_awaited: AtomicBool,
    /// The flag of its batch or its [`Pending`](crate::Pending), beside the job's own.
    cancel: Cancel,
    /// Is set when the engine is dropped.
    shutdown: Cancel,
    suspension: Suspension,
    /// The engine's count of jobs, which includes this one until it has its result.
    unfinished: Arc<AtomicUsize>,
}

/// Checks a job and fixes what its relative paths mean. It runs on the caller's thread.
pub(crate) fn prepare(engine: &Context, job: Job, cancel: Cancel) -> Result<Arc<PreparedJob>> {
    job.task.check_size()?;
    let roots = match &*job.task {
        Task::Cuda { program, options } => {
            IncludeRoots::new(program, options.flags(), engine.toolchain.include_dirs())?
        }
        Task::Nvcc { program, options, .. } => IncludeRoots::new(
            program,
            options.flags(),
            [engine.toolchain.toolkit.root().to_owned()].into_iter(),
        )?,
        _ => IncludeRoots::of_name(&job.name()),
    };
    let versions = engine.toolchain.versions(&job.task)?;
    engine.unfinished.fetch_add(1, Ordering::Relaxed);
    Ok(Arc::new(PreparedJob {
        id: engine.next_id(),
        request: Request {
            task: job.task.clone(),
            roots: Arc::new(roots),
            versions,
            threads: 1,
            scratch: None,
        },
        job,
        is_awaited: AtomicBool::new(false),
        cancel,
        shutdown: engine.shutdown.clone(),
        suspension: Suspension::default(),
        unfinished: engine.unfinished.clone(),
    }))
}

/// Takes a prepared job to its result.
pub(crate) async fn run(engine: &Context, job: Arc<PreparedJob>) -> Result<Compiled> {
    let Request { task, roots, versions, .. } = &job.request;
    let cache = engine.cache.as_ref().map(|cache| (cache, Key::new(task, versions)));

    // Look up. A hit needs no core, so it never waits for a compile.
    if let Some((cache, key)) = &cache {
        match cache.find(key, roots).or_else(|reason| cache.find_shared(key, roots).ok_or(reason)) {
            Ok((entry, tier)) => return Ok(engine.count_hit(tier, job.compiled(entry, true))),
            Err(reason) => tracing::debug!(program = task.name(), %key, reason, "cache miss"),
        }
    }

    let plan = engine.workers().plan(&job.request, engine.unfinished.load(Ordering::Relaxed) == 1);
    let shares = Shares {
        result: cache.map(|(_, key)| key.digest()),
        headers: plan.as_ref().map(|plan| plan.waiting_key(&job.request)),
    };
    let mut rival = Rival::default();
    let (core, claim) = loop {
        // Schedule.
        let core = engine
            .scheduler()
            .core(job.clone(), shares, engine.cores())
            .await
            .ok_or_else(Error::cancelled)?;
        let Some((cache, key)) = &cache else { break (core, None) };

        // Claim the key among all processes. This comes after the wait for a core, or the jobs queued in
        // one process would keep all others from compiling them.
        let claimed = cache.claim(key, &mut rival).map(|claim| (core, Some(claim)));
        // Otherwise the job has given its core back, and waits until the key is free.
        while claimed.is_none() && cache.claim(key, &mut rival).is_none() && !job.is_cancelled() {
            engine.executor().sleep(CLAIM_RETRY_INTERVAL).await;
        }
        // Whoever had the key before may have stored the result.
        if let Ok((entry, tier)) = cache.find(key, roots) {
            return Ok(engine.count_hit(tier, job.compiled(entry, true)));
        }
        if let Some(claimed) = claimed {
            break claimed;
        }
    };

    // Compile.
    let compiled = compile(engine, &job, plan, &core, claim.as_ref());
    let mut output = compiled.map_err(|error| engine.toolchain.blame_mixed_releases(error))?;

    // Store.
    output.contents.log = roots.abstract_log(&output.contents.log);
    let entry = Entry { dependencies: Arc::new(output.dependencies), contents: Arc::new(output.contents) };
    if let Some((cache, key)) = cache.filter(|_| output.is_cacheable) {
        cache.put(&key, &entry);
    }
    Ok(job.compiled(entry, false))
}

fn compile(
    engine: &Context,
    job: &PreparedJob,
    plan: Option<PausePlan>,
    core: &Core,
    claim: Option<&Claim>,
) -> Result<Output> {
    // This is polled for as long as the job waits for a token or runs.
    let is_cancelled = &|| {
        if let Some(claim) = claim.filter(|_| !job.suspension.is_on()) {
            claim.show_progress();
        }
        engine.scheduler().sweep_now_and_then();
        job.is_cancelled()
    };
    let _permit = engine.permits.acquire(is_cancelled).ok_or_else(Error::cancelled)?;
    let watch = Watch {
        started: Instant::now(),
        timeout: engine.timeout(&job.job),
        memory_limit: job.job.memory_limit.unwrap_or_else(|| engine.memory_limit()),
        suspension: &job.suspension,
        is_cancelled,
        cancel: job.job.cancel.as_ref().unwrap_or(&job.cancel),
        headers_are_parsed: &|| core.headers_are_parsed(),
        has_idle_core: &|| engine.cores_for_each_job() > 1,
    };
    engine.count_compile();
    engine.workers().run(
        &Request { threads: engine.cores_for_each_job(), ..job.request.clone() },
        plan,
        watch,
    )
}

impl PreparedJob {
    /// Notes that a caller is blocked on it, and says whether that is news.
    pub(crate) fn mark_awaited(&self) -> bool {
        !self.is_awaited.swap(true, Ordering::Relaxed)
    }

    fn compiled(&self, entry: Entry, is_cached: bool) -> Compiled {
        Compiled::from_entry(entry, is_cached, &self.job.name(), &self.request.roots)
    }
}

impl Scheduled for PreparedJob {
    fn id(&self) -> JobId {
        self.id
    }

    fn priority(&self) -> Priority {
        if self.is_awaited.load(Ordering::Relaxed) {
            Priority::Awaited
        } else if self.job.is_background {
            Priority::Background
        } else {
            Priority::Normal
        }
    }

    fn is_cancelled(&self) -> bool {
        [&self.cancel, &self.shutdown].into_iter().chain(&self.job.cancel).any(Cancel::is_cancelled)
    }

    fn set_suspended(&self, is_suspended: bool) {
        self.suspension.set(is_suspended);
    }
}

impl Drop for PreparedJob {
    fn drop(&mut self) {
        self.unfinished.fetch_sub(1, Ordering::Relaxed);
    }
}
