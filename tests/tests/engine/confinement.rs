//! A confined engine shows its jobs nothing outside its folders.

use rtc_jit::{CudaProgram, Engine, Job, Log, NvccOptions, NvrtcOptions, PtxOptions, PtxProgram, Toolkit};
use rtc_tests::{Project, SM80, Suite, assert_error, ptx, stored_value};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, no_way_of_naming_a_file_leads_outside);
    suite.on(Suite::ONE, what_lies_inside_compiles_and_is_cached);
    suite.on(Suite::ONE, options_that_name_files_and_nvcc_are_refused);
}

const SECRET: &str = "hunter2";

fn confined(project: &Project) -> Engine {
    project.write("outside/secret.h", format!("#error {SECRET}"));
    project.write("inside/v.h", "#define V 4");
    project.config().confine([project.path("inside")]).build().unwrap()
}

fn job(project: &Project, source: &str, options: NvrtcOptions) -> Job {
    Job::cuda(CudaProgram::new(project.path("inside/k.cu").to_str().unwrap(), source), options)
}

fn no_way_of_naming_a_file_leads_outside(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = confined(&project);
    let secret = project.path("outside/secret.h").display().to_string().replace('\\', "/");
    let from_root = format!("{}{}", "../".repeat(20), secret.split_once('/').unwrap().1);
    let options = || NvrtcOptions::new(SM80);
    let mut ways = vec![
        (format!("#include \"{secret}\""), options()),
        ("#include \"../outside/secret.h\"".to_owned(), options()),
        (format!("#include <{from_root}>"), options()),
        ("#include <secret.h>".to_owned(), options().include_dir(project.path("outside"))),
        (String::new(), options().pre_include(&secret)),
        ("#include FILE".to_owned(), options().define("FILE", format!("\"{secret}\""))),
        (format!("#if __has_include(\"{secret}\")\n#error {SECRET}\n#endif\nwrong"), options()),
    ];
    if project.try_link("inside/link.h", &secret)
        && project.try_link("inside/folder", project.path("outside"))
    {
        ways.extend(["link.h", "folder/secret.h"].map(|name| (format!("#include \"{name}\""), options())));
    }
    let says_secret =
        |engine: &Engine, job| engine.compile(job).unwrap_err().failure().unwrap().log.contains(SECRET);
    for (source, options) in ways {
        // An engine that is not confined shares the cache, and shows that the way does lead there.
        assert!(says_secret(&project.engine(), job(&project, &source, options.clone())), "{source}");
        assert!(!says_secret(&engine, job(&project, &source, options)), "{source}");
    }
    let renamed = format!("#line 1 \"{secret}\"\n__global__ void k(int* p) {{ int unused; *p = 1; }}");
    let output = engine.compile(job(&project, &renamed, options().debug(true))).unwrap();
    assert!(!format!("{}{}", output.log(), output.ptx().unwrap().as_text().unwrap()).contains(SECRET));
    let embedding = format!("__device__ char c[] = {{\n#embed \"{secret}\"\n}};");
    assert!(engine.compile(job(&project, &embedding, options())).is_err());
}

fn what_lies_inside_compiles_and_is_cached(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = confined(&project);
    let source =
        "#include <cuda/std/limits>\n#include <cmath>\n#include \"../inside/v.h\"\n__device__ int value = V;";
    let compile = || engine.compile(job(&project, source, NvrtcOptions::new(SM80))).unwrap();
    assert_eq!(
        [compile(), compile()].map(|output| (stored_value(&output), output.is_cached())),
        [(4, false), (4, true)]
    );
    assert_error!(engine.confined_to([project.path("outside")]), "already confined");
    let nothing = engine.confined_to([] as [&str; 0]).unwrap();
    assert_error!(nothing.compile(job(&project, source, NvrtcOptions::new(SM80))), "this engine is confined");
}

fn options_that_name_files_and_nvcc_are_refused(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let engine = confined(&project);
    let written = project.path("outside/times");
    let controls = format!("--apply-controls={}", project.path("outside/secret.h").display());
    for job in [
        job(&project, "", NvrtcOptions::new(SM80).raw([format!("--time={}", written.display())])),
        job(&project, "", NvrtcOptions::new(SM80).ptxas_option(&controls)),
        Job::ptx(PtxProgram::new("k.ptx", ptx("1.0")), PtxOptions::new(SM80).raw([&controls])),
        Job::nvcc(CudaProgram::new("k.cu", ""), NvccOptions::new(SM80)),
    ] {
        assert_error!(engine.compile(job), "this engine is confined");
    }
    assert!(!written.exists());
}
