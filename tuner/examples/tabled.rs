//! Runs the search on a table of made-up or recorded objectives, for `benchmarks/against_optuna.py`.
//!
//!     cargo run --release -p kerntune-tuner --example tabled -- PROBLEM.json TRIALS RUNS [TRIAL_MS]
//!
//! For each run it prints a line of JSON with the objectives of each trial, or `null` for a failure.

use std::collections::HashMap;
use std::error::Error;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;
use std::{env, fs};

use kerntune_space::{Knob, Schedule, Space, Target, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, Metrics, Objective, Task, Tuner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

#[derive(Deserialize)]
struct Problem {
    knobs: Vec<(String, Vec<i64>)>,
    /// The knobs that matter. If these are all, the rows are the space.
    by: Vec<String>,
    /// Their values, and the objectives, of which less is better.
    rows: Vec<(Vec<i64>, Option<Vec<f64>>)>,
    /// The standard deviation of the error in what the search is told of a schedule.
    noise: f64,
}

struct Table<'a> {
    by: &'a [String],
    rows: &'a HashMap<Vec<i64>, Option<Vec<f64>>>,
    step: Duration,
    noise: f64,
    clock: Duration,
    last: Option<Vec<f64>>,
    trials: Vec<Option<Vec<f64>>>,
}

impl Table<'_> {
    fn row(&self, schedule: &Schedule) -> Option<Vec<f64>> {
        let values = self.by.iter().map(|name| schedule.get(name)?.as_int());
        self.rows.get(&values.collect::<Option<Vec<_>>>()?)?.clone()
    }
}

impl Measurer for Table<'_> {
    fn now(&self) -> Duration {
        self.clock
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn check(&mut self, schedule: &Schedule, _: Duration) -> Result<(), Failure> {
        self.trials.push(self.row(schedule));
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        (self.clock, self.last) = (self.clock + self.step, self.row(schedule));
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut rng = ChaCha8Rng::seed_from_u64(hasher.hash_one(schedule));
        let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
        self.last
            .iter_mut()
            .flatten()
            .for_each(|value| *value *= (self.noise * normal).exp());
        let failure = || Failure::new(Cause::Crash, "it failed in the table");
        self.last.as_ref().map(|_| 1.0).ok_or_else(failure)
    }

    fn metrics(&self) -> Metrics {
        let values = self.last.iter().flatten().enumerate();
        values
            .map(|(at, value)| (format!("y{at}"), *value))
            .collect()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [path, trials, runs, rest @ ..] = &arguments[..] else {
        return Err("usage: tabled PROBLEM.json TRIALS RUNS [TRIAL_MS]".into());
    };
    let step = Duration::from_millis(rest.first().map_or(Ok(10_000), |ms| ms.parse())?);
    let Problem {
        knobs,
        by,
        rows,
        noise,
    } = serde_json::from_str(&fs::read_to_string(path)?)?;
    let mut space = Space::builder();
    for (name, values) in &knobs {
        space = space.knob(Knob::new(name, values.iter().copied()));
    }
    if by.len() == knobs.len() {
        let schedule = |values: &[i64]| {
            (by.iter().zip(values)).fold(Schedule::default(), |all, (name, value)| {
                all.with(name, *value)
            })
        };
        space = space.only(rows.iter().map(|(values, _)| schedule(values)));
    }
    let count = rows
        .iter()
        .find_map(|(_, objectives)| objectives.as_ref())
        .map_or(0, Vec::len);
    let objectives = (0..count).map(|at| Objective::minimize(format!("y{at}")));
    let tuner = Tuner::new(Target::host())
        .with_objectives(objectives)
        .with_trials(trials.parse()?);
    let (task, rows) = (
        Task::new(Workload::custom("tabled")?, space.build()?),
        rows.into_iter().collect(),
    );
    for seed in 0..runs.parse()? {
        let mut table = Table {
            by: &by,
            rows: &rows,
            step,
            noise,
            clock: Duration::ZERO,
            last: None,
            trials: Vec::new(),
        };
        tuner
            .clone()
            .with_seed(seed)
            .tune(vec![task.clone()], &mut table, None, &mut |_| {})?;
        println!("{}", serde_json::to_string(&table.trials)?);
    }
    Ok(())
}
