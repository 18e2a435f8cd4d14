//! Recording the jobs that an engine is asked for, and compiling them ahead of their use.

use std::{fs, process::Stdio};

use rtc_jit::{
    Arch, CudaProgram, Engine, Job, NvrtcOptions, NvvmOptions, NvvmProgram, Output, PtxOptions, PtxProgram,
    Toolkit, Version,
};
use rtc_tests::{
    Need, Project, SM80, Suite, assert_error, cuda, eventually, in_child, ir, linux_only, ptx, stored_value,
    toolkit,
};

pub(crate) fn register(suite: &mut Suite) {
    suite.on_with(
        Suite::ONE,
        &[Need::Toolkit(Version::new(12, 9))],
        a_record_warms_another_toolkit_and_target,
    );
    suite.on(Suite::ONE, an_outdated_or_damaged_record_gives_no_wrong_code);
    suite.on(Suite::ONE, several_writers_and_a_kill_leave_each_job_once);
    suite.on(Suite::ONE, another_file_is_neither_read_nor_written);
    linux_only!("it holds a job for nvcc", suite.on(Suite::ONE, a_record_of_version_1_opens_whole));
}

fn recording(project: &Project) -> Engine {
    project.config().record(project.path("jobs")).build().unwrap()
}

fn names(project: &Project, record: &str) -> Vec<String> {
    let warming = project.config().workers(1).build().unwrap().warm(project.path(record), None).unwrap();
    let mut names: Vec<_> = warming.map(|(name, result)| result.map(|_| name).unwrap()).collect();
    names.sort();
    names
}

fn a_record_warms_another_toolkit_and_target(newer: &Toolkit) {
    let jobs = |arch: Arch| {
        let program = CudaProgram::new(
            "k.cu",
            "#include \"h.h\"\ntemplate <class T> __global__ void k(T* p) { *p = N; }",
        );
        let program = program.header("h.h", "#include <cuda_fp16.h>").name_expression("k<float>");
        [
            Job::cuda(program.clone(), NvrtcOptions::new(arch).define("N", 1).max_registers(32)),
            Job::cuda(program, NvrtcOptions::new(arch.to_virtual()).define("N", 2)),
            Job::nvvm(NvvmProgram::new("k.ll", ir(newer, "%y = fadd float %x, 1.0")), NvvmOptions::new(arch)),
            Job::ptx(PtxProgram::new("k.ptx", ptx("1.0")), PtxOptions::new(arch)),
        ]
    };
    let project = Project::new(newer);
    for job in jobs(SM80).into_iter().chain(jobs(SM80)) {
        recording(&project).compile(job).unwrap();
    }
    let elsewhere = Project::new(&toolkit("12.9"));
    let engine = elsewhere.engine();
    let warming = engine.warm(project.path("jobs"), Arch::sm(90)).unwrap();
    assert_eq!(warming.len(), 4);
    // The program does not wait for the warming, and still nothing is compiled twice.
    drop(warming);
    for job in jobs(Arch::sm(90)) {
        assert_eq!(engine.compile(job).unwrap().artifacts()[0].arch().unwrap().number(), 90);
    }
    assert_eq!(engine.stats().compiles, 4);
}

fn an_outdated_or_damaged_record_gives_no_wrong_code(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("v.h", "#define V 1");
    project.write("k.cu", "#include \"v.h\"\n__device__ int value = V;");
    for job in [cuda("__device__ int value = 1234;"), project.job("k.cu", &[])] {
        recording(&project).compile(job).unwrap();
    }
    let mut record = fs::read(project.path("jobs")).unwrap();
    let digits = record.windows(4).position(|bytes| bytes == b"1234").unwrap();
    record[digits] = b'9';
    project.write("jobs", record);
    project.write("v.h", "#define V 2");
    let warmed: Vec<_> = project.engine().warm(project.path("jobs"), None).unwrap().collect();
    assert_eq!(
        warmed.iter().map(|(_, result)| stored_value(result.as_ref().unwrap())).collect::<Vec<_>>(),
        [2]
    );
}

fn several_writers_and_a_kill_leave_each_job_once(toolkit: &Toolkit) {
    const JOBS: usize = 40;
    let write = || {
        let engine = Project::new(toolkit).engine();
        for number in 0..JOBS {
            let program = PtxProgram::new(format!("{number:02}.ptx"), ptx("1.0") + &" ".repeat(100_000));
            engine.submit(Job::ptx(program, PtxOptions::new(SM80))).cancel();
        }
    };
    in_child(write, |command| {
        let project = Project::new(toolkit);
        command.env("RTC_RECORD", project.path("jobs")).stdout(Stdio::null());
        let mut writers = [(); 4].map(|()| command.spawn().unwrap());
        eventually("the record grows", || {
            fs::metadata(project.path("jobs")).is_ok_and(|file| file.len() > 0)
        });
        writers[0].kill().unwrap();
        assert_eq!(writers.map(|mut writer| writer.wait().unwrap().success())[1..], [true; 3]);
        assert_eq!(
            names(&project, "jobs"),
            (0..JOBS).map(|number| format!("{number:02}.ptx")).collect::<Vec<_>>()
        );
        assert!(fs::metadata(project.path("jobs")).unwrap().len() < (JOBS as u64 + 2) * 101_000);
    });
}

fn another_file_is_neither_read_nor_written(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    assert_eq!(project.engine().warm(project.path("jobs"), None).unwrap().len(), 0);
    for (content, complaint) in [("my notes", "not a record"), ("RTCRECRD\x02\0\0\0", "later release")] {
        let path = project.write("jobs", content);
        recording(&project).compile(cuda("__global__ void k() {}")).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
        assert_error!(project.engine().warm(&path, None), complaint);
    }
}

fn a_record_of_version_1_opens_whole(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    project.write("jobs", include_bytes!("../../stored/format-1.jobs"));
    assert_eq!(names(&project, "jobs"), ["a.cu", "a.cu", "b.cu", "c.ll", "d.ptx"]);
}
