//! Building files ahead of time, against nvcc.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use rtc_build::Build;
use rtc_tests::{corpus_dir, on_threads};

use crate::{Report, Row, SM90, batches::variant_source, toolkit};

/// The largest first, as a tuned build would order them.
const FILES: [&str; 11] = [
    "quantized",
    "unary",
    "reduce",
    "indexing",
    "conv",
    "binary",
    "cast",
    "sort",
    "ternary",
    "affine",
    "fill",
];

const OPTIONS: [&str; 3] = ["-std=c++17", "--expt-relaxed-constexpr", "-w"];

fn nvcc(report: &mut Report, files: &[PathBuf], output: &[&str]) {
    let program = toolkit().root().join("bin/nvcc");
    if !program.exists() {
        return report.note = Some("the toolkit has no nvcc".to_owned());
    }
    let compile = |index: usize| {
        let mut command = Command::new(&program);
        command.args(OPTIONS).args(output).args([
            "-gencode=arch=compute_90,code=sm_90",
            "-o",
            &format!("nvcc-{index}"),
        ]);
        assert!(command.arg(&files[index]).status().unwrap().success());
    };
    report.time("nvcc", || on_threads(files.len(), compile));
}

fn checkout() -> Vec<PathBuf> {
    for entry in fs::read_dir(corpus_dir().join("candle-kernels/src"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        if !Path::new(&entry.file_name()).exists() {
            fs::copy(entry.path(), entry.file_name()).unwrap();
        }
    }
    FILES.map(|name| PathBuf::from(format!("{name}.cu"))).into()
}

fn build(files: &[PathBuf], splits: bool, has_ptx: bool) {
    let out = tempfile::tempdir_in(".").unwrap();
    Build::new()
        .files(files)
        .archs([SM90])
        .ptx_fallback(has_ptx)
        .nvcc_options(OPTIONS)
        .split_large_modules(splits)
        .compile_into(out.path(), "kernels")
        .unwrap();
}

/// Changes a line of one mid-sized file.
fn edit() -> PathBuf {
    let text = fs::read_to_string("affine.cu").unwrap();
    fs::write("affine.cu", text.replace("affine_f32, x * mul + add", "affine_f32, x * mul - add")).unwrap();
    "affine.cu".into()
}

fn candle(report: &mut Report, name: &str) {
    let files = checkout();
    if matches!(name, "clean" | "edit") {
        build(&files, true, false);
    }
    if name == "edit" {
        edit();
    }
    report.time("rtc", || build(&files, name != "whole", name == "ptx"));
}

fn command_line(report: &mut Report, files: &[PathBuf]) {
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("rtc"));
    assert!(
        report
            .time("rtc", || command.args(["compile", "--arch", "sm_90"]).args(files).status().unwrap())
            .success()
    );
}

pub(crate) fn rows() -> Vec<Row> {
    let row = |name: &'static str, what: &str, target| {
        Row::new(format!("build-{name}"), format!("candle's 11 files: {what}"), target)
            .trial(move |report| candle(report, name))
    };
    let all_with_nvcc = |report: &mut Report| nvcc(report, &checkout(), &["-fatbin"]);
    let variants = |name: &'static str, count: usize| {
        let write = move |index| {
            let path = PathBuf::from(format!("k{index}.cu"));
            fs::write(&path, variant_source(name, index)).map(|()| path).unwrap()
        };
        let files = move || (0..count).map(write).collect::<Vec<_>>();
        Row::new(format!("cli-{name}"), format!("`rtc compile`: {count} of {name}.cu"), "2x")
            .trial(move |report| command_line(report, &files()))
            .trial(move |report| nvcc(report, &files(), &["-cubin"]))
    };
    vec![
        row("split", "cold, large modules split", "2x").trial(all_with_nvcc),
        row("ptx", "cold, large modules split, with PTX", "2x").trial(|report| {
            nvcc(report, &checkout(), &["-fatbin", "-gencode=arch=compute_90,code=compute_90"])
        }),
        row("whole", "cold", "1x").with_every_run().trial(all_with_nvcc),
        row("edit", "one line of affine.cu edited", "1x")
            .trial(|report| nvcc(report, &[checkout(), vec![edit()]].concat()[FILES.len()..], &["-fatbin"])),
        row("clean", "after `cargo clean`", "30x").trial(all_with_nvcc),
        variants("tiny", 1),
        variants("half", 64),
    ]
}
