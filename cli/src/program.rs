//! The flags for a user's own program.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use kerntune_measure::program::Spec;

use crate::error::Result;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Your own program")]
pub(crate) struct ProgramFlags {
    /// A knob and its values: tile=8,16,32 or unroll=1..8 or 'tile=divisors(n)'. May repeat
    #[arg(long = "knob", value_name = "NAME=VALUES")]
    knobs: Vec<String>,
    /// A condition on the knobs and the workload's keys, in Python's syntax. May repeat
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// Builds a schedule. {NAME} is a knob or a key, {NAME...} its words, {defines} each knob as -DNAME=value, and {exe} the file to make
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Runs a schedule. It may print time_us=NUMBER (or time_ns, time_ms, time_s), other metrics as NAME=NUMBER, and result=TEXT lines
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// Prints the right result= lines [default: those of the default schedule, or else of most schedules]
    #[arg(long, value_name = "COMMAND")]
    reference: Option<String>,
    /// A variable for the build and the run, with placeholders filled in. May repeat
    #[arg(long, value_name = "NAME=TEXT")]
    env: Vec<String>,
    /// A template whose filled-in copy is {config}, or is written to FILE. May repeat
    #[arg(long = "config", id = "config", value_name = "TEMPLATE[=FILE]")]
    configs: Vec<String>,
    /// A metric in other output: the first group of a regular expression, or a path such as $.results[0].mean. May repeat
    #[arg(long = "metric", id = "metric", value_name = "NAME=REGEX")]
    metrics: Vec<String>,
    /// A condition on metrics that a winner must meet, such as 'size < 150000'. May repeat
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    require: Vec<String>,
    /// A file that each run writes, to check as its result: a .npy array within the tolerance, or any bytes exactly
    #[arg(long, value_name = "FILE")]
    result: Option<String>,
    /// Leave the program's result= lines unchecked
    #[arg(long)]
    no_check: bool,
    /// The relative error that a result's numbers may have [default: 1e-6, and none for integers]
    #[arg(long, value_name = "ERROR", allow_negative_numbers = true)]
    pub(crate) tolerance: Option<f64>,
    /// The absolute error that they may have besides [default: the rounding noise of a typical one]
    #[arg(long, value_name = "ERROR", allow_negative_numbers = true)]
    pub(crate) atol: Option<f64>,
    /// How many schedules to build at once [default: 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=Spec::MOST_JOBS as u64))]
    jobs: Option<usize>,
    /// A file whose change makes records stale, besides those that the commands lead to. May repeat
    #[arg(long = "source", id = "source", value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// These flags from a RON or TOML file, or the knobs and conditions from a T1 JSON file
    #[arg(long, value_name = "FILE")]
    pub(crate) spec: Option<PathBuf>,
}

impl ProgramFlags {
    /// These flags, added to `spec`.
    pub(crate) fn given(&self, mut spec: Spec) -> Spec {
        let flags = self.clone();
        (spec.knobs, spec.conditions) = (flags.knobs, flags.conditions);
        (spec.build, spec.run, spec.reference) = (flags.build, flags.run, flags.reference);
        (spec.env, spec.configs, spec.metrics) = (flags.env, flags.configs, flags.metrics);
        (spec.requirements, spec.result, spec.no_check) =
            (flags.require, flags.result, flags.no_check);
        (spec.tolerance, spec.atol) = (flags.tolerance, flags.atol);
        (spec.jobs, spec.sources) = (flags.jobs, flags.sources);
        spec
    }

    /// The file of `--spec`, if there is one, under the flags.
    pub(crate) fn over_file(&self, flags: Spec) -> Result<Spec> {
        Ok(match &self.spec {
            Some(path) => Spec::read(path)?.overridden_by(flags),
            None => flags,
        })
    }
}
