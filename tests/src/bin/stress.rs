//! Mixed jobs from 8 processes on one small cache, while workers and clients are killed and entries are
//! damaged. Every result must be right, and nothing may hang, be orphaned or grow.
//!
//! Usage: `stress [JOBS [SEED]]`.

use std::{
    collections::HashSet,
    env, fs,
    io::Write,
    path::Path,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use rtc_jit::{
    CudaProgram, Engine, Error, Job, NvrtcOptions, NvvmOptions, NvvmProgram, Output, PtxOptions, PtxProgram,
    Toolkit, cache::DiskCache,
};
use rtc_tests::{
    Project, SM80, children_of, eventually, ir, is_alive, ptx, resident_memory, stored_value, toolkit,
};

const CLIENTS: usize = 8;
const CACHE_SIZE: u64 = 1 << 20;
const VARIANTS: i64 = 150;
/// Jobs between two edits of a client's header.
const BATCH: usize = 10;

enum Expected {
    Value(i64),
    Kernel(String),
    Rejection,
}

fn random_job(random: &mut Rng, toolkit: &Toolkit, dir: &Path, gain: i64) -> (Job, Expected) {
    let number = random.i64(..VARIANTS).abs() % VARIANTS;
    let (kernel, source) = (format!("kernel_{number}"), dir.join("k.cu"));
    let cuda = |text: &str| {
        Job::cuda(
            CudaProgram::new(source.to_str().unwrap(), text),
            NvrtcOptions::new(SM80).define("NUMBER", number),
        )
    };
    match random.u8(..10) {
        0 => (cuda("broken"), Expected::Rejection),
        1 | 2 => {
            let text = ptx("1.0").replace(".entry k", &format!(".entry {kernel}"));
            (Job::ptx(PtxProgram::new("k.ptx", text), PtxOptions::new(SM80)), Expected::Kernel(kernel))
        }
        3 | 4 => {
            let text = ir(toolkit, "%y = fadd float %x, 1.0").replace("@k", &format!("@{kernel}"));
            (Job::nvvm(NvvmProgram::new("k.ll", text), NvvmOptions::new(SM80)), Expected::Kernel(kernel))
        }
        _ => (
            cuda("#include \"gain.h\"\n__device__ int value = GAIN + NUMBER;"),
            Expected::Value(gain + number),
        ),
    }
}

/// Compiles until it is killed, and adds a byte to `progress` for each job that it has checked.
fn client(root: &Path, index: &str, seed: u64) {
    let (toolkit, dir, mut random) = (toolkit("13.0"), root.join(index), Rng::with_seed(seed));
    let engine = Engine::config()
        .toolkit(toolkit.clone())
        .cache_dir(root.join("cache"))
        .cache_size(CACHE_SIZE)
        .workers(2)
        .build()
        .unwrap();
    let mut progress = fs::File::options().append(true).open(root.join("progress")).unwrap();
    fs::create_dir_all(&dir).unwrap();
    loop {
        let gain = 1000 * random.i64(1..4);
        fs::write(dir.join("gain.h"), format!("#define GAIN {gain}")).unwrap();
        let (jobs, expected): (Vec<_>, Vec<_>) =
            (0..BATCH).map(|_| random_job(&mut random, &toolkit, &dir, gain)).unzip();
        for (result, expected) in engine.compile_all(jobs).into_iter().zip(expected) {
            let mark = match (result, expected) {
                (Err(error @ (Error::Crashed { .. } | Error::Worker(_))), _)
                    if error.to_string().contains("SIGKILL") =>
                {
                    b"k"
                }
                (Err(error), Expected::Rejection) if error.failure().is_some() => b"r",
                (Ok(output), Expected::Value(value)) if stored_value(&output) == value => {
                    if output.is_cached() { b"h" } else { b"c" }
                }
                (Ok(output), Expected::Kernel(name))
                    if output.inspect().unwrap().kernels[0].symbol == name =>
                {
                    if output.is_cached() {
                        b"h"
                    } else {
                        b"c"
                    }
                }
                (result, _) => panic!("a wrong result: {result:?}"),
            };
            progress.write_all(mark).unwrap();
        }
    }
}

fn damage(project: &Project, random: &mut Rng) {
    let Some((path, mut bytes)) =
        random.choice(project.entries()).and_then(|path| Some((path.clone(), fs::read(path).ok()?)))
    else {
        return;
    };
    let at = random.usize(..=bytes.len());
    match bytes.get_mut(at).filter(|_| random.bool()) {
        Some(byte) => *byte ^= random.u8(1..),
        None => bytes.truncate(at),
    }
    let _ =
        fs::File::options().write(true).truncate(true).open(path).and_then(|mut file| file.write_all(&bytes));
}

fn stop(client: &mut Child) {
    client.kill().and_then(|()| client.wait()).unwrap();
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [_, root, index, seed] = arguments.as_slice() {
        return client(root.as_ref(), index, seed.parse().unwrap());
    }
    let number = |index: usize, default| {
        arguments.get(index).map_or(default, |text| text.parse::<u64>().expect("usage: stress [JOBS [SEED]]"))
    };
    let (total, mut random, project) =
        (number(0, 10_000), Rng::with_seed(number(1, 1)), Project::new(&toolkit("13.0")));
    let progress = project.write("progress", "");
    let start = |index: usize, seed: u64| {
        Command::new(env::current_exe().unwrap())
            .arg("client")
            .arg(project.path(""))
            .args([index.to_string(), seed.to_string()])
            .spawn()
            .unwrap()
    };
    let mut clients: Vec<_> = (0..CLIENTS).map(|index| start(index, random.u64(..))).collect();
    let (cache, mut workers) = (DiskCache::at(project.path("cache"), CACHE_SIZE), HashSet::new());
    let (mut done, mut last_progress, mut faults, mut largest) = (0, Instant::now(), [0; 3], [0; 3]);
    let mut failure = None;
    while done < total && failure.is_none() {
        thread::sleep(Duration::from_millis(50));
        let index = random.usize(..CLIENTS);
        let own = children_of(clients[index].id());
        let memory = [
            resident_memory(clients[index].id()),
            own.iter().map(|worker| resident_memory(*worker)).max().unwrap_or(0),
            cache.usage().unwrap().bytes,
        ];
        largest = std::array::from_fn(|kind| largest[kind].max(memory[kind]));
        workers.extend(own.iter().copied());
        if clients.iter_mut().any(|client| client.try_wait().unwrap().is_some()) {
            failure = Some("a client failed");
        }
        // The first client is never killed, so that growth has time to show.
        match (random.u8(..20), random.choice(own)) {
            (0, _) if index > 0 => {
                stop(&mut clients[index]);
                (clients[index], faults[0]) = (start(index, random.u64(..)), faults[0] + 1);
            }
            (1..=3, Some(worker)) => {
                // SAFETY: this only sends a signal, to a worker of one of this program's clients.
                faults[1] += u32::from(unsafe { libc::kill(worker as i32, libc::SIGKILL) } == 0)
            }
            (4..=12, _) => {
                damage(&project, &mut random);
                faults[2] += 1;
            }
            _ => {}
        }
        match progress.metadata().unwrap().len() {
            now if now > done => (done, last_progress) = (now, Instant::now()),
            _ if last_progress.elapsed() > Duration::from_secs(60) => {
                failure = Some("nothing has finished for a minute")
            }
            _ => {}
        }
    }
    workers.extend(clients.iter().flat_map(|client| children_of(client.id())));
    clients.iter_mut().for_each(stop);
    assert_eq!(failure, None);
    let is_worker = |process: &u32| {
        is_alive(*process)
            && fs::read(format!("/proc/{process}/cmdline")).is_ok_and(|line| line.starts_with(b"rtc-worker"))
    };
    eventually("no worker is left", || !workers.iter().any(is_worker));

    let marks = fs::read(progress).unwrap();
    let [compiled, hits, rejected, killed] =
        b"chrk".map(|kind| marks.iter().filter(|mark| **mark == kind).count());
    println!(
        "{} jobs: {compiled} compiled, {hits} cached, {rejected} rightly rejected, {killed} lost to a kill; none wrong",
        marks.len()
    );
    println!("killed {} clients and {} workers, and damaged {} entries", faults[0], faults[1], faults[2]);
    println!(
        "at most: {} MiB in a client, {} MiB in a worker, {} KiB in a cache of {} KiB",
        largest[0] >> 20,
        largest[1] >> 20,
        largest[2] >> 10,
        CACHE_SIZE >> 10
    );
    assert!(
        largest[0] < 200 << 20 && largest[1] < 1 << 30 && largest[2] < CACHE_SIZE * 5 / 4,
        "something grew"
    );
}
