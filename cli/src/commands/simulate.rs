//! `kerntune simulate`

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, STRATEGIES, Summary, Task, Tuner};
use rayon::prelude::*;
use serde::Serialize;

use crate::error::{At, Result, Status};
use crate::flags::JsonFlag;
use crate::output;
use crate::recorded::{PriorFlag, Priors, Recording};
use crate::table::Table;

/// What a sample takes on the simulated clock: as with a program, far longer than thinking.
const SAMPLE_TIME: Duration = Duration::from_secs(10);
const MOST_RUNS: u64 = 1_000_000;

/// Run the search on recorded spaces, and show how close it comes to their best
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kerntune simulate gemm-a100.json --trials 50 --runs 20 --prior gemm-v100.json"
)]
pub(crate) struct Args {
    /// Kernel Tuner caches, T4 or KTT files, or CSV tables of knobs with the time last; gzipped or not
    #[arg(value_name = "RECORDED", required = true)]
    paths: Vec<PathBuf>,
    /// The distinct schedules that a run tries, those that fail included
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    trials: usize,
    /// How many runs to average
    #[arg(long, value_name = "R", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=MOST_RUNS))]
    runs: u64,
    /// The seed of the first run. Each further run takes the next
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How the next schedule is chosen
    #[arg(long, value_name = "NAME", default_value = STRATEGIES[0], value_parser = PossibleValuesParser::new(STRATEGIES))]
    strategy: String,
    #[command(flatten)]
    prior: PriorFlag,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Serialize)]
struct Line<'a> {
    recorded: String,
    space_size: u128,
    strategy: &'a str,
    trials: usize,
    runs: u64,
    fraction_of_optimum: f64,
    standard_error: Option<f64>,
}

/// Gives the search the recorded time of what it asks for, and nothing else.
struct Playback<'a> {
    recording: &'a Recording,
    clock: Duration,
}

impl Measurer for Playback<'_> {
    fn now(&self) -> Duration {
        self.clock
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        self.clock += SAMPLE_TIME;
        // The search rounds microseconds, and a recording's unit may be seconds.
        let time = self.recording.time(schedule).map(|time| time * 1e6);
        time.ok_or_else(|| Failure::new(Cause::Crash, "it failed in the recording"))
    }
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let priors = args.prior.read()?;
    let mut table = Table::new([
        "recorded",
        ">schedules",
        ">trials",
        ">runs",
        ">fraction of optimum",
        ">standard error",
    ]);
    for path in &args.paths {
        let line = simulate(&args, path, &priors)?;
        if args.json.on {
            output::json(&line)?;
        } else {
            let error = line
                .standard_error
                .map(|error| format!("{error:.3}"))
                .unwrap_or_default();
            let (size, fraction) = (
                line.space_size.to_string(),
                format!("{:.3}", line.fraction_of_optimum),
            );
            table.row([
                line.recorded,
                size,
                line.trials.to_string(),
                line.runs.to_string(),
                fraction,
                error,
            ]);
        }
    }
    table.print()?;
    Ok(Status::Done)
}

fn simulate<'a>(args: &'a Args, path: &Path, priors: &Priors) -> Result<Line<'a>> {
    let recording = Recording::read(path)?;
    let (space, optimum) = (recording.space().at(path.display())?, recording.optimum());
    let task =
        Task::new(Workload::custom("recorded")?, space.clone()).with_priors(priors.of(&space));
    let tuner = Tuner::new(Target::host())
        .with_strategy(&args.strategy)
        .with_trials(args.trials);
    let fraction = |run: u64| -> Result<f64> {
        let mut playback = Playback {
            recording: &recording,
            clock: Duration::ZERO,
        };
        let tuner = tuner.clone().with_seed(args.seed.wrapping_add(run));
        let outcomes = tuner.tune(vec![task.clone()], &mut playback, None, &mut |_| {})?;
        Ok(outcomes[0]
            .schedule()
            .and_then(|pick| recording.time(pick))
            .map_or(0.0, |time| optimum / time))
    };
    let fractions: Vec<f64> = (0..args.runs)
        .into_par_iter()
        .map(fraction)
        .collect::<Result<_>>()?;
    let runs = args.runs as f64;
    Ok(Line {
        recorded: path.display().to_string(),
        space_size: space.count(),
        strategy: &args.strategy,
        trials: args.trials,
        runs: args.runs,
        fraction_of_optimum: fractions.iter().sum::<f64>() / runs,
        standard_error: Summary::new(&fractions)
            .and_then(|summary| summary.stddev())
            .map(|stddev| stddev / runs.sqrt()),
    })
}
