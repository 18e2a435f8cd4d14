//! The project's own commands: `cargo xtask --help`.

mod bindings;
mod check;
mod corpus;
mod downstream;
mod fuzz;
mod gpu_pack;
mod install_check;
mod platforms;
mod rerun;
mod setup;
mod valgrind;

use anyhow::Result;
use clap::Parser;
use rtc_toolkit::Version;

use crate::setup::{cargo, run};

/// The release of the GPU host, whose nvPTXCompiler the tests link.
const LINKED: Version = Version::new(13, 0);
const NEWEST: Version = Version::new(13, 5);

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Compile one source of each kind, and run them if there is a GPU. Installs a toolkit if there is none
    Demo,
    /// Run every check and test. Installs the four toolkits and downloads the corpus
    Test,
    /// Test Windows under Wine and ARM under qemu, and check the other targets. Installs what that needs
    Platforms {
        /// One part alone
        part: Option<platforms::Part>,
        /// For the test programs, such as a filter
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Regenerate the bindings of the *-sys crates. Needs libclang
    Bindings {
        /// Fail if they are out of date, and change nothing
        #[arg(long)]
        check: bool,
    },
    /// Compile published projects unmodified, and print a table: [--sample N] [NAME...]
    Corpus {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run mixed jobs from 8 processes on one cache, with kills and damage: `[JOBS [SEED]]`
    Stress { arguments: Vec<String> },
    /// Time rtc against its peers: [--runs N] [ROW...]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Fuzz rtc's own parsers: log, ptx, cubin, includes, nvcc, entry, frame and record
    Fuzz {
        /// The time for each
        #[arg(long, default_value_t = 600)]
        seconds: u32,
        parsers: Vec<String>,
    },
    /// Run the tests of the direct calls under valgrind
    Valgrind,
    /// Bundle the GPU tests, examples and benchmark for a GPU host without Rust
    GpuPack,
    /// Package every crate, then install rtc from the packages and from git, outside the checkout
    InstallCheck,
}

fn main() -> Result<()> {
    let program = |name: &str, arguments: Vec<String>| {
        run(cargo(&format!("run --release -p rtc-tests --bin {name} --")).args(arguments))
    };
    match Task::parse() {
        Task::Demo => {
            setup::any_toolkit()?;
            run(&mut cargo("run -p rtc-driver --example demo"))
        }
        Task::Test => check::run(),
        Task::Platforms { part, arguments } => platforms::run(part, &arguments),
        Task::Bindings { check } => bindings::run(check),
        Task::Corpus { arguments } => {
            [LINKED, NEWEST].into_iter().try_for_each(|version| setup::toolkit(version).map(drop))?;
            corpus::download_all()?;
            program("corpus", arguments)
        }
        Task::Stress { arguments } => setup::toolkit(LINKED).and_then(|_| program("stress", arguments)),
        Task::Bench { arguments } => {
            setup::any_toolkit()?;
            corpus::download()?;
            run(&mut cargo("build --release -p rtc-cli -p rtc-tests --bins"))?;
            program("bench", arguments)
        }
        Task::Fuzz { seconds, parsers } => fuzz::run(seconds, &parsers),
        Task::Valgrind => valgrind::run(),
        Task::GpuPack => gpu_pack::run(),
        Task::InstallCheck => install_check::run(),
    }
}
