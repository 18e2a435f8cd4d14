//! The `rtc` program.

mod args;
mod cache;
mod compile;
mod destinations;
mod doctor;
mod inspect;
mod json;
mod link;
mod output;
mod progress;
mod report;
mod status;
mod sys;
mod toolkit;
mod warnings;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::{
    args::{Cli, Command},
    status::{Problem, Status},
};

fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => match args::nvcc_spelling(std::env::args_os()).filter(|_| error.use_stderr()) {
            Some(advice) => return ExitCode::from(output::fail(&Problem::usage(advice)) as u8),
            None => error.exit(),
        },
    };
    // The doctor's report has the same warnings.
    if !matches!(command, Command::Doctor { .. }) {
        warnings::show_each_once();
    }
    let result = match command {
        Command::Compile(args) => compile::run(&args),
        Command::Link(args) => link::run(&args),
        Command::Inspect { file, json } => inspect::run(&file, json),
        Command::Doctor { json } => Ok(doctor::run(json)),
        Command::Toolkit(command) => toolkit::run(command),
        Command::Cache { command, json } => cache::run(command, json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rtc", &mut script);
            output::to_stdout(&script).map(|()| Status::Done)
        }
    };
    let status = result.unwrap_or_else(|problem| output::fail(&problem));
    ExitCode::from(status as u8)
}
