//! Inputs of ten times the usual size, through the library and through the command line.
//!
//! The `scale` rows keep the compilers out, by the cache, and compare our own time and memory with ten times
//! those for a tenth of the input. The `large` rows compile, and compare with NVRTC's own time.

use std::{fs, process::Command, thread, time::Duration};

use rtc_build::Build;
use rtc_core::diagnostics::Renderer;
use rtc_jit::{
    Artifact, Config, CudaProgram, Engine, FatbinOptions, Inputs, Job, LinkOptions, Log, NvccOptions,
    NvrtcOptions, NvvmOptions, NvvmProgram, Output, PtxOptions, PtxProgram, cache::DiskCache,
};
use rtc_tests::{by_nvcc, ir, peak_memory_of, ptx};

use crate::{Report, Row, SM90, median, peers::RawNvrtc, timed, toolkit};

/// The kind of CUDA source, its number of items, and how it is called.
const SOURCES: [(&str, usize, &str); 4] = [
    ("source", 100_000, "a 10 MB source"),
    ("kernels", 5000, "5,000 kernels"),
    ("headers", 2000, "2,000 headers"),
    ("log", 25_000, "100,000 log lines"),
];

/// One feature on one input: through the library, and as the arguments of `rtc` where it has the feature.
struct Use {
    library: Box<dyn Fn()>,
    arguments: Option<String>,
}

impl Use {
    fn new(library: impl Fn() + 'static, arguments: impl Into<Option<String>>) -> Self {
        Self { library: Box::new(library), arguments: arguments.into() }
    }
}

fn write(name: String, content: impl AsRef<[u8]>) -> String {
    fs::write(&name, content).map(|()| name).unwrap()
}

fn cuda_file(kind: &str, count: usize) -> String {
    let line = |index: usize| match kind {
        "source" => format!("// {index:096}\n"),
        "kernels" => format!("__global__ void k{index}(float* p, int n) {{ *p = n; }}\n"),
        "log" => format!("#warning number {index}\n"),
        _ => {
            let header =
                write(format!("h{index}.h"), format!("#pragma once\nconstexpr int c{index} = {index};"));
            format!("#include \"{header}\"\n")
        }
    };
    write(format!("{kind}{count}.cu"), (0..count).map(line).collect::<String>())
}

fn ptx_file(kernels: usize) -> String {
    let one = ptx("1.0");
    let (head, kernel) = one.split_at(one.find(".visible").unwrap());
    let all: String =
        (0..kernels).map(|index| kernel.replace(".entry k", &format!(".entry k{index}"))).collect();
    write(format!("kernels{kernels}.ptx"), format!("{head}{all}"))
}

/// What `rtc compile --json` does.
fn compile_and_read(job: Job) {
    let output = Engine::new().unwrap().compile(job).unwrap();
    std::hint::black_box((output.inspect().unwrap(), Renderer::plain().render(&output.diagnostics())));
}

/// Compiles the job that `make` reads from `file`. `options` are those that ask `rtc compile` for the same.
fn compile_file(file: String, options: &str, make: impl Fn(&str) -> Job + 'static) -> Use {
    let arguments = format!("compile --arch sm_90 --json {file} {options}");
    Use::new(move || compile_and_read(make(&file)), arguments)
}

fn cuda_job(file: &str) -> Job {
    Job::cuda(CudaProgram::from_file(file).unwrap(), NvrtcOptions::new(SM90))
}

fn nvcc_job(file: &str) -> Job {
    Job::nvcc(CudaProgram::from_file(file).unwrap(), NvccOptions::new(SM90))
}

fn compile_ir(lines: usize) -> Use {
    let body = format!("%y = fadd float %x, 1.0\n{}", format!(";{:98}\n", "").repeat(lines));
    let file = write(format!("k{lines}.ll"), ir(&toolkit(), &body));
    compile_file(file, "", |file| Job::nvvm(NvvmProgram::from_file(file).unwrap(), NvvmOptions::new(SM90)))
}

fn assemble(kernels: usize) -> Use {
    compile_file(ptx_file(kernels), "", |file| {
        Job::ptx(PtxProgram::from_file(file).unwrap(), PtxOptions::new(SM90))
    })
}

fn confined(headers: usize) -> Use {
    let file = cuda_file("headers", headers);
    let arguments = format!("compile --arch sm_90 --confine {file}");
    let library =
        move || drop(Engine::config().confine(["."]).build().unwrap().compile(cuda_job(&file)).unwrap());
    Use::new(library, arguments)
}

fn rejected(warnings: usize) -> Use {
    let source = fs::read_to_string(cuda_file("log", warnings)).unwrap() + "int wrong = undeclared;";
    let file = write(format!("rejected{warnings}.cu"), source);
    let arguments = format!("compile --arch sm_90 {file}");
    Use::new(
        move || drop(Engine::new().unwrap().compile(cuda_job(&file)).unwrap_err().to_string()),
        arguments,
    )
}

/// The source is in memory, so the engine keeps a copy for profilers.
fn with_line_info(lines: usize) -> Use {
    let program = CudaProgram::new("in_memory.cu", fs::read(cuda_file("source", lines)).unwrap());
    Use::new(
        move || compile_and_read(Job::cuda(program.clone(), NvrtcOptions::new(SM90).line_info(true))),
        None,
    )
}

fn small_job(number: usize) -> Job {
    Job::ptx(PtxProgram::new("k.ptx", ptx(&format!("{number}.0"))), PtxOptions::new(SM90))
}

fn warm(jobs: usize) -> Use {
    let record = format!("{jobs}.jobs");
    Engine::config().record(&record).build().unwrap().compile_all((0..jobs).map(small_job));
    let arguments = format!("cache warm {record} --arch sm_90");
    Use::new(move || assert_eq!(Engine::new().unwrap().warm(&record, SM90).unwrap().count(), jobs), arguments)
}

fn in_background(jobs: usize) -> Use {
    let library = move || {
        let engine = Engine::new().unwrap();
        let submitted: Vec<_> =
            (0..jobs).map(|number| engine.submit(small_job(number).background())).collect();
        for pending in submitted {
            pending.wait().unwrap();
        }
    };
    Use::new(library, None)
}

fn link(kernels: usize) -> Use {
    let file = ptx_file(kernels);
    let arguments = format!("link --arch sm_90 --json -o linked.cubin {file}");
    let inputs = move || Inputs::new().artifact(Artifact::from_file(&file).unwrap());
    Use::new(move || compile_and_read(Job::link(inputs(), LinkOptions::new(SM90))), arguments)
}

fn find_each_kernel(kernels: usize) -> Use {
    let program = CudaProgram::from_file(cuda_file("kernels", kernels)).unwrap();
    let output = Engine::new().unwrap().compile(Job::cuda(program, NvrtcOptions::new(SM90))).unwrap();
    let file = write(format!("kernels{kernels}.cubin"), output.cubin().unwrap());
    let arguments = format!("inspect {file}");
    let library = move || {
        let module = Artifact::from_file(&file).unwrap().inspect().unwrap();
        (0..kernels).for_each(|index| _ = module.kernel(&format!("k{index}")).unwrap());
    };
    Use::new(library, arguments)
}

fn one_on_demand(kernels: usize) -> Use {
    let file = cuda_file("kernels", kernels);
    let arguments = format!("compile --arch sm_90 --kernel k7 {file}");
    let program = move || CudaProgram::from_file(&file).unwrap();
    Use::new(
        move || {
            drop(Engine::new().unwrap().compile_kernels(program(), NvrtcOptions::new(SM90), &["k7"]).unwrap())
        },
        arguments,
    )
}

fn build(kernels: usize) -> Use {
    let build = Build::new().file(cuda_file("kernels", kernels)).archs([SM90]).ptx_fallback(false);
    Use::new(move || drop(build.clone().compile_into(".".as_ref(), "kernels").unwrap()), None)
}

fn export(entries: usize) -> Use {
    let cache = DiskCache::from_env().unwrap();
    cache.clear().unwrap();
    let input =
        |index| Inputs::new().artifact(Artifact::from_bytes("k.ptx", ptx(&format!("{index}.0"))).unwrap());
    Engine::new()
        .unwrap()
        .compile_all((0..entries).map(|index| Job::fatbin(input(index), FatbinOptions::new())));
    let library = move || assert_eq!(cache.export(std::io::sink()).unwrap().entries, entries as u64);
    Use::new(library, "cache export all.rtc".to_owned())
}

fn run_rtc(arguments: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("rtc"));
    let status = command.args(arguments.split_whitespace()).output().unwrap().status;
    assert_eq!(status.code(), Some(arguments.contains("rejected").into()));
}

/// The library's seconds and bytes, and the command line's time as text.
fn own_cost(Use { library, arguments }: Use) -> (f64, u64, String) {
    library();
    // The first hit after files were written reads them again.
    thread::sleep(Duration::from_millis(100));
    library();
    let seconds = |work: &dyn Fn()| median((0..3).map(|_| timed(work).1).collect());
    let command_line = arguments.map(|arguments| format!("{:.1} ms", 1e3 * seconds(&|| run_rtc(&arguments))));
    (seconds(&library), peak_memory_of(&library), command_line.unwrap_or("none".to_owned()))
}

fn scale(name: &str, what: &str, count: usize, prepare: impl Fn(usize) -> Use + 'static) -> Row {
    Row::new(format!("scale-{name}"), what, "1x").trial(move |report| {
        let large = own_cost(prepare(count));
        let small = own_cost(prepare(count / 10));
        report.add("rtc", large.0);
        report.add("10 x a tenth", 10.0 * small.0);
        let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        report.note = Some(format!(
            "own memory {:.1} MiB, {:.1} for a tenth; command line {}, {} for a tenth",
            mib(large.1),
            mib(small.1),
            large.2,
            small.2
        ));
    })
}

fn large((kind, count, what): (&'static str, usize, &str)) -> Row {
    let ours = move |report: &mut Report| {
        let file = cuda_file(kind, count);
        report.time("rtc", || Engine::new().unwrap().compile(cuda_job(&file)).unwrap());
        let seconds = timed(|| run_rtc(&format!("compile --arch sm_90 --no-cache {file}"))).1;
        report.note = Some(format!("command line {:.0} ms", 1e3 * seconds));
    };
    let raw = move |report: &mut Report| {
        let file = cuda_file(kind, count);
        report.time("raw C calls", || RawNvrtc::new(&[]).compile(&file, &fs::read_to_string(&file).unwrap()));
    };
    Row::new(format!("large-{kind}"), format!("Cold, {what}"), "0.9x").trial(ours).trial(raw)
}

fn large_through_nvcc(headers: usize) -> Row {
    let ours = move |report: &mut Report| {
        let file = cuda_file("headers", headers);
        report.time("rtc", || Engine::new().unwrap().compile(nvcc_job(&file)).unwrap());
    };
    let by_hand = move |report: &mut Report| {
        let file = cuda_file("headers", headers);
        report.time("nvcc", || by_nvcc(&toolkit(), file.as_ref(), &["-arch=sm_90"]).unwrap());
    };
    Row::new(format!("large-nvcc-{headers}"), format!("Cold through nvcc, {headers} headers"), "0.9x")
        .trial(ours)
        .trial(by_hand)
}

fn large_confined() -> Row {
    let side = |name: &'static str, config: Config| {
        move |report: &mut Report| {
            let job = cuda_job(&cuda_file("headers", 2000));
            report.time(name, || config.clone().cache(false).build().unwrap().compile(job).unwrap());
        }
    };
    Row::new("large-confined", "Cold and confined, 2,000 headers", "0.9x")
        .trial(side("rtc", Engine::config().confine(["."])))
        .trial(side("not confined", Engine::config()))
}

pub(crate) fn rows() -> Vec<Row> {
    let hits = SOURCES.map(|(kind, count, what)| {
        scale(kind, &format!("A hit with {what}"), count, move |count| {
            compile_file(cuda_file(kind, count), "", cuda_job)
        })
    });
    let others = [
        scale("ir", "A hit with 10 MB of NVVM IR", 100_000, compile_ir),
        scale("ptx", "A hit with 5,000 kernels of PTX", 5000, assemble),
        scale("link", "A cached link of 5,000 kernels", 5000, link),
        scale("names", "Finding each of 5,000 kernels by its C++ name", 5000, find_each_kernel),
        scale("demand", "One of 5,000 kernels on demand, cached", 5000, one_on_demand),
        scale("build", "A cached build of 5,000 kernels", 5000, build),
        scale("nvcc", "A hit through nvcc with 2,000 headers", 2000, |count| {
            compile_file(cuda_file("headers", count), "--nvcc", nvcc_job)
        }),
        scale("confined", "A confined hit with 2,000 headers", 2000, confined),
        scale("rejected", "A remembered rejection with 100,000 log lines", 25_000, rejected),
        scale("lines", "A hit with line information for 10 MB in memory", 100_000, with_line_info),
        scale("warm", "A record of 1,000 jobs, all cached", 1000, warm),
        scale("background", "1,000 background jobs, all cached", 1000, in_background),
        scale("export", "Exporting 10,000 entries", 10_000, export),
    ];
    hits.into_iter()
        .chain(others)
        .chain(SOURCES.map(large))
        .chain([200, 2000].map(large_through_nvcc))
        .chain([large_confined()])
        .collect()
}
