//! rtc-toolkit and rtc-core, against the real libraries of every supported release.

// The tests that only Linux has leave their helpers unused elsewhere.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod handles;
mod host;
mod inspect;
mod link;
mod nvrtc;
mod nvvm;
mod options;
mod properties;
mod ptx;
mod stored;
mod toolkit;

use rtc_core::{CudaProgram, Nvrtc, NvrtcOptions, Toolkit, compilation_output::CudaOutput};
use rtc_tests::Suite;

fn compile(
    toolkit: &Toolkit,
    source: impl AsRef<[u8]>,
    options: NvrtcOptions,
) -> rtc_core::Result<CudaOutput> {
    Nvrtc::load(toolkit)?.compile(&CudaProgram::new("k.cu", source), &options)
}

fn main() -> std::process::ExitCode {
    let mut suite = Suite::default();
    for register in [
        handles::register,
        host::register,
        inspect::register,
        link::register,
        nvrtc::register,
        nvvm::register,
        options::register,
        properties::register,
        ptx::register,
        stored::register,
        toolkit::register,
    ] {
        register(&mut suite);
    }
    suite.run()
}
