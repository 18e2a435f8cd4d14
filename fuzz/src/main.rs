//! Feeds bytes to the parser that `RTC_FUZZ` names. None may panic, hang or take much memory.

#![no_main]

use std::{env, fs, path::Path, sync::LazyLock};

use rtc_jit::{
    Artifact, Log,
    core::{diagnostics::Renderer, inspect},
    fuzzing,
};

static PARSER: LazyLock<String> = LazyLock::new(|| env::var("RTC_FUZZ").unwrap());

libfuzzer_sys::fuzz_target!(init: write_seeds(), |bytes: &[u8]| match PARSER.as_str() {
    "log" => drop(Renderer::plain().render(&String::from_utf8_lossy(bytes).diagnostics())),
    "ptx" | "cubin" => read_artifact(bytes),
    "includes" => fuzzing::includes(bytes),
    "nvcc" => fuzzing::nvcc(bytes),
    "entry" => fuzzing::entry(bytes),
    "frame" => fuzzing::frame(bytes),
    "record" => fuzzing::record(bytes),
    other => panic!("there is no parser {other}"),
});

fn read_artifact(bytes: &[u8]) {
    let Ok(artifact) = Artifact::from_bytes("fuzz", bytes) else { return };
    inspect::fatbin_cubins(&artifact);
    if let Ok(mut module) = artifact.inspect() {
        module.learn_from(&artifact);
        inspect::reachable_sizes(&artifact, &module);
        let _ = (module.kernel("k"), module.variable("v"));
    }
}

/// Starts the corpus, which is the first argument, from the stored format's fixture.
fn write_seeds() {
    let stored = fuzzing::stored(include_bytes!("../../tests/stored/format-1.rtc"));
    let seeds = stored.into_iter().flat_map(|(body, contents)| match PARSER.as_str() {
        "log" => vec![contents.log.into_bytes()],
        "ptx" | "cubin" => {
            let is_wanted = |bytes: &Vec<u8>| bytes.is_ascii() == (*PARSER == "ptx");
            contents.artifacts.into_iter().map(Artifact::into_bytes).filter(is_wanted).collect()
        }
        "includes" => {
            vec![b"/* a */\n#define A \\\n1 // b\n#if A\n#include <a>\n#endif\n#include \"b\"\n".to_vec()]
        }
        "nvcc" => {
            let rule = "target: a\\ b.h \\\n#include <...> search starts here:\n a\nEnd of search list.\n";
            let stubs = "#if __has_include(<a>)\n__device_stub__Z1kPf __rtc_address_0 = generic(k);";
            vec![rule.into(), stubs.into()]
        }
        _ => vec![body],
    });
    let Some(corpus) = env::args().nth(1).filter(|path| Path::new(path).is_dir()) else { return };
    for (index, seed) in seeds.enumerate() {
        fs::write(format!("{corpus}/seed-{index}"), seed).unwrap();
    }
}
