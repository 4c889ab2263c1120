//! The flags for a user's own program.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use kerntune_measure::program::{Program, Spec};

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
    /// Builds a schedule. {NAME} is a knob or a key, {NAME...} its words, and {exe} the file to make
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Runs a schedule. It may print time_us=NUMBER (or time_ns, time_ms, time_s) and result=TEXT lines
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// Prints the right result= lines [default: those of the default schedule, or else of most schedules]
    #[arg(long, value_name = "COMMAND")]
    reference: Option<String>,
    #[command(flatten)]
    tolerance: ToleranceFlags,
    /// How many schedules to build at once [default: 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=Spec::MOST_JOBS as u64))]
    jobs: Option<usize>,
    /// A file whose change makes records stale, besides those that the commands lead to. May repeat
    #[arg(long = "source", id = "source", value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// These flags from a RON file, or the knobs and conditions from a T1 JSON file
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
}

#[derive(clap::Args, Clone, Copy)]
pub(crate) struct ToleranceFlags {
    /// The relative error that a result's numbers may have [default: 1e-6, and none for integers]
    #[arg(
        long = "tolerance",
        value_name = "ERROR",
        allow_negative_numbers = true
    )]
    pub(crate) relative: Option<f64>,
    /// The absolute error that they may have besides [default: the rounding noise of a typical one]
    #[arg(long = "atol", value_name = "ERROR", allow_negative_numbers = true)]
    pub(crate) absolute: Option<f64>,
}

impl ProgramFlags {
    /// The program, if any flag speaks of one.
    pub(crate) fn load(&self) -> Result<Option<Program>> {
        let (flags, mut given) = (self.clone(), Spec::default());
        (given.knobs, given.conditions) = (flags.knobs, flags.conditions);
        (given.build, given.run, given.reference) = (flags.build, flags.run, flags.reference);
        (given.tolerance, given.atol) = (flags.tolerance.relative, flags.tolerance.absolute);
        (given.jobs, given.sources) = (flags.jobs, flags.sources);
        let spec = match flags.spec {
            Some(path) => Spec::read(path)?.overridden_by(given),
            None if given == Spec::default() => return Ok(None),
            None => given,
        };
        Ok(Some(Program::new(spec)?))
    }
}
