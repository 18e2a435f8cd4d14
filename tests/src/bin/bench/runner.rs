//! Runs rows in child processes and prints the table.

use std::{
    collections::BTreeMap,
    env, fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rtc_core::toolkit::Component;
use serde_json::{Value, json};

use crate::{Report, Row, median, toolkit};

pub(crate) fn run(rows: Vec<Row>) {
    let mut names: Vec<String> = env::args().skip(1).collect();
    if let [flag, row, trial] = names.as_slice()
        && flag == "--trial"
    {
        let mut report = Report::default();
        rows.iter().find(|known| known.name == *row).unwrap().trials[trial.parse::<usize>().unwrap()](
            &mut report,
        );
        return println!(
            "{}",
            json!({ "seconds": report.seconds, "checksum": report.checksum, "note": report.note })
        );
    }
    let runs = names
        .iter()
        .position(|name| name == "--runs")
        .map_or(5, |at| names.drain(at..at + 2).next_back().unwrap().parse().unwrap());
    let gpu = rtc_driver::System::query().ok().and_then(|system| Some(system.gpus.first()?.name.clone()));
    println!(
        "{} cores, CUDA {}, {}\n",
        thread::available_parallelism().unwrap(),
        toolkit().version(),
        gpu.as_deref().unwrap_or("no GPU")
    );
    println!(
        "| Row | Work | rtc | Peer | Ratio | Target | Peak memory | Note |\n|---|---|---|---|---|---|---|---|"
    );
    for row in
        rows.iter().filter(|row| names.is_empty() || names.iter().any(|name| row.name.starts_with(name)))
    {
        let cells = if row.needs_gpu && gpu.is_none() {
            Err("skipped: no GPU".to_owned())
        } else {
            measure(row, runs)
        };
        println!(
            "| {} | {} | {} |",
            row.name,
            row.what,
            cells.unwrap_or_else(|why| format!("| | | {} | | {why}", row.target))
        );
    }
}

fn measure(row: &Row, runs: usize) -> Result<String, String> {
    let mut sides = BTreeMap::<String, Vec<f64>>::new();
    let mut checksums = Vec::new();
    let mut note = String::new();
    let mut peak = 0;
    let mut spent = vec![Duration::ZERO; row.trials.len()];
    for _ in 0..runs {
        let dir = tempfile::tempdir().unwrap();
        for (index, spent) in spent.iter_mut().enumerate().filter(|(_, spent)| **spent < row.budget) {
            let started = Instant::now();
            let (report, memory) = trial(&row.name, index, dir.path())?;
            let measured = report["seconds"].as_array().unwrap();
            // A trial that only prepares for the next must run each time.
            *spent += if measured.is_empty() { Duration::ZERO } else { started.elapsed() };
            for pair in measured {
                sides
                    .entry(pair[0].as_str().unwrap().to_owned())
                    .or_default()
                    .push(pair[1].as_f64().unwrap());
                peak = peak.max(if pair[0] == "rtc" { memory } else { 0 });
            }
            checksums.extend(report["checksum"].as_str().map(str::to_owned));
            note = report["note"].as_str().map_or(note, str::to_owned);
        }
    }
    assert!(
        checksums.iter().all(|checksum| *checksum == checksums[0]),
        "{}: the sides made different code",
        row.name
    );
    let ours = sides.remove("rtc").unwrap_or_default();
    let (peer, theirs) = sides
        .into_iter()
        .min_by(|a, b| median(a.1.clone()).total_cmp(&median(b.1.clone())))
        .ok_or(format!("skipped: {note}"))?;
    let ratio = median(theirs.clone()) / median(ours.clone());
    Ok(format!(
        "{} | {peer}: {} | {ratio:.2}x | {} | {} MiB | {note}",
        summary(ours),
        summary(theirs),
        row.target,
        peak >> 20
    ))
}

/// The median, and half the range as a percentage of it.
fn summary(seconds: Vec<f64>) -> String {
    let middle = median(seconds.clone());
    let range = seconds.iter().fold(0.0, |most: f64, next| most.max(*next))
        - seconds.iter().fold(f64::MAX, |least, next| least.min(*next));
    let (scale, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "us")]
        .into_iter()
        .find(|(scale, _)| middle * scale >= 1.0)
        .unwrap_or((1e9, "ns"));
    let spread =
        if seconds.len() > 1 { format!("±{:.0}%", 50.0 * range / middle) } else { "(1 run)".to_owned() };
    format!("{:.*} {unit} {spread}", if middle * scale < 100.0 { 2 } else { 0 }, middle * scale)
}

/// The machine's anonymous and shared memory, which counts workers and paused compilers, and libraries only once.
fn memory_in_use() -> u64 {
    let text = fs::read_to_string("/proc/meminfo").unwrap();
    let lines = text.lines().filter(|line| line.starts_with("AnonPages:") || line.starts_with("Shmem:"));
    lines.map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10).sum()
}

fn trial(row: &str, index: usize, dir: &Path) -> Result<(Value, u64), String> {
    let toolkit = toolkit();
    let before = memory_in_use();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--trial", row, &index.to_string()]).current_dir(dir).stdout(Stdio::piped());
    command
        .env("RTC_CACHE_DIR", dir.join("cache"))
        .env("CUDA_CACHE_PATH", dir.join("nvidia-cache"))
        .env_remove("RTC_SHARED_CACHE");
    // cudarc looks for NVRTC on the loader's path.
    let libraries = toolkit.path(Component::Nvrtc).unwrap().parent().unwrap().to_owned();
    let inherited = env::var_os("LD_LIBRARY_PATH");
    command.env(
        "LD_LIBRARY_PATH",
        env::join_paths(inherited.iter().flat_map(env::split_paths).chain([libraries])).unwrap(),
    );
    let mut child = command.spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(memory_in_use().saturating_sub(before));
        thread::sleep(Duration::from_millis(20));
    }
    let output = child.wait_with_output().unwrap();
    // The workers of the last trial are still giving their memory back.
    thread::sleep(Duration::from_millis(if peak > 500 << 20 { 500 } else { 30 }));
    Ok((serde_json::from_slice(&output.stdout).map_err(|_| format!("FAILED: {}", output.status))?, peak))
}
