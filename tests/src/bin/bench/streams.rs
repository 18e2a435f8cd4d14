//! Kernels that are asked for one at a time, as a framework does. Each is loaded before the next is asked
//! for, or only compiled where there is no GPU.

use std::{fs, path::Path, sync::Arc, time::Duration};

use cudarc::driver::CudaContext;
use rtc_driver::Module;
use rtc_jit::{CudaProgram, Engine, Job, NvrtcOptions};
use rtc_tests::{STREAM, corpus_dir, cuda_files, workload};

use crate::{
    Report, Row, SM90,
    batches::variant,
    first_kernel::context,
    median,
    peers::{self, RawNvrtc},
    timed,
};

/// One kernel of a stream, and the folders of its headers.
#[derive(Clone)]
struct Kernel {
    name: String,
    source: String,
    include_dirs: Vec<String>,
}

fn gpu() -> Option<Arc<CudaContext>> {
    rtc_driver::System::query().is_ok_and(|system| !system.gpus.is_empty()).then(context)
}

impl Kernel {
    fn job(&self) -> Job {
        let options = self.include_dirs.iter().fold(NvrtcOptions::new(SM90), NvrtcOptions::include_dir);
        Job::cuda(CudaProgram::new(&self.name, &self.source), options)
    }
}

fn with_rtc(pauses: bool) -> impl Fn(&Kernel) {
    with_engine(move || {
        Engine::config().cache_dir(format!("cache-{pauses}")).precompiled_headers(pauses).build().unwrap()
    })
}

/// An engine with an empty cache, which is given a record of the stream when it starts.
fn with_record() -> impl Fn(&Kernel) {
    let earlier_run = Engine::config().cache(false).record("jobs").build().unwrap();
    for kernel in rounds(0..6) {
        let cancelled = rtc_jit::Cancel::new();
        cancelled.cancel();
        earlier_run.compile(kernel.job().cancel_with(&cancelled)).unwrap_err();
    }
    with_engine(|| {
        let engine = Engine::new().unwrap();
        engine.warm("jobs", SM90).unwrap();
        engine
    })
}

/// The engine is made for the first kernel, within the time that is measured.
fn with_engine(make: impl FnOnce() -> Engine) -> impl Fn(&Kernel) {
    let gpu = gpu();
    let engine = std::cell::LazyCell::new(make);
    move |kernel| {
        let compiled = engine.compile(kernel.job()).unwrap();
        if let Some(gpu) = &gpu {
            Module::load(gpu, &compiled).unwrap();
        }
    }
}

/// With a GPU, the driver assembles cudarc's PTX. Without one, NVRTC does.
fn with_cudarc(extra: &[&str]) -> impl Fn(&Kernel) + use<> {
    let gpu = gpu();
    let extra: Vec<_> = extra.iter().map(ToString::to_string).collect();
    move |kernel| {
        let folders = kernel.include_dirs.iter().map(|dir| format!("-I{dir}"));
        let options: Vec<_> = extra.iter().cloned().chain(folders).collect();
        let ptx = peers::cudarc(if gpu.is_some() { "compute_90" } else { "sm_90" }, &options)(&kernel.source);
        if let Some(gpu) = &gpu {
            gpu.load_module(ptx).unwrap();
        }
    }
}

/// Each kernel of the stream once for each variant. The variant is written into the source, as a generator does.
fn rounds(variants: std::ops::Range<usize>) -> Vec<Kernel> {
    let round = |variant: usize| {
        STREAM.iter().map(move |(name, source)| Kernel {
            name: format!("{name}.cu"),
            source: source.replace("SALT", &(variant + 2).to_string()),
            include_dirs: Vec::new(),
        })
    };
    variants.flat_map(round).collect()
}

fn unshared() -> Vec<Kernel> {
    let mut kernels = rounds(0..2);
    for (number, kernel) in kernels.iter_mut().enumerate() {
        // An include of its own makes even a kernel without headers unlike all others.
        kernel.source.insert_str(0, &format!("struct Own{number};\n#include <cuda_fp16.h>\n"));
    }
    kernels
}

/// cudarc cannot compile these, for want of standard headers.
fn dfdx() -> Vec<Kernel> {
    let utilities = corpus_dir().join("dfdx/src/tensor_ops/utilities");
    let kernel = |path: &Path| Kernel {
        name: path.display().to_string(),
        source: fs::read_to_string(path).unwrap(),
        include_dirs: vec![utilities.display().to_string()],
    };
    cuda_files(&corpus_dir().join("dfdx/src")).iter().map(|path| kernel(path)).collect()
}

/// Times `timed` after `seen` on one side.
fn side<C: Fn(&Kernel)>(
    name: &'static str,
    start: fn() -> C,
    seen: fn() -> Vec<Kernel>,
    timed: fn() -> Vec<Kernel>,
) -> impl Fn(&mut Report) {
    move |report| {
        let compile = start();
        seen().iter().for_each(&compile);
        let kernels = timed();
        report.time(name, || kernels.iter().for_each(&compile));
    }
}

fn stream(
    name: &str,
    what: &str,
    target: &'static str,
    seen: fn() -> Vec<Kernel>,
    timed: fn() -> Vec<Kernel>,
) -> Row {
    Row::new(name, what, target).trial(side("rtc", || with_rtc(true), seen, timed))
}

fn cute_by_name() -> Row {
    let source = || {
        workload("cute")
            .replace("extern \"C\" __global__", "template <int Gain> __global__")
            .replace("float(SALT)", "float(Gain)")
    };
    let cutlass = || corpus_dir().join("cutlass/include");
    let names = || (2..8).map(|gain| format!("k<{gain}>"));
    Row::new("stream-cute", "Six CuTe kernels by name expression, not loaded", "")
        .trial(move |report| {
            let job = |name| {
                let program = CudaProgram::new("k.cu", source()).name_expression(name);
                Job::cuda(program, NvrtcOptions::new(SM90).include_dir(cutlass()))
            };
            report.time("rtc", || {
                let engine = Engine::new().unwrap();
                names().for_each(|name| drop(engine.compile(job(name)).unwrap()));
            });
        })
        .trial(move |report| {
            let raw = RawNvrtc::new(&["-default-device", &format!("-I{}", cutlass().display())]);
            // The C++ for what a name expression asks.
            let instance = |name| {
                format!(
                    "{}template __global__ void {name}(const float*, const float*, float*, int, int, int);",
                    source()
                )
            };
            report.time("NVRTC", || names().for_each(|name| drop(raw.compile("k.cu", &instance(name)))));
        })
}

fn behind_sweep(report: &mut Report) {
    let engine = Engine::new().unwrap();
    let needed = |indices: std::ops::Range<usize>| {
        let time = |index| {
            std::thread::sleep(Duration::from_millis(50));
            timed(|| engine.compile(variant("tiny", index)).unwrap()).1
        };
        median(indices.map(time).collect())
    };
    report.add("alone", needed(0..15));
    let sweep: Vec<_> =
        (0..50 * engine.workers()).map(|index| engine.submit(variant("gemm", index).background())).collect();
    report.add("rtc", needed(15..30));
    assert!(!sweep[sweep.len() - 1].is_ready(), "the sweep ended too soon");
}

pub(crate) fn rows() -> Vec<Row> {
    let plain = || with_cudarc(&[]);
    let with_pch = || {
        RawNvrtc::new(&[]).nvrtc.set_pch_heap_size(2 << 30).unwrap();
        with_cudarc(&["--pch", "--pch-dir=."])
    };
    let all = || rounds(0..6);
    let first = || rounds(0..1);
    let later = || rounds(1..4);
    vec![
        stream("stream-cold", "12 kernels in 6 variants, from cold", "3x", Vec::new, all).trial(side(
            "cudarc",
            plain,
            Vec::new,
            all,
        )),
        Row::new("stream-record", "The same, with a record and an empty cache", "10x")
            .trial(side("rtc", with_record, Vec::new, all))
            .trial(side("cudarc", plain, Vec::new, all)),
        stream("stream-seen", "Three more variants of each, once all were seen", "5x", first, later)
            .trial(side("cudarc", plain, first, later)),
        stream("stream-pch", "The same", "2x", first, later).trial(side(
            "cudarc with --pch",
            with_pch,
            first,
            later,
        )),
        stream("stream-unshared", "24 kernels of which no two begin alike", "0.98x", Vec::new, unshared)
            .trial(side("cudarc", plain, Vec::new, unshared)),
        stream("stream-dfdx", "dfdx's files, one after another", "", Vec::new, dfdx).trial(side(
            "rtc without pauses",
            || with_rtc(false),
            Vec::new,
            dfdx,
        )),
        cute_by_name(),
        Row::new("behind-sweep", "A needed kernel behind a full background sweep", "0.5x")
            .trial(behind_sweep),
    ]
}
