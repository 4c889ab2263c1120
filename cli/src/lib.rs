//! The `kerntune` command line. To use kerntune from Rust, take `kerntune-db` and
//! `kerntune-kernels` to run tuned kernels, or `kerntune-tuner` to tune your own.
//!
//! ```sh
//! kerntune tune mobilenet_v2
//! kerntune lookup 'depthwise_conv shape=1x56x56x144 kernel=3 pad=1 clamp=0,6'
//! ```

mod commands;
mod error;
mod figures;
mod flags;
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
    // Every command accepts these two, before or after its name. Those that use them declare them again.
    #[command(flatten)]
    _db: flags::DbFlag,
    #[command(flatten)]
    _json: flags::JsonFlag,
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
    Workloads(list_workloads::Args),
    Db(db::Args),
    #[command(hide = true)]
    Worker,
    Completions(completions::Args),
}

impl Command {
    fn run(self) -> Result<Status> {
        match self {
            Self::Lookup(args) => lookup::run(args),
            Self::Run(args) => run::run(args),
            Self::Space(args) => space::run(args),
            Self::Check(args) => check::run(args),
            Self::Report(args) => report::run(args),
            Self::Workloads(args) => list_workloads::run(args),
            Self::Db(args) => db::run(args),
            Self::Tune(args) => tune::run(args),
            Self::Bench(args) => bench::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Simulate(args) => simulate::run(args),
            Self::Worker => Ok(kerntune_measure::serve().map(|()| Status::Done)?),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// The whole program, so that the end-to-end tests can link their own copy of it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|usage| output::usage(usage));
    match cli.command.run() {
        Ok(status) => status.into(),
        Err(error) => {
            output::error(error);
            // Once a terminal has hung up, printing to it fails too.
            signals::or(Status::Refused).into()
        }
    }
}
