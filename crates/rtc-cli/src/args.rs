//! The command line.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{
    Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use rtc_jit::{
    Arch, Config, Engine, Version,
    files::{Emit, FileOptions},
};

use crate::output::is_standard_stream;

/// Compiles, links and inspects CUDA device code.
#[derive(Parser)]
#[command(
    name = "rtc",
    version,
    after_help = "\
Exit status: 0 done, 1 an input was rejected, 2 wrong usage, 3 the environment lacks something.

Environment:
  RTC_TOOLKIT     the toolkit's folder, which wins over every search
  RTC_CACHE_DIR   the cache's folder (default: ~/.cache/rtc)
  RTC_CACHE_SIZE  the cache's limit (default: 4G)
  RTC_RECORD      a file to add each job to, for `rtc cache warm`"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Compile CUDA C++, NVVM IR or PTX
    #[command(after_help = "\
Examples:
  rtc compile saxpy.cu --arch sm_90
  rtc compile src/*.cu -I include --out-dir build -- --use_fast_math
  rtc compile with_main.cu --nvcc -- --expt-relaxed-constexpr
  rtc compile fill.cu --name 'fill<float, 4>' --emit ptx -o -
  rtc compile gemm.cu --arch sm_80 --arch sm_90 --arch compute_90 --emit fatbin")]
    Compile(CompileArgs),
    /// Link PTX, relocatable cubins, LTO IR, fatbins and archives
    #[command(after_help = "\
Example:
  rtc compile main.cu shape.cu --arch sm_90 --emit ltoir
  rtc link main.ltoir shape.ltoir --arch sm_90 -o program.cubin")]
    Link(LinkArgs),
    /// Show the kernels and variables of a cubin, PTX or a fatbin
    #[command(after_help = "\
Examples:
  rtc inspect saxpy.cubin
  rtc compile saxpy.cu --arch sm_90 -o - | rtc inspect - --json")]
    Inspect {
        /// The file, or - for standard input
        file: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Check the toolkits, the driver and the cache, and say how to mend what is wrong
    Doctor {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List or install CUDA toolkits
    #[command(after_help = "\
Examples:
  rtc toolkit list
  rtc toolkit install 12.9 --curand")]
    #[command(subcommand)]
    Toolkit(ToolkitCommand),
    /// Look after the cache
    #[command(after_help = "\
Examples:
  rtc cache stats
  RTC_CACHE_SIZE=500M rtc cache prune
  rtc cache export kernels.rtc
  RTC_RECORD=kernels.jobs ./train && rtc cache warm kernels.jobs --arch sm_90")]
    Cache {
        #[command(subcommand)]
        command: CacheCommand,
        /// Print one JSON object
        #[arg(long, global = true)]
        json: bool,
    },
    /// Print a completion script for a shell
    #[command(after_help = "\
Example:
  source <(rtc completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct CompileArgs {
    /// .cu, .ll, .bc, .ptx, .ltoir or .cubin files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// The target, such as sm_90 (default: the GPU present). Several give <stem>.<arch>.<emit>, or one fatbin
    #[arg(long = "arch", value_name = "ARCH", value_delimiter = ',')]
    pub(crate) archs: Vec<Arch>,
    /// What to make
    #[arg(long, default_value_t, value_parser = PossibleValuesParser::new(Emit::names()).try_map(|name| name.parse::<Emit>()))]
    pub(crate) emit: Emit,
    /// The output file, or - for standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "out_dir")]
    pub(crate) output: Option<PathBuf>,
    /// The folder for outputs, which are named <stem>.<emit> (default: the working directory)
    #[arg(long, value_name = "DIR")]
    pub(crate) out_dir: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) preprocessor: PreprocessorArgs,
    /// A name expression to instantiate, such as 'fill<float, 4>'
    #[arg(long = "name", value_name = "EXPR")]
    pub(crate) names: Vec<String>,
    /// Compile only this kernel of the module
    #[arg(long = "kernel", value_name = "NAME")]
    pub(crate) kernels: Vec<String>,
    /// What to call standard input; the extension tells its kind
    #[arg(long, value_name = "NAME", default_value = "stdin.cu")]
    pub(crate) stdin_name: String,
    #[command(flatten)]
    pub(crate) common: CommonArgs,
}

#[derive(Args)]
pub(crate) struct LinkArgs {
    /// The inputs. Their kinds follow from their contents, and .cu and .ll files are compiled to LTO IR first
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// The target: real for a cubin, virtual for PTX (default: the GPU present)
    #[arg(long)]
    pub(crate) arch: Option<Arch>,
    /// The output file, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: PathBuf,
    #[command(flatten)]
    pub(crate) preprocessor: PreprocessorArgs,
    /// Also link the toolkit's device runtime, for kernels that launch kernels
    #[arg(long)]
    pub(crate) cudadevrt: bool,
    #[command(flatten)]
    pub(crate) common: CommonArgs,
}

#[derive(Args)]
pub(crate) struct PreprocessorArgs {
    /// A folder to search for headers
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// A macro to define
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Compile .cu files with the toolkit's nvcc, which takes host code too. Options after -- are then nvcc's
    #[arg(long)]
    pub(crate) nvcc: bool,
    /// Read nothing outside the input's folder, the -I folders and the toolkit's headers
    #[arg(long, conflicts_with = "nvcc")]
    confine: bool,
}

impl PreprocessorArgs {
    /// The engine that compiles `input`.
    pub(crate) fn engine_for(&self, input: &Path, engine: &Engine) -> rtc_jit::Result<Engine> {
        if !self.confine {
            return Ok(engine.clone());
        }
        let own_folder = input.parent().filter(|_| !is_standard_stream(input)).map(|folder| folder.join("."));
        engine
            .confined_to(self.include_dirs.iter().cloned().chain(own_folder).filter(|folder| folder.is_dir()))
    }

    pub(crate) fn file_options(&self) -> FileOptions {
        let define = |text: &String| {
            let (name, value) = text.split_once('=').unwrap_or((text, "1"));
            (name.to_owned(), value.to_owned())
        };
        FileOptions {
            uses_nvcc: self.nvcc,
            include_dirs: self.include_dirs.clone(),
            defines: self.defines.iter().map(define).collect(),
            ..FileOptions::default()
        }
    }
}

#[derive(Args)]
pub(crate) struct CommonArgs {
    /// The most cores to use (default: all)
    #[arg(short, long = "jobs", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The limit on each compile's time (default: 1800)
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
    /// Print one JSON object for each input compiled, or one for a link
    #[arg(long)]
    pub(crate) json: bool,
    /// Options for NVIDIA's compiler or linker
    #[arg(last = true, value_name = "COMPILER_OPTION")]
    pub(crate) raw_options: Vec<String>,
}

impl CommonArgs {
    pub(crate) fn config(&self) -> Config {
        let mut config = Config::default().cache(!self.no_cache);
        if let Some(jobs) = self.jobs {
            config = config.workers(jobs.get());
        }
        if let Some(timeout) = self.timeout {
            config = config.timeout(timeout);
        }
        config
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a positive number of seconds")
}

#[derive(Subcommand)]
pub(crate) enum ToolkitCommand {
    /// List the toolkits that are found, and mark the one in use
    List {
        /// Print one JSON object for each toolkit
        #[arg(long)]
        json: bool,
    },
    /// Install NVIDIA's wheels through pip, for this user
    Install {
        /// 11.8, 12.9, 13.0 or 13.5 (default: the newest that suits the driver)
        version: Option<Version>,
        /// Also install cuRAND, for its device header
        #[arg(long)]
        curand: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum CacheCommand {
    /// Show the cache's folder, entries and size
    Stats,
    /// Check every entry, and delete the damaged ones
    Verify,
    /// Delete the least recently used entries until the cache is within its limit
    Prune,
    /// Delete every entry
    Clear,
    /// Write every entry to one file
    Export {
        /// The bundle, or - for standard output
        file: PathBuf,
    },
    /// Add the entries of an exported file
    Import {
        /// The bundle, or - for standard input
        file: PathBuf,
    },
    /// Compile the jobs of a record into the cache
    Warm {
        /// The file that RTC_RECORD named
        file: PathBuf,
        /// The target (default: the GPU present or, without one, those that were recorded)
        #[arg(long)]
        arch: Option<Arch>,
    },
}

/// Advice for arguments that name the target as nvcc's do.
pub(crate) fn nvcc_spelling(arguments: impl Iterator<Item = std::ffi::OsString>) -> Option<String> {
    let mut own = arguments.flat_map(|word| word.into_string()).take_while(|word| word != "--");
    let word = own
        .find(|word| ["-arch", "-gencode", "--gpu-architecture"].iter().any(|name| word.starts_with(name)))?;
    let target =
        word.split_once('=').map(|(_, target)| target).filter(|target| target.parse::<Arch>().is_ok());
    Some(format!(
        "`{word}` is nvcc's spelling; write `--arch {}`, once for each target",
        target.unwrap_or("sm_90")
    ))
}
