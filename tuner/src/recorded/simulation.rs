//! Runs the search on a recording.

use std::thread;
use std::time::Duration;

use kerntune_space::{Schedule, Space, Workload};

use super::recording::Recording;
use crate::error::TuneError;
use crate::measurer::{Cause, Failure, Measurer};
use crate::statistics::Summary;
use crate::strategy::Prior;
use crate::task::Task;
use crate::tuner::Tuner;

/// What a sample takes on the simulated clock: as with a program, far longer than thinking.
const SAMPLE_TIME: Duration = Duration::from_secs(10);

/// How near the search came to a recording's best.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// The mean, over the runs, of the best time over that of the pick.
    pub fraction_of_optimum: f64,
    /// Of that mean, where there are two runs or more.
    pub standard_error: Option<f64>,
}

/// Tunes the recording's space once with each seed, on all cores.
pub fn simulate(
    recording: &Recording,
    space: Space,
    priors: Vec<Prior>,
    tuner: &Tuner,
    seeds: &[u64],
) -> Result<Score, TuneError> {
    let workload = Workload::custom("recorded").expect("a name alone is a workload");
    let (task, optimum) = (
        Task::new(workload, space).with_priors(priors),
        recording.optimum(),
    );
    let fraction = |seed: &u64| -> Result<f64, TuneError> {
        let mut times = RecordedTimes {
            recording,
            clock: Duration::ZERO,
        };
        let tuner = tuner.clone().with_seed(*seed);
        let outcomes = tuner.tune(vec![task.clone()], &mut times, None, &mut |_| {})?;
        let time = outcomes[0].schedule().and_then(|pick| recording.time(pick));
        Ok(time.map_or(0.0, |time| optimum / time))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let shares: Result<Vec<Vec<f64>>, TuneError> = thread::scope(|scope| {
        let threads: Vec<_> = seeds
            .chunks(seeds.len().div_ceil(cores).max(1))
            .map(|share| scope.spawn(|| share.iter().map(&fraction).collect()))
            .collect();
        let ends = threads.into_iter().map(|thread| thread.join());
        ends.map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let (fractions, runs) = (shares?.concat(), seeds.len() as f64);
    let stddev = Summary::new(&fractions).and_then(|summary| summary.stddev());
    Ok(Score {
        fraction_of_optimum: fractions.iter().sum::<f64>() / runs,
        standard_error: stddev.map(|stddev| stddev / runs.sqrt()),
    })
}

/// Gives the search the recorded time of what it asks for, and nothing else.
struct RecordedTimes<'a> {
    recording: &'a Recording,
    clock: Duration,
}

impl Measurer for RecordedTimes<'_> {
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
