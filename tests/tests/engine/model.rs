//! Random edits to a random include tree, while workers and paused compilers are killed: the result always
//! equals that of a compile with no cache and no pause.

use std::{fs, thread, time::Duration};

use fastrand::Rng;
use rtc_jit::{Compiled, CudaProgram, Engine, Job, NvrtcOptions, Toolkit};
use rtc_tests::{KILLED, Project, SM80, Suite, children_of, kill};

pub(crate) fn register(suite: &mut Suite) {
    suite.on_one_by_default(Suite::ALL, the_cache_agrees_with_a_fresh_compile);
}

const FOLDERS: [&str; 4] = ["src", "first", "second", "second/sub"];
const NAMES: usize = 5;

/// A header includes only later names, so the tree has no cycle.
fn header(random: &mut Rng, index: usize) -> String {
    let mut text = if random.bool() { "#pragma once\n" } else { "" }.to_owned()
        + &format!("+ {}\n", random.u32(100..1000));
    for next in (index + 1..NAMES).filter(|_| random.u8(..) < 100).collect::<Vec<_>>() {
        let name = [
            format!("\"h{next}.h\""),
            format!("<h{next}.h>"),
            format!("<sub/h{next}.h>"),
            format!("\"../first/h{next}.h\""),
        ][random.usize(..4)]
        .clone();
        text += &if random.bool() {
            format!("#if __has_include({name})\n#include {name}\n#endif\n")
        } else {
            format!(
                "#if __has_include({name})\n#undef NEXT\n#define NEXT {name}\n#include NEXT\n#else\n+ 7\n#endif\n"
            )
        };
    }
    text
}

fn edit(project: &Project, random: &mut Rng, history: &mut Vec<(String, String)>) {
    let index = random.usize(..NAMES);
    let place = |random: &mut Rng| format!("{}/h{index}.h", FOLDERS[random.usize(..FOLDERS.len())]);
    let name = place(random);
    match random.u8(..10) {
        0 => drop(fs::remove_file(project.path(&name))),
        1 => {
            project.try_link(&name, project.path(&place(random)));
            // A loop of links is an error for every compile that looks there.
            if project.path(&name).try_exists().is_err() {
                fs::remove_file(project.path(&name)).unwrap();
            }
        }
        2 => drop(fs::read(project.path(&name)).map(|same| project.write(&name, same))),
        3 if !history.is_empty() => {
            let (name, text) = &history[random.usize(..history.len())];
            project.replace(name, text);
        }
        _ => {
            let text = header(random, index);
            let time = project.path(&name).metadata().and_then(|file| file.modified());
            if fs::write(project.path(&name), &text).is_ok()
                && let Ok(time) = time
            {
                fs::File::options()
                    .write(true)
                    .open(project.path(&name))
                    .unwrap()
                    .set_modified(time)
                    .unwrap();
                history.push((name, text));
            }
        }
    }
}

/// Compiles while one of this process's workers is killed, and once more if that was the job's own.
fn compile_with_a_kill(engine: &Engine, job: &Job, random: &mut Rng) -> Compiled {
    let pending = engine.submit(job.clone());
    thread::sleep(Duration::from_millis(random.u64(..15)));
    if let Some(victim) = random.choice(children_of(std::process::id())) {
        kill(victim);
    }
    pending.wait().unwrap_or_else(|error| {
        assert!(error.to_string().contains(KILLED), "{error}");
        engine.compile(job.clone()).unwrap()
    })
}

fn the_cache_agrees_with_a_fresh_compile(toolkit: &Toolkit) {
    Suite::isolated(|| compare_after_each_edit(toolkit));
}

fn compare_after_each_edit(toolkit: &Toolkit) {
    let seed = rtc_tests::seed(toolkit);
    let project = Project::new(toolkit);
    let mut random = Rng::with_seed(seed);
    let mut history = Vec::new();
    for folder in FOLDERS {
        fs::create_dir_all(project.path(folder)).unwrap();
    }
    let includes: String = (0..2)
        .map(|index| format!("#if __has_include(\"h{index}.h\")\n#include \"h{index}.h\"\n#endif\n"))
        .collect();
    let source = format!("__device__ int value = 0\n{includes}+ SALT;");
    let program = CudaProgram::from_file(project.write("src/k.cu", source)).unwrap();
    let options = NvrtcOptions::new(SM80.to_virtual())
        .include_dir(project.path("first"))
        .include_dir(project.path("second"));
    let lasting = project.engine();
    let uncached = project.config().cache(false).precompiled_headers(false).build().unwrap();
    let mut hits = 0;
    for step in 0..200 {
        edit(&project, &mut random, &mut history);
        if step % 8 == 0 {
            thread::sleep(Duration::from_millis(60));
        }
        // A variant that misses the cache can still find a paused compiler.
        let salt = if random.u8(..3) == 0 { step } else { 0 };
        let job = Job::cuda(program.clone(), options.clone().define("SALT", salt));
        let cached = match random.u8(..8) {
            0 | 1 => project.engine().compile(job.clone()).unwrap(),
            2 => compile_with_a_kill(&lasting, &job, &mut random),
            _ => lasting.compile(job.clone()).unwrap(),
        };
        hits += u32::from(cached.is_cached());
        assert_eq!(
            cached.into_contents(),
            uncached.compile(job.clone()).unwrap().into_contents(),
            "seed {seed}, step {step}"
        );
    }
    // Without forks, headers are parsed ahead only while a core is idle.
    let fewest_reuses = if cfg!(unix) { 10 } else { 1 };
    assert!(lasting.stats().precompiled_header_uses >= fewest_reuses, "{:?}", lasting.stats());
    assert!((20..190).contains(&hits), "{hits} hits of 200 test too little");
}
