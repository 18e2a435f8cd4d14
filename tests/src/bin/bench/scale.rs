//! Our own time on inputs of ten times the usual size, against ten times our time on the usual size.
//! The compiler is kept out of it: the result is cached, and is then inspected, or its log is rendered.

use std::{fs, process::Command};

use rtc_core::diagnostics::Renderer;
use rtc_jit::{CudaProgram, Engine, Job, Log, NvrtcOptions, Output};

use crate::{Report, Row, SM90, median, timed};

fn source(kind: &str, count: usize) -> String {
    let line = |index: usize| match kind {
        "source" => format!("// {index:096}\n"),
        "kernels" => format!("__global__ void k{index}(float* p, int n) {{ *p = n; }}\n"),
        "log" => format!("#warning number {index}\n"),
        _ => {
            fs::write(format!("h{index}.h"), format!("#pragma once\nconstexpr int c{index} = {index};"))
                .unwrap();
            format!("#include \"h{index}.h\"\n")
        }
    };
    (0..count).map(line).collect()
}

/// The seconds through the library and through the command line.
fn own_time(kind: &str, count: usize) -> [f64; 2] {
    let file = format!("{kind}{count}.cu");
    fs::write(&file, source(kind, count)).unwrap();
    let library = || {
        let job = Job::cuda(CudaProgram::from_file(&file).unwrap(), NvrtcOptions::new(SM90.to_virtual()));
        let output = Engine::new().unwrap().compile(job).unwrap();
        (output.inspect().unwrap(), Renderer::plain().render(&output.diagnostics()))
    };
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("rtc"));
    command.args(["compile", "--arch", "sm_90", "--emit", "ptx", "--json", &file]);
    library();
    std::thread::sleep(std::time::Duration::from_millis(100));
    [
        median((0..3).map(|_| timed(library).1).collect()),
        median((0..3).map(|_| timed(|| assert!(command.output().unwrap().status.success())).1).collect()),
    ]
}

pub(crate) fn rows() -> Vec<Row> {
    let sizes = [
        ("source", 100_000, "a 10 MB source"),
        ("kernels", 5000, "5,000 kernels"),
        ("headers", 2000, "2,000 headers"),
        ("log", 25_000, "100,000 log lines"),
    ];
    let row = |(kind, count, what): (&'static str, usize, &str)| {
        Row::new(format!("scale-{kind}"), format!("A hit with {what}"), "1x").trial(
            move |report: &mut Report| {
                let (large, small) = (own_time(kind, count), own_time(kind, count / 10));
                report.add("rtc", large[0]);
                report.add("10 x a tenth", 10.0 * small[0]);
                report.note = Some(format!(
                    "command line: {:.0} ms, and {:.0} ms for a tenth",
                    1e3 * large[1],
                    1e3 * small[1]
                ));
            },
        )
    };
    sizes.map(row).into()
}
