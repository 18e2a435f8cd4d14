//! rtc-jit and rtc-build, against the real libraries.

// The tests that only Linux has leave their helpers unused elsewhere.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod background;
mod build;
mod confinement;
mod differential;
mod headers;
mod hosts;
mod isolation;
mod jobs;
mod meaning;
mod model;
mod nvcc;
mod on_demand;
mod paused;
mod platform;
mod priorities;
mod probes;
mod records;
mod rejections;
mod released;
#[cfg(feature = "shared-cache")]
mod shared;
mod source_copies;
mod staleness;
mod storage;
mod supply;

fn main() -> std::process::ExitCode {
    let mut suite = rtc_tests::Suite::default();
    for register in [
        build::register,
        source_copies::register,
        rejections::register,
        records::register,
        released::register,
        confinement::register,
        background::register,
        differential::register,
        headers::register,
        hosts::register,
        isolation::register,
        jobs::register,
        meaning::register,
        supply::register,
        model::register,
        nvcc::register,
        on_demand::register,
        paused::register,
        platform::register,
        priorities::register,
        probes::register,
        staleness::register,
        storage::register,
    ] {
        register(&mut suite);
    }
    #[cfg(feature = "shared-cache")]
    shared::register(&mut suite);
    suite.run()
}
