//! The list of commands.

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::error::{Result, Status};
use crate::flags::GlobalFlags;

const ABOUT: &str = "\
An autotuner: it times the ways to run a kernel on this machine, and stores the fastest.

Speed up a model in ONNX Runtime:
  kerntune tune model.onnx
  kerntune compare model.onnx

Tune your own kernel or program:
  kerntune tune 'transpose size=4096' --knob tile=8,16,32 --run './transpose {size} {tile}'

Tune a built-in kernel, for your Rust, C or Python program to run:
  kerntune tune 'nn:matmul shape=128x384 n=1536'
  kerntune lookup 'nn:matmul shape=128x384 n=1536'

A rule is a kind of kernel, such as nn:matmul or your own transpose.
A workload is a rule with its sizes, as in the quotes above. A model has one for each layer.
A schedule is one way to run a workload: a value for each of the rule's knobs, such as tile=16.";

#[derive(Parser)]
#[command(
    name = "kerntune",
    bin_name = "kerntune",
    version,
    about = ABOUT,
    max_term_width = 100
)]
#[command(
    after_help = "Example, with nothing to download:\n  kerntune tune mobilenet_v2\n\n\
    `kerntune COMMAND --help` has each command's flags and examples."
)]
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
    Compare(compare::Args),
    Lookup(lookup::Args),
    Bench(bench::Args),
    Report(report::Args),
    Trials(trials::Args),
    Workloads(list_workloads::Args),
    Space(space::Args),
    Check(check::Args),
    Run(run::Args),
    Db(db::Args),
    Replay(replay::Args),
    Simulate(simulate::Args),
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
