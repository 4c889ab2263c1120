//! The `kerntune` command line. To use kerntune from Rust, take `kerntune-db` and
//! `kerntune-kernels` to run tuned kernels, `kerntune-measure` to tune them, or `kerntune-tuner` to
//! tune your own.
//!
//! ```sh
//! kerntune tune mobilenet_v2
//! kerntune lookup 'depthwise_conv shape=1x56x56x144 kernel=3 pad=1 clamp=0,6'
//! ```

mod commands;
mod error;
mod figures;
mod flags;
mod host;
pub mod internal;
mod job;
mod objectives;
mod output;
mod output_file;
mod priors;
mod program;
mod signals;
mod table;
mod worker;
mod workloads;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use commands::*;
use error::{Result, Status};
use flags::GlobalFlags;

/// An autotuner for kernel schedules
#[derive(Parser)]
#[command(
    name = "kerntune",
    bin_name = "kerntune",
    version,
    max_term_width = 110
)]
#[command(after_help = "Example:\n  kerntune tune mobilenet_v2")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalFlags,
}

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
enum Command {
    Tune(tune::Args),
    Bench(bench::Args),
    Compare(compare::Args),
    Replay(replay::Args),
    Simulate(simulate::Args),
    Lookup(lookup::Args),
    Run(run::Args),
    Space(space::Args),
    Check(check::Args),
    Report(report::Args),
    Trials(trials::Args),
    Workloads(list_workloads::Args),
    Db(db::Args),
    #[command(hide = true)]
    Worker,
    Completions(completions::Args),
}

impl Command {
    fn run(self, global: &GlobalFlags) -> Result<Status> {
        match self {
            Self::Lookup(args) => lookup::run(args, global),
            Self::Run(args) => run::run(args, global),
            Self::Space(args) => space::run(args, global),
            Self::Check(args) => check::run(args, global),
            Self::Report(args) => report::run(args, global),
            Self::Trials(args) => trials::run(args, global),
            Self::Workloads(args) => list_workloads::run(args, global),
            Self::Db(args) => db::run(args, global),
            Self::Tune(args) => tune::run(args, global),
            Self::Bench(args) => bench::run(args, global),
            Self::Compare(args) => compare::run(args, global),
            Self::Replay(args) => replay::run(args, global),
            Self::Simulate(args) => simulate::run(args, global),
            Self::Worker => Ok(kerntune_measure::serve().map(|()| Status::Done)?),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// The whole program, so that the end-to-end tests can link their own copy of it. It is not stable.
pub fn main() -> ExitCode {
    internal::main(std::env::args_os()).into()
}

fn exit_status(ended: Result<Status>) -> u8 {
    let status = ended.unwrap_or_else(|error| {
        output::error(error);
        // Once a terminal has hung up, printing to it fails too.
        signals::or(Status::Refused)
    });
    status.into()
}
