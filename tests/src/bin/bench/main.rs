//! rtc and its peers, side by side. Usage: `bench [--runs N] [NAME...]`, where a name matches the start of a row's.
//!
//! Each trial of a row runs in a new process with empty caches, NVIDIA's own included. Trials that make the
//! same code must agree on its checksum.

mod batches;
mod builds;
mod first_kernel;
mod hot_paths;
mod modules;
mod peers;
mod runner;
mod scale;
mod streams;

use std::time::{Duration, Instant};

use rtc_jit::{Arch, Toolkit};

const SM90: Arch = Arch::sm(90);

/// One comparison.
struct Row {
    name: String,
    what: String,
    /// What the other sides' time, divided by ours, is meant to reach.
    target: &'static str,
    needs_gpu: bool,
    /// A trial that has taken this long in all is not run again.
    budget: Duration,
    trials: Vec<Trial>,
}

/// Runs in a new process whose working directory is kept through the row's run.
type Trial = Box<dyn Fn(&mut Report)>;

impl Row {
    fn new(name: impl Into<String>, what: impl Into<String>, target: &'static str) -> Self {
        let budget = Duration::from_secs(8);
        Self { name: name.into(), what: what.into(), target, needs_gpu: false, budget, trials: Vec::new() }
    }

    /// For a slow row whose sides are closer than two runs of one side are.
    fn with_every_run(self) -> Self {
        Self { budget: Duration::MAX, ..self }
    }

    fn on_gpu(self) -> Self {
        Self { needs_gpu: true, ..self }
    }

    fn trial(mut self, trial: impl Fn(&mut Report) + 'static) -> Self {
        self.trials.push(Box::new(trial));
        self
    }
}

/// What a trial measured. The side `rtc` is ours, and the fastest of the others is the peer.
#[derive(Default)]
struct Report {
    seconds: Vec<(String, f64)>,
    checksum: Option<String>,
    note: Option<String>,
}

impl Report {
    fn add(&mut self, side: &str, seconds: f64) {
        self.seconds.push((side.to_owned(), seconds));
    }

    fn time<T>(&mut self, side: &str, work: impl FnOnce() -> T) -> T {
        let (result, seconds) = timed(work);
        self.add(side, seconds);
        result
    }

    /// Alternates two sides many times, and adds the median of each.
    fn alternate(
        &mut self,
        rounds: usize,
        mut ours: impl FnMut(usize),
        (side, mut peer): (&str, impl FnMut(usize)),
    ) {
        let (first, second) =
            (0..rounds).map(|round| (timed(|| ours(round)).1, timed(|| peer(round)).1)).unzip();
        self.add("rtc", median(first));
        self.add(side, median(second));
    }

    fn check_code(&mut self, cubins: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let mut hasher = blake3::Hasher::new();
        cubins
            .into_iter()
            .flat_map(|cubin| rtc_tests::machine_code(cubin).into_values())
            .for_each(|code| _ = hasher.update(&code));
        self.checksum = Some(hasher.finalize().to_string());
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

fn toolkit() -> Toolkit {
    Toolkit::find().unwrap()
}

fn main() {
    runner::run(
        [
            streams::rows(),
            batches::rows(),
            modules::rows(),
            first_kernel::rows(),
            hot_paths::rows(),
            builds::rows(),
            scale::rows(),
        ]
        .into_iter()
        .flatten()
        .collect(),
    );
}
