//! One host process, which compiles until it is killed. Most have a bad habit.

use std::{
    fs,
    io::{Read, Write},
    os::fd::AsRawFd,
    path::Path,
    thread,
    time::Duration,
};

use fastrand::Rng;
use rtc_jit::{
    Compiled, CudaProgram, Engine, Error, Job, NvccOptions, NvrtcOptions, NvvmOptions, NvvmProgram, Output,
    PtxOptions, PtxProgram, Toolkit,
};
use rtc_tests::{SM80, habits, ir, ptx, stored_value, toolkit};

use crate::CACHE_SIZE;

const VARIANTS: i64 = 150;
/// Jobs between two edits of a client's header.
const BATCH: usize = 10;

/// How a job ended. Each is a byte in the file of progress.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Compiled,
    Cached,
    RightlyRejected,
    LostToKill,
}

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    TakesSignals,
    Forks,
    IgnoresChildren,
    OpensPipes,
    HasNoFileLocks,
}

/// The habits of the client with this index. The first has none, and the last all.
fn habits_of(index: usize) -> Vec<Habit> {
    use Habit::*;
    let all = [TakesSignals, Forks, IgnoresChildren, OpensPipes, HasNoFileLocks];
    match index {
        0 | 6 => Vec::new(),
        1..=5 => vec![all[index - 1]],
        _ => all.to_vec(),
    }
}

enum Expected {
    Value(i64),
    Kernel(String),
    Rejection,
}

fn random_job(random: &mut Rng, toolkit: &Toolkit, dir: &Path, gain: i64) -> (Job, Expected) {
    const STORING: &str = "#include \"gain.h\"\n__device__ int value = GAIN + NUMBER;";
    let number = random.i64(0..VARIANTS);
    let kernel = format!("kernel_{number}");
    let program = |text: &str| CudaProgram::new(dir.join("k.cu").to_str().unwrap(), text);
    let cuda = |text: &str| Job::cuda(program(text), NvrtcOptions::new(SM80).define("NUMBER", number));
    match random.u8(..100) {
        0 => (
            Job::nvcc(program(STORING), NvccOptions::new(SM80).define("NUMBER", number)),
            Expected::Value(gain + number),
        ),
        1..10 => (cuda("broken"), Expected::Rejection),
        10..30 => {
            let text = ptx("1.0").replace(".entry k", &format!(".entry {kernel}"));
            (Job::ptx(PtxProgram::new("k.ptx", text), PtxOptions::new(SM80)), Expected::Kernel(kernel))
        }
        30..50 => {
            let text = ir(toolkit, "%y = fadd float %x, 1.0").replace("@k", &format!("@{kernel}"));
            (Job::nvvm(NvvmProgram::new("k.ll", text), NvvmOptions::new(SM80)), Expected::Kernel(kernel))
        }
        _ => (cuda(STORING), Expected::Value(gain + number)),
    }
}

/// Panics on a wrong result. A host that ignores its children cannot learn which signal ended one.
fn judge(result: rtc_jit::Result<Compiled>, expected: Expected, learns_signals: bool) -> Outcome {
    let is_right = match (&result, expected) {
        (Err(error @ (Error::Crashed { .. } | Error::Worker(_))), _)
            if error.to_string().contains("SIGKILL") || !learns_signals =>
        {
            return Outcome::LostToKill;
        }
        (Err(error), Expected::Rejection) => error.failure().is_some(),
        (Ok(output), Expected::Value(value)) => stored_value(output) == value,
        (Ok(output), Expected::Kernel(name)) => output.inspect().unwrap().kernels[0].symbol == name,
        _ => false,
    };
    assert!(is_right, "a wrong result: {result:?}");
    match result {
        Ok(output) if output.is_cached() => Outcome::Cached,
        Ok(_) => Outcome::Compiled,
        Err(_) => Outcome::RightlyRejected,
    }
}

/// Forks a child that holds all this process's descriptors for a while, and does nothing.
fn fork_sleeper() {
    // SAFETY: the child makes only calls that are safe after a fork, and the parent only reaps it.
    unsafe {
        match libc::fork() {
            0 => {
                libc::sleep(1);
                libc::_exit(0);
            }
            child => {
                drop(thread::spawn(
                    move || while libc::waitpid(child, &mut 0, 0) < 0 && libc::kill(child, 0) == 0 {},
                ))
            }
        }
    }
}

pub(crate) fn run(root: &Path, index: usize, seed: u64) -> ! {
    let has = |habit| habits_of(index).contains(&habit);
    for (habit, take_up) in [
        (Habit::TakesSignals, habits::take_signals_like_a_profiler as fn()),
        (Habit::IgnoresChildren, habits::ignore_children),
        (Habit::HasNoFileLocks, habits::refuse_file_locks),
    ] {
        if has(habit) {
            take_up();
        }
    }
    let toolkit = toolkit("13.0");
    let dir = root.join(index.to_string());
    let mut random = Rng::with_seed(seed);
    let config =
        Engine::config().toolkit(toolkit.clone()).cache_dir(root.join("cache")).cache_size(CACHE_SIZE);
    let engine = config.workers(2).build().unwrap();
    let mut progress = fs::File::options().append(true).open(root.join("progress")).unwrap();
    fs::create_dir_all(&dir).unwrap();
    loop {
        let gain = 1000 * random.i64(1..4);
        fs::write(dir.join("gain.h"), format!("#define GAIN {gain}")).unwrap();
        let (mut reader, writer) = std::io::pipe().unwrap();
        if has(Habit::OpensPipes) {
            // SAFETY: this only lets programs that are started inherit the descriptor.
            unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETFD, 0) };
        }
        let (jobs, expected): (Vec<_>, Vec<_>) =
            (0..BATCH).map(|_| random_job(&mut random, &toolkit, &dir, gain)).unzip();
        let pending: Vec<_> = jobs.into_iter().map(|job| engine.submit(job)).collect();
        if has(Habit::Forks) && random.u8(..8) == 0 {
            thread::sleep(Duration::from_millis(random.u64(..50)));
            fork_sleeper();
        }
        for (pending, expected) in pending.into_iter().zip(expected) {
            let outcome = judge(pending.wait(), expected, !has(Habit::IgnoresChildren));
            progress.write_all(&[outcome as u8]).unwrap();
        }
        // This would hang if a worker had kept the pipe open.
        drop(writer);
        reader.read_to_end(&mut Vec::new()).unwrap();
    }
}
