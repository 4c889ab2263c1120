//! The list of commands.

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::error::{Result, Status};
use crate::flags::GlobalFlags;

/// An autotuner for kernel schedules
#[derive(Parser)]
#[command(
    name = "kerntune",
    bin_name = "kerntune",
    version,
    max_term_width = 110
)]
#[command(after_help = "Example:\n  kerntune tune mobilenet_v2")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: GlobalFlags,
}

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
pub(crate) enum Command {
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
    pub(crate) fn run(self, global: &GlobalFlags) -> Result<Status> {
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
            Self::Completions(args) => completions::run(args, Cli::command()),
        }
    }
}
