//! Compiling and loading without blocking, and what a sanitizer makes of a source in memory.

use std::process::Command;

use rtc_driver::{Grid, InOut, Jit, Module};
use rtc_jit::{Config, CudaProgram, Job};
use rtc_tests::{Need, Suite, assert_error, eventually, in_child};
use serial_test::file_serial;

use crate::set_up;

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], programs_are_loaded_in_the_background);
    suite.test(&[Need::Gpu, Need::Program("compute-sanitizer")], a_sanitizer_names_a_file_that_exists);
}

fn stored_by(module: &Module) -> u32 {
    let stream = module.context().default_stream();
    let mut value = stream.alloc_zeros(1).unwrap();
    // SAFETY: the kernels of this file write one element.
    unsafe { module.kernel::<(InOut<u32>,)>("k").unwrap().launch(&stream, Grid::new(1, 1), (&mut value,)) }
        .unwrap();
    stream.clone_dtoh(&value).unwrap()[0]
}

#[file_serial]
fn programs_are_loaded_in_the_background() {
    let (jit, _stream) = set_up();
    let source = "__global__ void k(unsigned* p) { *p = N; }";
    let polled = jit.submit_program(source, jit.options().define("N", 1));
    let job = Job::cuda(CudaProgram::new("k.cu", source), jit.options().define("N", 2));
    let waited = jit.submit(job.background());
    assert_error!(jit.submit_program(source, jit.options()).wait(), "\"N\" is undefined");
    eventually("it is loaded", || polled.is_ready());
    assert_eq!([stored_by(&polled.wait().unwrap()), stored_by(&waited.wait().unwrap())], [1, 2]);
}

fn a_sanitizer_names_a_file_that_exists() {
    const FAULTY_LINE: &str = "    p[1 << 28] = 1;";
    let overrun = || {
        let jit =
            Jit::with(&rtc_driver::context(0).unwrap(), Config::default(), rtc_driver::Features::Portable)
                .unwrap();
        let source = format!("#include <cstdint>\n__global__ void k(uint32_t* p) {{\n{FAULTY_LINE}\n}}");
        stored_by(&jit.program_with(source, jit.options().line_info(true)).unwrap());
    };
    in_child(overrun, |child| {
        let cache = tempfile::tempdir().unwrap();
        let mut sanitizer = Command::new("compute-sanitizer");
        sanitizer.args(["--strip-paths", "no"]).arg(child.get_program()).args(child.get_args());
        sanitizer.envs(child.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let report =
            String::from_utf8(sanitizer.env("RTC_CACHE_DIR", cache.path()).output().unwrap().stdout).unwrap();
        let place =
            report.lines().find_map(|line| line.split_once(" in /")?.1.split_once(".cu:")).expect(&report);
        let text = std::fs::read_to_string(format!("/{}.cu", place.0)).unwrap();
        assert_eq!(text.lines().nth(place.1.trim().parse::<usize>().unwrap() - 1), Some(FAULTY_LINE));
    });
}
