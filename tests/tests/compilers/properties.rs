//! Our own parsers on damaged input. `PROPTEST_CASES` and `RTC_TEST_SEED` make a longer or another run.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};
use rtc_core::{
    Arch, Artifact, FatbinOptions, FatbinPacker, LinkOptions, Log, NvrtcOptions, Output, PtxOptions, Toolkit,
    Version, compilation_output::Inputs, diagnostics::Renderer, inspect,
};
use rtc_tests::{SM80, Suite, case};

use crate::compile;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ONE, logs_lose_no_line);
    suite.on(Suite::ONE, artifacts_are_read_or_refused);
    suite.test(&[], architectures_print_as_they_parse);
    suite.test(&[], raw_options_become_whole_flags);
}

fn check<S: Strategy>(strategy: S, property: impl Fn(S::Value)) {
    let number = |name, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let cases = number("PROPTEST_CASES", 3000) as u32;
    let rng_seed = RngSeed::Fixed(number("RTC_TEST_SEED", 1));
    let mut runner =
        TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() });
    runner
        .run(&strategy, |value| {
            property(value);
            Ok(())
        })
        .unwrap_or_else(|failure| panic!("{failure}"));
}

/// One of the samples with bytes overwritten, removed or repeated.
fn damaged(samples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let edit = (
        any::<Index>(),
        0..4u8,
        prop_oneof![any::<u8>(), select(&b"\0\xff\x7f\n(){}[];:^\". 9"[..])],
        1..40usize,
    );
    (select(samples), vec(edit, 0..8)).prop_map(|(mut bytes, edits)| {
        for (place, kind, byte, length) in edits {
            let start = place.index(bytes.len() + 1);
            let range = start..(start + length).min(bytes.len());
            match kind {
                0 => drop(bytes.drain(range)),
                1 => drop(bytes.splice(start..start, bytes[range].to_vec())),
                2 => bytes[range].iter_mut().take(8).for_each(|place| *place = byte),
                _ => bytes[range].iter_mut().take(1).for_each(|place| *place = byte),
            }
        }
        bytes
    })
}

fn logs_lose_no_line(toolkit: &Toolkit) {
    let source = "template <class T> __device__ void f(T t) { t.x(); }\n__global__ void k() { int é; f(1); nope; }\n#include <absent>";
    let logs = [
        compile(toolkit, source, NvrtcOptions::new(SM80)).unwrap_err().failure().unwrap().log.replace("Remark: The warnings can be suppressed", "note:"),
        "ptxas k.ptx, line 9; error   : Not a name\nptxas fatal   : Unresolved extern function '_Z1fPf'\nptxas         .     0 bytes\n".to_owned(),
        "m.ll (4, 18): parse expected type\nerror: Error: :  Function `k'\n  context: x\nERROR 5: y\n__nv_name_map(2): error: z\n  #pragma nv_mangled_name f\n    ^\n".to_owned(),
    ];
    check(damaged(logs.map(String::into_bytes).into()), |bytes| {
        let log = String::from_utf8_lossy(&bytes);
        let diagnostics = log.diagnostics();
        let kept: usize = diagnostics
            .iter()
            .map(|found| 1 + found.notes.len() + 2 * usize::from(found.excerpt.is_some()))
            .sum();
        assert_eq!(kept, log.lines().filter(|line| !line.trim().is_empty()).count());
        Renderer::plain().render(&diagnostics);
    });
}

fn artifacts_are_read_or_refused(toolkit: &Toolkit) {
    let source = case("kernel-arguments/k.cu") + &case("module-state/k.cu") + &case("name-expressions/k.cu");
    let output = compile(toolkit, &source, NvrtcOptions::new(SM80)).unwrap();
    let lto = compile(toolkit, &source, NvrtcOptions::new(SM80).lto(true)).unwrap();
    let fatbin = FatbinPacker::load(toolkit)
        .unwrap()
        .pack(&Inputs::new().output(&output), &FatbinOptions::new())
        .unwrap();
    let samples = [output.artifacts(), lto.artifacts(), fatbin.artifacts()].concat();
    check(damaged(samples.into_iter().map(Artifact::into_bytes).collect()), |bytes| {
        let Ok(artifact) = Artifact::from_bytes("damaged", bytes) else { return };
        assert!(!artifact.as_bytes().is_empty());
        inspect::fatbin_cubins(&artifact);
        if let Ok(mut module) = artifact.inspect() {
            module.learn_from(&artifact);
            assert_eq!(inspect::reachable_sizes(&artifact, &module).len(), module.kernels.len());
            assert!(module.kernel("\0").is_err());
        }
    });
}

fn architectures_print_as_they_parse() {
    check(prop_oneof!["(sm|compute)_[0-9+]{0,4}[afé]?", ".{0,12}"], |text| {
        assert!(text.parse::<Arch>().map_or(true, |arch| arch.to_string() == text));
    });
    assert!(["sm_80a", "sm_90f", "sm_", "90", "sm_090"].iter().all(|text| text.parse::<Arch>().is_err()));
    let runs_on = |arch: &str, gpu| arch.parse::<Arch>().unwrap().runs_on(gpu);
    assert!(
        runs_on("sm_80", 86)
            && runs_on("compute_80", 120)
            && runs_on("sm_100f", 103)
            && runs_on("sm_90a", 90)
    );
    assert!(
        !runs_on("sm_86", 80)
            && !runs_on("sm_80", 90)
            && !runs_on("compute_90a", 100)
            && !runs_on("compute_100f", 120)
    );
}

fn raw_options_become_whole_flags() {
    check(vec(prop_oneof!["-{0,2}(I|D|U|arch|Xptxas|e|é)[= ]?.{0,6}", ".{0,4}"], 0..6), |words| {
        let nvrtc = NvrtcOptions::new(SM80).raw(&words);
        let link = LinkOptions::new(SM80).raw(&words);
        let ptx = PtxOptions::new(SM80).raw(&words);
        assert!(
            [nvrtc.flags(), link.flags(), ptx.flags()]
                .concat()
                .iter()
                .all(|flag| flag.name().starts_with('-'))
        );
        assert!(
            ptx.arguments(Version::new(13, 0))
                .into_iter()
                .flatten()
                .all(|word| word.as_bytes().starts_with(b"-"))
        );
    });
}
