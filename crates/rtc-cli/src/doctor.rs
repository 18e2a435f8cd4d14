//! `rtc doctor`.

use rtc_driver::{Features, Module, System, Target};
use rtc_jit::{
    Arch, CudaProgram, Engine, Job, NvccOptions, NvrtcOptions, Toolkit,
    cache::DiskCache,
    core::toolkit::{Component, Search, header_version},
};
use serde_json::{Value, json};

use crate::{output, status::Status};

const TRIAL: &str = "#include <cuda_fp16.h>\n#include <cstdint>\nextern \"C\" __global__ void trial(__half* x, int32_t n) { *x = __int2half_rn(n); }";

/// The report as it grows. Only a problem stops compiling; a warning concerns something else.
#[derive(Default)]
struct Findings {
    text: String,
    problems: Vec<String>,
    warnings: Vec<String>,
}

impl Findings {
    fn say(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn warn(&mut self, warning: impl ToString) {
        self.say(format!("  warning: {}", warning.to_string().replace('\n', "\n  ")));
        self.warnings.push(warning.to_string());
    }

    fn fail(&mut self, problem: impl ToString) {
        self.say(format!("  problem: {}", problem.to_string().replace('\n', "\n  ")));
        self.problems.push(problem.to_string());
    }
}

pub(crate) fn run(as_json: bool) -> Status {
    let mut findings = Findings::default();
    let (toolkit, toolkits) = check_toolkits(&mut findings);
    let (has_gpu, driver) = check_driver(&mut findings);
    let cache = check_cache(&mut findings);
    let compiled = toolkit.is_some_and(|toolkit| check_compile(&mut findings, toolkit, has_gpu));

    let Findings { text, problems, warnings } = findings;
    let status = if problems.is_empty() { Status::Done } else { Status::Environment };
    let written = if as_json {
        output::tell(&text);
        let ok = problems.is_empty();
        output::json_line(
            &json!({ "ok": ok, "toolkits": toolkits, "driver": driver, "cache": cache, "compiled": compiled, "problems": problems, "warnings": warnings }),
        )
    } else {
        output::to_stdout(text.as_bytes())
    };
    written.map_or_else(|problem| output::fail(&problem), |()| status)
}

fn check_toolkits(findings: &mut Findings) -> (Option<Toolkit>, Value) {
    findings.say("Toolkits");
    let Ok(selected) = Toolkit::find().map_err(|error| findings.fail(error)) else {
        return (None, json!([]));
    };
    let all = Search::from_env().all();
    for toolkit in &all {
        findings.say(format!("  {}", crate::toolkit::line(toolkit, *toolkit == selected)));
    }
    for passed_over in Search::from_env().unusable_variables() {
        findings.warn(format!("{passed_over}, so it is passed over"));
    }
    findings.say("Libraries");
    for component in
        [Component::Nvrtc, Component::Nvvm, Component::Libdevice, Component::NvJitLink, Component::NvFatbin]
    {
        match selected.path(component) {
            Ok(path) => findings.say(format!("  {}", path.display())),
            Err(error) => findings.warn(error),
        }
    }
    for header in selected.missing_headers() {
        findings.warn(format!("it has no {header}: {}", selected.header_remedy(header).unwrap_or_default()));
    }
    if let Some(mixture) = selected.mixed_releases() {
        findings.warn(mixture);
    }
    for dir in selected.include_dirs() {
        if let Some(other) = header_version(dir).filter(|other| *other != selected.version()) {
            findings.warn(format!(
                "the headers in {} are of CUDA {other}: install those of {}",
                dir.display(),
                selected.version()
            ));
        }
    }
    let objects = all.iter().map(|toolkit| crate::toolkit::object(toolkit, *toolkit == selected)).collect();
    (Some(selected), objects)
}

fn check_driver(findings: &mut Findings) -> (bool, Value) {
    findings.say("Driver");
    let advise = |error| findings.warn(format!("{error}. Compiling works without one, given --arch"));
    let Ok(system) = System::query().map_err(advise) else { return (false, Value::Null) };
    findings.say(format!("  supports CUDA {}", system.driver));
    for (ordinal, gpu) in system.gpus.iter().enumerate() {
        findings.say(format!("  GPU {ordinal}: {}, sm_{}", gpu.name, gpu.capability));
    }
    let gpus: Value = system
        .gpus
        .iter()
        .map(|gpu| json!({ "name": gpu.name, "arch": Arch::sm(gpu.capability).to_string() }))
        .collect();
    let object = json!({ "version": system.driver.to_string(), "gpus": gpus });
    (!system.gpus.is_empty(), object)
}

fn check_cache(findings: &mut Findings) -> Value {
    findings.say("Cache");
    if !cfg!(feature = "shared-cache")
        && std::env::var_os("RTC_SHARED_CACHE").is_some_and(|url| !url.is_empty())
    {
        findings.warn("RTC_SHARED_CACHE is ignored: install rtc with `--features shared-cache`");
    }
    let Ok(cache) = DiskCache::from_env().map_err(|error| findings.warn(error)) else { return Value::Null };
    let dir = cache.dir().to_string_lossy();
    let usage = cache.usage().unwrap_or_default();
    findings.say(format!("  {dir}: {}", crate::cache::describe(usage)));
    let writable = cache.check_writable().map_err(|error| {
        findings.warn(format!(
            "it cannot be written ({error}), so nothing new is kept: set RTC_CACHE_DIR to another folder"
        ))
    });
    let mut object = crate::cache::object(&cache, usage);
    object["writable"] = writable.is_ok().into();
    object
}

/// Compiles in a worker and, where there is a GPU, loads the result.
fn check_compile(findings: &mut Findings, toolkit: Toolkit, has_gpu: bool) -> bool {
    findings.say("Trial");
    let target = has_gpu
        .then(|| Target::for_device(0, Features::Portable).map_err(|error| findings.fail(error)).ok())
        .flatten();
    let (toolkit, arch) =
        target.clone().map_or((toolkit, Arch::sm(80)), |target| (target.toolkit, target.arch));
    let version = toolkit.version();
    let compile = |engine: Engine| {
        Ok((engine.compile(Job::cuda(CudaProgram::new("trial.cu", TRIAL), NvrtcOptions::new(arch)))?, engine))
    };
    let compiled = Engine::config().toolkit(toolkit).cache(false).build().and_then(compile);
    let Ok((compiled, engine)) = compiled.map_err(|error| findings.fail(error)) else { return false };
    let assembler = engine.assembler();
    findings
        .say(format!("  compiled a kernel for {arch} with CUDA {version}; PTX is assembled by {assembler}"));
    // Only the nvcc front end needs nvcc and a host compiler, so their absence is no problem.
    match engine.compile(Job::nvcc(CudaProgram::new("trial.cu", TRIAL), NvccOptions::new(arch))) {
        Ok(_) => findings.say("  compiled it through nvcc and the host's C++ compiler"),
        Err(error) => findings.warn(format!("the nvcc front end does not work: {error}")),
    }
    match target.map(|_| Module::load_on_device(0, &compiled)) {
        Some(Ok(_)) => findings.say("  loaded it on GPU 0"),
        Some(Err(error)) => findings.fail(error),
        None => {}
    }
    true
}
