//! rtc-jit and rtc-build, against the real libraries.

mod build;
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
mod priorities;
mod probes;
#[cfg(feature = "shared-cache")]
mod shared;
mod staleness;
mod storage;

fn main() -> std::process::ExitCode {
    let mut suite = rtc_tests::Suite::default();
    for register in [
        build::register,
        differential::register,
        headers::register,
        hosts::register,
        isolation::register,
        jobs::register,
        meaning::register,
        model::register,
        nvcc::register,
        on_demand::register,
        paused::register,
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
