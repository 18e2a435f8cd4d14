//! `rtc cache`.

use std::{fs::File, io, path::Path};

use indicatif::HumanBytes;
use rtc_driver::Target;
use rtc_jit::{
    Arch, Config, Features,
    cache::{DiskCache, Usage},
    core::diagnostics::{Diagnostic, Severity},
};
use serde_json::{Value, json};

use crate::{
    args::CacheCommand,
    destinations,
    output::{self, is_standard_stream},
    progress,
    status::{Problem, Result, Status},
};

pub(crate) fn describe(usage: Usage) -> String {
    format!(
        "{} {}, {}",
        usage.entries,
        if usage.entries == 1 { "entry" } else { "entries" },
        HumanBytes(usage.bytes)
    )
}

pub(crate) fn object(cache: &DiskCache, usage: Usage) -> Value {
    json!({ "dir": cache.dir().to_string_lossy(), "entries": usage.entries, "bytes": usage.bytes, "limit": cache.limit() })
}

pub(crate) fn run(command: CacheCommand, as_json: bool) -> Result<Status> {
    let cache = DiskCache::from_env()?;
    let dir = cache.dir().to_string_lossy();
    let failed = |error| unusable(&cache, error);
    let changed = |verb: &str, usage: Usage| {
        (format!("{verb} {}", describe(usage)), json!({ "entries": usage.entries, "bytes": usage.bytes }))
    };
    let mut status = Status::Done;
    let mut is_stdout_taken = false;
    let (text, object) = match command {
        CacheCommand::Stats => {
            let usage = cache.usage().map_err(failed)?;

            (
                format!("{dir}: {} of at most {}", describe(usage), HumanBytes(cache.limit())),
                object(&cache, usage),
            )
        }
        CacheCommand::Verify => {
            let verified = progress::during("Verifying", || cache.verify()).map_err(failed)?;
            for (path, why) in &verified.damaged {
                output::tell(&format!("deleted {}: {why}\n", path.display()));
            }
            status = if verified.damaged.is_empty() { Status::Done } else { Status::Rejected };
            let sound = verified.sound;
            let damaged = verified.damaged.len();
            (format!("{sound} sound, {damaged} damaged"), json!({ "sound": sound, "damaged": damaged }))
        }
        CacheCommand::Prune => {
            changed("Deleted", progress::during("Deleting", || cache.prune()).map_err(failed)?)
        }
        CacheCommand::Clear => {
            changed("Deleted", progress::during("Deleting", || cache.clear()).map_err(failed)?)
        }
        CacheCommand::Export { file } => {
            destinations::check_stdout(&file, true, as_json)?;
            is_stdout_taken = is_standard_stream(&file);
            let export = || output::to_file(&file, |output| cache.export(output).map(Some));
            // `None` means that the reader of the pipe has gone.
            let Some(usage) = progress::during("Exporting", export)? else { return Ok(status) };
            changed("Exported", usage)
        }
        CacheCommand::Warm { file, arch } => warm(&file, arch)?,
        CacheCommand::Import { file } => {
            changed("Imported", progress::during("Importing", || import(&cache, &file))?)
        }
    };
    match (is_stdout_taken, as_json) {
        (true, _) => output::tell(&format!("{text}\n")),
        (_, true) => output::json_line(&object)?,
        _ => output::to_stdout(format!("{text}\n").as_bytes())?,
    }
    Ok(status)
}

/// A job that fails is only a warning, because a record also holds the jobs that failed when it was made, and can
/// be out of date.
fn warm(file: &Path, mut arch: Option<Arch>) -> Result<(String, Value)> {
    file.metadata()
        .map_err(|error| Problem::new(Status::Rejected, format!("{}: {error}", file.display())))?;
    let mut config = Config::default();
    if arch.is_none() {
        match Target::for_device(0, Features::Portable) {
            Ok(target) => {
                config = config.toolkit(target.toolkit);
                arch = Some(target.arch);
            }
            Err(rtc_driver::Error::NoDriver(_)) => {}
            Err(error) => return Err(Problem::environment(error)),
        }
    }
    let warming = config.build()?.warm(file, arch)?;
    let bar = progress::bar("Compiling", warming.len());
    let [mut compiled, mut cached, mut failed] = [0; 3];
    for (name, result) in warming {
        bar.inc(1);
        match result {
            Ok(output) if output.is_cached() => cached += 1,
            Ok(_) => compiled += 1,
            Err(error) => {
                failed += 1;
                let summary =
                    error.failure().map_or_else(|| format!("{name}: {error}"), |failure| failure.summary());
                bar.suspend(|| output::show(&[Diagnostic::new(Severity::Warning, summary)]));
            }
        }
    }
    let text = format!("{compiled} compiled, {cached} cached already, {failed} failed");
    Ok((text, json!({ "compiled": compiled, "cached": cached, "failed": failed })))
}

fn unusable(cache: &DiskCache, error: io::Error) -> Problem {
    Problem::environment(format!("{}: {error}", cache.dir().display()))
}

fn import(cache: &DiskCache, file: &Path) -> Result<Usage> {
    let rejected = |error: io::Error| Problem::new(Status::Rejected, format!("{}: {error}", file.display()));
    let imported = if is_standard_stream(file) {
        cache.import(io::stdin().lock())
    } else {
        cache.import(io::BufReader::new(File::open(file).map_err(rejected)?))
    };
    imported.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::IsADirectory => rejected(error),
        _ => unusable(cache, error),
    })
}
