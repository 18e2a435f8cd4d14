//! Mixed jobs from 8 processes with bad habits on one small cache, while workers and clients are killed or stopped
//! and entries are damaged. Every result must be right, and nothing may hang, be orphaned, grow or leave files.
//!
//! Usage: `stress [JOBS [SEED]]`.

mod client;

use std::{
    env, fs,
    io::Write,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use rtc_jit::cache::DiskCache;
use rtc_tests::{Project, children_of, eventually, is_alive, resident_memory, signal, toolkit};

use crate::client::Outcome;

const CLIENTS: usize = 8;
const CACHE_SIZE: u64 = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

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

struct Client {
    process: Child,
    stopped_until: Option<Instant>,
}

impl Client {
    fn start(project: &Project, index: usize, seed: u64) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("client").arg(project.path("")).args([index.to_string(), seed.to_string()]);
        Self { process: command.env("TMPDIR", project.path("tmp")).spawn().unwrap(), stopped_until: None }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// What was done to the clients, and the most that they took.
#[derive(Debug, Default)]
struct Tally {
    clients_killed: u32,
    clients_stopped: u32,
    workers_killed: u32,
    entries_damaged: u32,
    client_bytes: u64,
    worker_bytes: u64,
    cache_bytes: u64,
}

/// Looks at one client, and perhaps does it some harm.
fn disturb(client: &mut Client, index: usize, project: &Project, random: &mut Rng, tally: &mut Tally) {
    let id = client.process.id();
    assert!(client.process.try_wait().unwrap().is_none(), "client {index} has failed");
    let workers = children_of(id);
    tally.client_bytes = tally.client_bytes.max(resident_memory(id));
    tally.worker_bytes =
        workers.iter().map(|worker| resident_memory(*worker)).fold(tally.worker_bytes, u64::max);
    if client.stopped_until.take_if(|until| *until < Instant::now()).is_some() {
        signal(id as i32, libc::SIGCONT);
    }
    match (random.u8(..100), random.choice(workers)) {
        // The first client is never killed, so that growth has time to show.
        (0..3, _) if index > 0 => {
            *client = Client::start(project, index, random.u64(..));
            tally.clients_killed += 1;
        }
        (3, _) => {
            signal(id as i32, libc::SIGSTOP);
            client.stopped_until = Some(Instant::now() + Duration::from_secs(random.u64(1..8)));
            tally.clients_stopped += 1;
        }
        (4..20, Some(worker)) => tally.workers_killed += u32::from(signal(worker as i32, libc::SIGKILL)),
        (20..60, _) => {
            damage(project, random);
            tally.entries_damaged += 1;
        }
        _ => {}
    }
}

/// The processes that were started with the clients' folder for temporary files, or one inside it.
fn descendants(project: &Project) -> usize {
    let setting = format!("TMPDIR={}", project.path("tmp").display());
    let is_ours = |process: &u32| {
        let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        is_alive(*process) && String::from_utf8_lossy(&environment).contains(&setting)
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_ours).count()
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [_, root, index, seed] = arguments.as_slice() {
        client::run(root.as_ref(), index.parse().unwrap(), seed.parse().unwrap());
    }
    let number = |index: usize, default| {
        arguments.get(index).map_or(default, |text| text.parse::<u64>().expect("usage: stress [JOBS [SEED]]"))
    };
    let mut random = Rng::with_seed(number(1, 1));
    let project = Project::new(&toolkit("13.0"));
    let progress = project.write("progress", "");
    fs::create_dir(project.path("tmp")).unwrap();
    let cache = DiskCache::at(project.path("cache"), CACHE_SIZE);
    let mut clients: Vec<_> =
        (0..CLIENTS).map(|index| Client::start(&project, index, random.u64(..))).collect();

    let mut tally = Tally::default();
    let mut done = 0;
    let mut last_progress = Instant::now();
    while done < number(0, 10_000) {
        thread::sleep(Duration::from_millis(50));
        let index = random.usize(..CLIENTS);
        disturb(&mut clients[index], index, &project, &mut random, &mut tally);
        tally.cache_bytes = tally.cache_bytes.max(cache.usage().unwrap().bytes);
        if std::mem::replace(&mut done, progress.metadata().unwrap().len()) < done {
            last_progress = Instant::now();
        }
        assert!(last_progress.elapsed() < PATIENCE, "nothing has finished for a minute");
    }
    assert!(descendants(&project) >= CLIENTS);
    drop(clients);
    eventually("no worker or compiler is left", || descendants(&project) == 0);
    let litter: Vec<_> = fs::read_dir(project.path("tmp")).unwrap().flatten().collect();
    assert!(litter.is_empty(), "{litter:?}");

    let outcomes = fs::read(progress).unwrap();
    let count = |kind: Outcome| outcomes.iter().filter(|outcome| **outcome == kind as u8).count();
    println!(
        "{} jobs: {} compiled, {} cached, {} rightly rejected, {} lost to a kill; none wrong\n{tally:#?}",
        outcomes.len(),
        count(Outcome::Compiled),
        count(Outcome::Cached),
        count(Outcome::RightlyRejected),
        count(Outcome::LostToKill),
    );
    let is_bounded = tally.client_bytes < 200 << 20
        && tally.worker_bytes < 1 << 30
        && tally.cache_bytes < CACHE_SIZE * 3 / 2;
    assert!(is_bounded, "something grew");
}
