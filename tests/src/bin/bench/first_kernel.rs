//! The wait for one kernel, to loaded, with the context already made.

use std::{fs, sync::Arc};

use cudarc::{driver::CudaContext, nvrtc::Ptx};
use rtc_driver::Jit;
use rtc_jit::cache::DiskCache;
use rtc_tests::corpus_dir;

use crate::{Report, Row, batches::variant_source, median, peers, timed};

/// A context that has loaded a module before, so that no side pays for the driver's first load.
pub(crate) fn context() -> Arc<CudaContext> {
    let context = rtc_driver::context(0).unwrap();
    context.load_module(Ptx::from_src(rtc_tests::ptx("1.0"))).unwrap().load_function("k").unwrap();
    context
}

fn cutlass() -> String {
    format!("-I{}", corpus_dir().join("cutlass/include").display())
}

fn source(name: &str, index: usize) -> String {
    if name == "cute" { rtc_tests::workload(name).to_owned() } else { variant_source(name, index) }
}

fn ours(jit: &Jit, name: &str, index: usize) -> rtc_driver::Program {
    let program =
        jit.program_with(source(name, index), jit.options().raw((name == "cute").then(cutlass))).unwrap();
    program.dyn_kernel("k").unwrap();
    program
}

fn cudarc(name: &'static str) -> impl Fn(&Arc<CudaContext>, usize) {
    let compile = peers::cudarc("compute_90", &[]);
    move |context, index| {
        drop(context.load_module(compile(&source(name, index))).unwrap().load_function("k").unwrap())
    }
}

fn from_new_process(name: &'static str) -> impl Fn(&mut Report) {
    move |report| {
        let context = context();
        report.time("rtc", || ours(&Jit::new(&context).unwrap(), name, 0));
    }
}

fn fill_cache(name: &'static str) -> impl Fn(&mut Report) {
    move |_| {
        fs::write("k.cubin", ours(&Jit::new(&context()).unwrap(), name, 0).compiled().cubin().unwrap())
            .unwrap()
    }
}

fn warm(name: &'static str, target: &'static str) -> Row {
    let floor = |report: &mut Report| {
        let context = context();
        report.time("read and load the cubin", || {
            context
                .load_module(Ptx::from_binary(fs::read("k.cubin").unwrap()))
                .unwrap()
                .load_function("k")
                .unwrap()
        });
    };
    Row::new(format!("warm-{name}"), format!("First kernel of a new process, cached: {name}.cu"), target)
        .on_gpu()
        .trial(fill_cache(name))
        .trial(from_new_process(name))
        .trial(floor)
}

/// Adds files that look like entries.
fn crowd_cache(_: &mut Report) {
    for index in 0..100_000u32 {
        let key = blake3::hash(&index.to_le_bytes()).to_hex();
        let shard = format!("cache/v1/{}", &key[..2]);
        fs::create_dir_all(&shard).and_then(|()| fs::write(format!("{shard}/{key}.0"), "")).unwrap();
    }
    assert!(DiskCache::from_env().unwrap().usage().unwrap().entries > 100_000);
}

pub(crate) fn rows() -> Vec<Row> {
    let later = |next: &dyn Fn(usize)| median((0..6).map(|index| timed(|| next(index)).1).skip(1).collect());
    let hit = |side: &'static str| {
        move |report: &mut Report| {
            let job = crate::batches::variant("tiny", 0);
            rtc_jit::Engine::new().unwrap().compile(job.clone()).unwrap();
            report.add(
                side,
                median(
                    (0..200)
                        .map(|_| timed(|| rtc_jit::Engine::new().unwrap().compile(job.clone()).unwrap()).1)
                        .collect(),
                ),
            );
        }
    };
    let mut rows = vec![
        Row::new("next-cub", "A new kernel on CUB headers already seen", "5x")
            .on_gpu()
            .trial(move |report| {
                let jit = Jit::new(&context()).unwrap();
                report.add("rtc", later(&|index| drop(ours(&jit, "cub", index))));
            })
            .trial(move |report| {
                let context = context();
                let load = cudarc("cub");
                report.add("cudarc", later(&|index| load(&context, index)));
            }),
        Row::new("crowded", "A hit among 100,000 entries", "1x")
            .trial(hit("among 1"))
            .trial(crowd_cache)
            .trial(hit("rtc")),
    ];
    for name in ["tiny", "half", "cub"] {
        let peer = move |report: &mut Report| {
            let context = context();
            let load = cudarc(name);
            report.time("cudarc", || load(&context, 0));
        };
        rows.push(
            Row::new(format!("cold-{name}"), format!("First kernel of a new process, cold: {name}.cu"), "1x")
                .on_gpu()
                .trial(from_new_process(name))
                .trial(peer),
        );
    }
    rows.extend(["tiny", "half", "gemm"].map(|name| warm(name, "within 1 ms")));
    rows.push(warm("cub", "2.5 ms"));
    rows.push(warm("cute", "within 3 ms"));
    rows
}
