//! `kerntune simulate`

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use kerntune_space::Target;
use kerntune_tuner::internal::STRATEGIES;
use kerntune_tuner::internal::simulate;
use kerntune_tuner::{Recording, Tuner};
use serde::Serialize;

use crate::error::{Result, Status};
use crate::flags::GlobalFlags;
use crate::output;
use crate::priors::{PriorFlag, Priors};
use crate::table::Table;

const MOST_RUNS: u64 = 1_000_000;

/// Run the search on recorded spaces, and show how close it comes to their best
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kerntune simulate gemm-a100.json --trials 50 --runs 20 --prior gemm-v100.json"
)]
pub(crate) struct Args {
    /// Logs, Kernel Tuner caches, T4 or KTT files, or CSV tables of knobs and times; gzipped or not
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
}

#[derive(Serialize)]
struct ScoreRow<'a> {
    recorded: String,
    space_size: u128,
    strategy: &'a str,
    trials: usize,
    runs: u64,
    fraction_of_optimum: f64,
    standard_error: Option<f64>,
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    let priors = Priors::read(&args.prior.paths)?;
    let mut table = Table::new([
        "recorded",
        ">schedules",
        ">trials",
        ">runs",
        ">fraction of optimum",
        ">standard error",
    ]);
    for path in &args.paths {
        let line = score(&args, path, &priors)?;
        if global.json {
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

fn score<'a>(args: &'a Args, path: &Path, priors: &Priors) -> Result<ScoreRow<'a>> {
    let recording = Recording::read(path)?;
    let space = recording.space()?;
    let (space_size, priors) = (space.count(), priors.of(&space));
    let tuner = Tuner::new(Target::host())
        .with_strategy(&args.strategy)
        .with_trials(args.trials);
    let seeds: Vec<_> = (0..args.runs)
        .map(|run| args.seed.wrapping_add(run))
        .collect();
    let score = simulate(&recording, space, priors, &tuner, &seeds)?;
    Ok(ScoreRow {
        recorded: path.display().to_string(),
        space_size,
        strategy: &args.strategy,
        trials: args.trials,
        runs: args.runs,
        fraction_of_optimum: score.fraction_of_optimum,
        standard_error: score.standard_error,
    })
}
