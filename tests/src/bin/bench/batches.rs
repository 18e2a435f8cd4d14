//! Many variants of one kernel, cold.

use rtc_core::{Linker, Nvvm};
use rtc_jit::{
    Artifact, CudaProgram, Engine, Inputs, Job, LinkOptions, NvrtcOptions, NvvmOptions, NvvmProgram,
    PtxOptions, PtxProgram,
};
use rtc_tests::{ir, ptx, workload};

use rtc_tests::on_threads;

use crate::{
    Report, Row, SM90,
    peers::{self, RawNvrtc},
    toolkit,
};

/// A variant as an autotuner writes it.
pub(crate) fn variant(name: &str, index: usize) -> Job {
    Job::cuda(CudaProgram::new("k.cu", workload(name)), NvrtcOptions::new(SM90).define("SALT", index + 2))
}

/// The same in the source itself, because a changed `-D` would cost the peers their precompiled header.
pub(crate) fn variant_source(name: &str, index: usize) -> String {
    workload(name).replace("SALT", &(index + 2).to_string())
}

fn ours(report: &mut Report, side: &str, jobs: Vec<Job>) {
    let outputs = report.time(side, || Engine::new().unwrap().compile_all(jobs));
    report.check_code(outputs.iter().map(|output| output.as_ref().unwrap().cubin().unwrap()));
}

fn sweep(row: String, name: &'static str, count: usize, target: &'static str) -> Row {
    Row::new(row, format!("{count} variants of {name}.cu"), target)
        .trial(move |report| ours(report, "rtc", (0..count).map(|index| variant(name, index)).collect()))
}

fn tuned(name: &'static str, count: usize, with_pch: bool) -> impl Fn(&mut Report) {
    move |report| {
        let cubins = report.time(if with_pch { "threads and PCH" } else { "threads" }, || {
            let raw = RawNvrtc::new(if with_pch { &["--pch", "--pch-dir=."] } else { &[] });
            if with_pch {
                raw.nvrtc.set_pch_heap_size(2 << 30).unwrap();
            }
            on_threads(count, |index| raw.compile("k.cu", &variant_source(name, index)))
        });
        report.check_code(cubins);
    }
}

/// `length` dependent operations, as NVVM IR and as PTX.
fn chain(index: usize, length: usize) -> (String, String) {
    let steps: String = (0..length)
        .map(|step| format!("%v{} = call float @__nv_tanhf(float %v{step})\n", step + 1))
        .collect();
    let body = format!("%v0 = fadd float %x, {index}.0\n{steps}%y = fadd float %v{length}, 1.0");
    (ir(&toolkit(), &body), ptx(&format!("{index}.5{}", ";\ndiv.rn.f32 %v, 3.0, %v".repeat(length))))
}

fn link_one(ptx: Artifact) -> Artifact {
    Linker::load(&toolkit())
        .unwrap()
        .link(&Inputs::new().artifact(ptx), &LinkOptions::new(SM90))
        .unwrap()
        .cubin()
        .unwrap()
        .clone()
}

/// The libraries without a front end scale on threads, so the engine can only match them.
fn other_inputs(size: &str, count: usize, length: usize) -> [Row; 3] {
    let inputs = move || (0..count).map(|index| chain(index, length)).collect::<Vec<_>>();
    let artifact = |text: &str| Artifact::from_bytes("k.ptx", text).unwrap();
    let row =
        |kind: &str, what: &str| Row::new(format!("{kind}-{size}"), format!("{count} {size} {what}"), "1x");
    let from_ptx = move |report: &mut Report| {
        let inputs = inputs();
        report.time("threads", || on_threads(count, |index| link_one(artifact(&inputs[index].1))));
    };
    let engine = |report: &mut Report, jobs: Vec<Job>| {
        report
            .time("rtc", || Engine::new().unwrap().compile_all(jobs))
            .into_iter()
            .for_each(|output| drop(output.unwrap()))
    };
    [
        row("nvvm", "NVVM IR modules to cubins")
            .trial(move |report| {
                engine(
                    report,
                    inputs()
                        .iter()
                        .map(|(ir, _)| Job::nvvm(NvvmProgram::new("k.ll", ir), NvvmOptions::new(SM90)))
                        .collect(),
                )
            })
            .trial(move |report| {
                let inputs = inputs();
                let nvvm = Nvvm::load(&toolkit()).unwrap();
                let compile = |index: usize| {
                    nvvm.compile(
                        &NvvmProgram::new("k.ll", &inputs[index].0),
                        &NvvmOptions::new(SM90.to_virtual()),
                    )
                    .unwrap()
                };
                report.time("threads", || {
                    on_threads(count, |index| link_one(compile(index).ptx().unwrap().clone()))
                });
            }),
        row("ptx", "PTX modules")
            .trial(move |report| {
                engine(
                    report,
                    inputs()
                        .iter()
                        .map(|(_, ptx)| Job::ptx(PtxProgram::new("k.ptx", ptx), PtxOptions::new(SM90)))
                        .collect(),
                )
            })
            .trial(from_ptx),
        row("link", "links")
            .trial(move |report| {
                engine(
                    report,
                    inputs()
                        .iter()
                        .map(|(_, ptx)| {
                            Job::link(Inputs::new().artifact(artifact(ptx)), LinkOptions::new(SM90))
                        })
                        .collect(),
                )
            })
            .trial(from_ptx),
    ]
}

pub(crate) fn rows() -> Vec<Row> {
    let against_cudarc = |report: &mut Report| {
        let compile = peers::cudarc("sm_90", &[]);
        report.time("cudarc on threads", || on_threads(32, |index| compile(&variant_source("cub", index))));
    };
    let tenfold = |report: &mut Report| {
        let (_, seconds) = crate::timed(|| {
            Engine::new().unwrap().compile_all((200..328).map(|index| variant("tiny", index)))
        });
        report.add("10 x 128 variants", 10.0 * seconds);
    };
    let many = |report: &mut Report| {
        drop(report.time("rtc", || {
            Engine::new().unwrap().compile_all((1000..2280).map(|index| variant("tiny", index)))
        }))
    };
    let mut rows = vec![
        sweep("cudarc-cub".into(), "cub", 32, "12x").trial(against_cudarc),
        // Without a precompiled header, threads take five times as long here, as the row above shows.
        sweep("sweep-cub".into(), "cub", 128, "8x").trial(tuned("cub", 128, true)),
    ];
    for (name, count, target) in [("half", 128, "7x"), ("tiny", 128, "7x"), ("gemm", 48, "1.1x")] {
        rows.push(
            sweep(format!("sweep-{name}"), name, count, target)
                .trial(tuned(name, count, true))
                .trial(tuned(name, count, false)),
        );
    }
    rows.push(Row::new("tenfold", "1,280 variants of tiny.cu", "1x").trial(many).trial(tenfold));
    rows.extend(other_inputs("small", 256, 1).into_iter().chain(other_inputs("large", 32, 300)));
    rows
}
