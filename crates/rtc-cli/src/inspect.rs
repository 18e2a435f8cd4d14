//! `rtc inspect`.

use std::{fmt::Write, path::Path};

use rtc_jit::{
    Artifact, ArtifactKind,
    core::inspect::{self, FatbinEntry, Kernel, Module},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    json, output, report,
    status::{Result, Status},
};

struct Inspected {
    artifact: Artifact,
    /// For a fatbin, that of its newest cubin.
    module: Option<Module>,
    entries: Vec<FatbinEntry>,
}

#[derive(Serialize)]
struct Object<'a> {
    #[serde(flatten)]
    common: json::Input<'a>,
    kind: String,
    producer: Option<String>,
    entries: Value,
}

pub(crate) fn run(file: &Path, as_json: bool) -> Result<Status> {
    let name = file.to_string_lossy();
    let Inspected { artifact, module, entries } = match read(file) {
        Ok(inspected) => inspected,
        Err(problem) => return Ok(report::failure([name], &problem, as_json)),
    };
    if as_json {
        let arch = artifact.arch().or(module.as_ref().map(|module| module.arch));
        let entry = |entry: &FatbinEntry| json!({ "kind": entry.kind.map(json::kind), "arch": entry.arch.to_string(), "size": entry.size });
        let object = Object {
            common: json::Input {
                input: &name,
                ok: true,
                arch: arch.map(|arch| arch.to_string()),
                contents: json::ModuleFields::of(module.as_ref()),
                ..json::Input::default()
            },
            kind: json::kind(artifact.kind()),
            producer: artifact.producer().map(|version| version.to_string()),
            entries: entries.iter().map(entry).collect(),
        };
        return output::json_line(&object).map(|()| Status::Done);
    }
    let mut text = format!("{artifact}\n");
    let entry = |entry: &FatbinEntry| {
        vec![
            entry.kind.map_or("other".to_owned(), |kind| kind.to_string()),
            entry.arch.to_string(),
            entry.size.to_string(),
        ]
    };
    table(&mut text, &["ENTRY", "TARGET", "BYTES"], entries.iter().map(entry));
    if let Some(module) = &module {
        table(
            &mut text,
            &["KERNEL", "REGISTERS", "SHARED", "LOCAL", "CONSTANT", "THREADS", "PARAMETERS (OFFSET:SIZE)"],
            module.kernels.iter().map(kernel_row),
        );
        let variable = |found: &inspect::Variable| {
            vec![found.name().into_owned(), found.space.to_string(), found.size.to_string()]
        };
        table(&mut text, &["VARIABLE", "SPACE", "BYTES"], module.variables.iter().map(variable));
        table(
            &mut text,
            &["UNRESOLVED"],
            module.unresolved.iter().map(|symbol| vec![rtc_jit::core::demangle(symbol).into_owned()]),
        );
    }
    output::to_stdout(text.as_bytes()).map(|()| Status::Done)
}

fn read(file: &Path) -> Result<Inspected> {
    let (name, bytes) = output::read_input(file, "standard input")?;
    let artifact = Artifact::from_bytes(name, bytes)?;
    let (module, entries) = match artifact.kind() {
        ArtifactKind::Cubin | ArtifactKind::Ptx => (Some(artifact.inspect()?), Vec::new()),
        ArtifactKind::Fatbin => {
            let newest = inspect::fatbin_cubins(&artifact).into_iter().max_by_key(Artifact::arch);
            (newest.map(|cubin| cubin.inspect()).transpose()?, inspect::fatbin_entries(&artifact)?)
        }
        _ => (None, Vec::new()),
    };
    Ok(Inspected { artifact, module, entries })
}

fn kernel_row(kernel: &Kernel) -> Vec<String> {
    let used = kernel
        .resources
        .map(|used| [used.registers.into(), used.shared_bytes, used.local_bytes, used.constant_bytes]);
    let numbers = (0..4).map(|index| used.map(|used| used[index])).chain([kernel.max_threads.map(u64::from)]);
    let param = |param: &inspect::Param| format!("{} ({}:{})", param.type_name(), param.offset, param.size);
    let params = kernel.params.iter().map(param).collect::<Vec<_>>().join(", ");
    let numbers = numbers.map(|number| number.map_or("-".to_owned(), |number| number.to_string()));
    [kernel.name().into_owned()].into_iter().chain(numbers).chain([params]).collect()
}

/// Appends aligned columns after a blank line, unless there are no rows.
fn table(text: &mut String, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    /// One enormous template name must not push every other row off the screen.
    const WIDEST: usize = 60;
    let rows: Vec<Vec<String>> =
        [headings.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return;
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST);
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    text.push('\n');
    for row in &rows {
        let line: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        let _ = writeln!(text, "{}", line.trim_end());
    }
}
