//! A compile that the compiler rejected is remembered by the same rules as a result.

use std::time::Duration;

use rtc_jit::{
    CudaProgram, Job, NvccOptions, NvvmOptions, NvvmProgram, PtxOptions, PtxProgram, Toolkit,
    cache::DiskCache,
};
use rtc_tests::{Project, SM80, Suite, assert_error, cuda, endless, ir, ptx, stored_value};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, a_rejection_is_given_again_word_for_word);
    suite.test(&[], stored_rejections_open_whole);
    suite.on(Suite::ONE, a_change_to_a_header_ends_it);
    suite.on(Suite::ONE, what_is_not_the_programs_fault_is_tried_again);
}

/// The error from a new engine, and whether a compiler ran for it.
fn attempt(project: &Project, job: &Job) -> (String, bool) {
    let engine = project.engine();
    (engine.compile(job.clone()).unwrap_err().to_string(), engine.stats().compiles > 0)
}

fn a_rejection_is_given_again_word_for_word(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    for job in [
        cuda("#include <cstdint>\n__global__ void k() { static_assert(false, \"no\"); }"),
        cuda("__global__ void k(char* p) { __shared__ char all[1 << 20]; *p = all[*p]; all[p[1]] = 1; }"),
        Job::nvvm(NvvmProgram::new("k.ll", ir(toolkit, "%y = oops")), NvvmOptions::new(SM80)),
        Job::ptx(PtxProgram::new("k.ptx", ptx("oops")), PtxOptions::new(SM80)),
    ] {
        let (error, was_compiled) = attempt(&project, &job);
        assert_eq!((was_compiled, attempt(&project, &job)), (true, (error, false)));
    }
    let cache = DiskCache::at(project.path("cache"), 1 << 30);
    let mut bundle = Vec::new();
    assert_eq!(cache.export(&mut bundle).unwrap().entries, 4);
    assert_eq!(DiskCache::at(project.path("other"), 1 << 30).import(&bundle[..]).unwrap().entries, 4);
}

/// The bundle holds NVRTC's rejection of a source and the assembler's of PTX.
fn stored_rejections_open_whole() {
    let stored = include_bytes!("../../stored/format-2.rtc");
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path(), 1 << 30);
    assert_eq!(cache.import(&stored[..]).unwrap().entries, 2);
    let mut exported = Vec::new();
    cache.export(&mut exported).unwrap();
    assert!(exported == stored, "a field was lost or changed");
}

fn a_change_to_a_header_ends_it(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let program =
        CudaProgram::from_file(project.write("k.cu", "#include \"v.h\"\n__device__ int value = V;")).unwrap();
    let mut jobs = vec![project.job("k.cu", &[])];
    jobs.extend(cfg!(unix).then(|| Job::nvcc(program, NvccOptions::new(SM80))));
    for job in &jobs {
        assert_error!(project.engine().compile(job.clone()), "v.h");
    }
    project.write("v.h", "#define V undeclared");
    for job in &jobs {
        assert_eq!([attempt(&project, job).1, attempt(&project, job).1], [true, false]);
    }
    project.write("v.h", "#define V 3");
    for job in jobs {
        assert_eq!(stored_value(&project.engine().compile(job).unwrap()), 3);
    }
}

fn what_is_not_the_programs_fault_is_tried_again(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    for job in [endless().timeout(Duration::from_millis(200)), cuda("#include <cuda_absent.h>")] {
        assert_eq!([attempt(&project, &job).1, attempt(&project, &job).1], [true, true]);
    }
}
