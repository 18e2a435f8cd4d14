//! Compiles published code unmodified on 13.0 and 13.5, and prints a table. `cargo xtask corpus` downloads it.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use rtc_core::Nvrtc;
use rtc_jit::{Arch, CudaProgram, Engine, Job, NvrtcOptions, Toolkit};
use rtc_tests::{corpus_dir, cuda_files, toolkit};

struct Group {
    name: &'static str,
    files: Vec<PathBuf>,
    include_dirs: Vec<PathBuf>,
    /// The files that must get the message about host code.
    host_code: &'static [&'static str],
}

fn groups() -> Vec<Group> {
    let (corpus, own) = (corpus_dir(), Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus"));
    let group = |name, files, include_dirs: &[&str]| Group {
        name,
        files,
        include_dirs: include_dirs.iter().map(|dir| corpus.join(dir)).collect(),
        host_code: &[],
    };
    let ours = |names: &[&str]| names.iter().map(|name| own.join(name).with_extension("cu")).collect();
    // tract pastes `deconv.cu` after another file, and it compiles alone under no compiler.
    let tract = cuda_files(&corpus.join("tract-cuda/src"), true)
        .into_iter()
        .filter(|file| !file.ends_with("deconv.cu"));
    vec![
        Group {
            host_code: &["mmvq_gguf.cu"],
            ..group("candle-kernels 0.11.1", cuda_files(&corpus.join("candle-kernels/src"), false), &[])
        },
        group("dfdx 0.13.0", cuda_files(&corpus.join("dfdx/src"), true), &["dfdx/src/tensor_ops/utilities"]),
        group("tract-cuda 0.23.10", tract.collect(), &[]),
        group("CUB reduce, scan, radix sort", ours(&["cub_reduce", "cub_scan", "cub_sort"]), &[]),
        group("Thrust functor, algorithms", ours(&["thrust_functor", "thrust_algorithms"]), &[]),
        group("wmma", ours(&["wmma"]), &[]),
        group("CuTe GEMM (nvidia-cutlass 4.2)", ours(&["cute_gemm"]), &["cutlass/include"]),
    ]
}

/// How many files NVRTC takes when given every include path, and how many the engine compiles to cubins.
fn count(group: &Group, toolkit: &Toolkit, surprises: &mut Vec<String>) -> [usize; 2] {
    let options = group.include_dirs.iter().fold(NvrtcOptions::new(Arch::sm(90)), NvrtcOptions::include_dir);
    let programs: Vec<_> = group.files.iter().map(|file| CudaProgram::from_file(file).unwrap()).collect();
    let direct =
        toolkit.include_dirs().iter().fold(options.clone().syntax_only(true), NvrtcOptions::include_dir);
    let alone = programs
        .iter()
        .filter(|program| Nvrtc::load(toolkit).unwrap().compile(program, &direct).is_ok())
        .count();
    let engine = Engine::config().toolkit(toolkit.clone()).cache(false).build().unwrap();
    let results = engine.compile_all(programs.into_iter().map(|program| Job::cuda(program, options.clone())));
    for (file, result) in group.files.iter().zip(&results) {
        let is_host_code = group.host_code.iter().any(|name| file.ends_with(name));
        match result.as_ref().map_err(ToString::to_string) {
            Ok(_) if is_host_code => {
                surprises.push(format!("{} was not refused as host code", file.display()))
            }
            Err(message) if !(is_host_code && message.contains("this is host code")) => {
                surprises.push(message)
            }
            _ => {}
        }
    }
    [alone, results.iter().flatten().count()]
}

fn main() -> ExitCode {
    let mut surprises = Vec::new();
    println!(
        "| Code | Files | 13.0: NVRTC alone | 13.0: rtc | 13.5: NVRTC alone | 13.5: rtc | Refused as host code |\n|---|---|---|---|---|---|---|"
    );
    for group in groups() {
        let counts = ["13.0", "13.5"].map(|version| count(&group, &toolkit(version), &mut surprises));
        let counts: Vec<_> = counts.as_flattened().iter().map(ToString::to_string).collect();
        println!(
            "| {} | {} | {} | {} |",
            group.name,
            group.files.len(),
            counts.join(" | "),
            group.host_code.join(", ")
        );
    }
    surprises.iter().for_each(|surprise| eprintln!("{surprise}"));
    if surprises.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
