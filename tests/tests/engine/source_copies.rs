//! Line information names files that exist, for texts that were given in memory too.

use std::fs;

use rtc_jit::{Compiled, CudaProgram, Job, Log, NvccOptions, NvrtcOptions, Toolkit, cache::DiskCache};
use rtc_tests::{Project, SM80, Suite, assert_error, machine_code};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, each_text_in_memory_has_a_file);
    suite.on(Suite::ONE, so_it_has_through_nvcc_and_a_file_keeps_its_own);
}

const HEADER: &str = "__device__ __noinline__ int load(int* p) { return *p; }";

fn program(number: usize) -> CudaProgram {
    let source =
        format!("#include \"in/h.h\"\n__global__ void k(int* p) {{\n int unused; p[{number}] = load(p); }}");
    CudaProgram::new("k.cu", source).header("in/h.h", HEADER)
}

/// The contents of the files that the code names, which the cubin must name too.
fn named_texts(output: &Compiled) -> Vec<Vec<u8>> {
    let ptx = output.ptx().unwrap().as_text().unwrap();
    let cubin = String::from_utf8_lossy(output.cubin().unwrap().as_bytes());
    let paths = ptx.lines().filter_map(|line| line.strip_prefix("\t.file")?.split('"').nth(1));
    let read = |path: &str| {
        assert!(
            cubin.contains(path.rsplit(['/', '\\']).filter(|part| !part.is_empty()).nth(1).unwrap()),
            "{path}"
        );
        fs::read(path).unwrap_or_else(|error| panic!("{path}: {error}"))
    };
    let mut texts: Vec<_> = paths.map(read).collect();
    texts.sort();
    texts
}

fn each_text_in_memory_has_a_file(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = project.engine();
    let plain = NvrtcOptions::new(SM80);
    let compile =
        |number, options: &NvrtcOptions| engine.compile(Job::cuda(program(number), options.clone())).unwrap();
    for options in [plain.clone().line_info(true), plain.clone().debug(true)] {
        let reuses = engine.stats().precompiled_header_uses;
        for number in 1..4 {
            assert_eq!(
                named_texts(&compile(number, &options)),
                [program(number).source(), HEADER.as_bytes()]
            );
        }
        assert!(engine.stats().precompiled_header_uses > reuses);
    }
    let with_lines = plain.clone().line_info(true);
    let with = compile(1, &with_lines);
    let without = compile(1, &plain);
    assert_eq!(
        (with.log(), machine_code(with.cubin().unwrap())),
        (without.log(), machine_code(without.cubin().unwrap()))
    );
    assert_error!(
        engine.compile(Job::cuda(CudaProgram::new("k.cu", "\nwrong"), with_lines.clone())),
        "--> k.cu:2"
    );

    // A result that is still in memory gets its files again.
    DiskCache::at(project.path("cache"), 1 << 30).clear().unwrap();
    assert_eq!(fs::read_dir(project.path("cache/sources")).unwrap().count(), 0);
    assert_eq!(named_texts(&compile(1, &with_lines)).len(), 2);
}

fn so_it_has_through_nvcc_and_a_file_keeps_its_own(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let file =
        CudaProgram::from_file(project.write("k.cu", "__global__ void k(int* p) { *p = 1; }")).unwrap();
    let output =
        project.engine().compile(Job::cuda(file.clone(), NvrtcOptions::new(SM80).line_info(true))).unwrap();
    assert!(named_texts(&output) == [file.source()] && !project.path("cache/sources").exists());
    if cfg!(unix) {
        let output =
            project.engine().compile(Job::nvcc(program(1), NvccOptions::new(SM80).line_info(true))).unwrap();
        assert_eq!(named_texts(&output), [program(1).source(), HEADER.as_bytes()]);
    }
}
