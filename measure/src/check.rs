//! Holds many schedules of a workload against the reference.

use std::time::Duration;

use kerntune_space::{Schedule, Space, Workload, WorkloadError};
use kerntune_tuner::{Cause, Failure, Measurer};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::device;
use crate::error::failing;
use crate::worker::{Connection, Contents};

/// How many shapes are drawn from inside a range, besides its two ends.
const INNER_SHAPES: usize = 2;

/// Which schedules to check.
#[derive(Clone, Debug)]
pub enum Selection {
    /// The whole space.
    All,
    /// So many: the default, and a uniform sample.
    Sample(usize),
    /// Just this one.
    One(Schedule),
}

/// What the check of one workload found.
#[derive(Debug, Default)]
pub struct Checked {
    /// How many schedules were checked.
    pub schedules: usize,
    /// The first failure of each that failed.
    pub failures: Vec<FailedCheck>,
}

/// A schedule that failed.
#[derive(Debug, Serialize)]
pub struct FailedCheck {
    /// The schedule.
    pub schedule: Schedule,
    /// The workload, or one shape of its range.
    pub shape: Workload,
    /// What was wrong.
    pub cause: String,
}

/// Checks the selected schedules. It fails only where the workload can't be set up.
pub fn check(
    worker: &mut Connection,
    workload: &Workload,
    selection: Selection,
    seed: u64,
) -> Result<Checked, Failure> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let schedules = selection.of(&device::space(workload, worker.target())?, &mut rng);
    let mut failures: Vec<Option<FailedCheck>> = schedules.iter().map(|_| None).collect();
    for shape in shapes(workload, &mut rng).map_err(failing(Cause::Setup))? {
        // Whole numbers show a dropped element, and random ones a loss of precision.
        for is_random in [false, true] {
            worker.open_with(&shape, Contents { is_random, seed }, Duration::MAX)?;
            let pending = schedules.iter().zip(&mut failures);
            for (schedule, failure) in pending.filter(|(_, failure)| failure.is_none()) {
                let Err(failed) = worker.check(schedule, Duration::MAX) else {
                    continue;
                };
                if matches!(failed.cause(), Cause::Setup | Cause::Interrupted) {
                    return Err(failed);
                }
                *failure = Some(FailedCheck {
                    schedule: schedule.clone(),
                    shape: shape.clone(),
                    cause: failed.detail().to_owned(),
                });
            }
        }
    }
    Ok(Checked {
        schedules: schedules.len(),
        failures: failures.into_iter().flatten().collect(),
    })
}

/// The same for a user's program, whose runner has the workload as a task. Each schedule is built
/// and run once, and its result is judged as in tuning.
pub fn check_program(
    runner: &mut dyn Measurer,
    (workload, space): (&Workload, &Space),
    selection: Selection,
    seed: u64,
    timeout: Duration,
) -> Result<Checked, Failure> {
    let schedules = selection.of(space, &mut ChaCha8Rng::seed_from_u64(seed));
    let (mut working, mut failures) = (Vec::new(), Vec::new());
    runner.open(workload, timeout)?;
    for batch in schedules.chunks(runner.jobs()) {
        for (schedule, built) in batch.iter().zip(runner.build(batch, timeout)) {
            match built.and_then(|()| runner.sample(schedule, timeout)) {
                Ok(_) => working.push(schedule),
                Err(failure) if matches!(failure.cause(), Cause::Fatal | Cause::Interrupted) => {
                    return Err(failure);
                }
                Err(failure) => failures.push((schedule, failure)),
            }
        }
    }
    let wrong = runner.review(&working, true, timeout)?.wrong.into_iter();
    failures.extend(wrong.map(|(place, failure)| (working[place], failure)));
    let failures = failures.into_iter().map(|(schedule, failure)| FailedCheck {
        schedule: schedule.clone(),
        shape: workload.clone(),
        cause: failure.to_string(),
    });
    Ok(Checked {
        schedules: schedules.len(),
        failures: failures.collect(),
    })
}

impl Selection {
    fn of(self, space: &Space, rng: &mut ChaCha8Rng) -> Vec<Schedule> {
        match self {
            Self::All => space.iter().collect(),
            Self::One(schedule) => vec![schedule],
            Self::Sample(count) => {
                let default = space.default_schedule();
                let others = space.sample(count, rng.random()).into_iter();
                let others = others.filter(|schedule| schedule != default);
                [default.clone()]
                    .into_iter()
                    .chain(others)
                    .take(count)
                    .collect()
            }
        }
    }
}

/// The workload itself, or the ends of its range and some shapes between.
fn shapes(workload: &Workload, rng: &mut ChaCha8Rng) -> Result<Vec<Workload>, WorkloadError> {
    if !workload.is_range() {
        return Ok(vec![workload.clone()]);
    }
    let extents = workload.extents();
    let (least, most) = extents
        .iter()
        .map(|extent| (*extent.start(), *extent.end()))
        .unzip();
    let inner = (0..INNER_SHAPES).map(|_| {
        extents
            .iter()
            .map(|extent| rng.random_range(extent.clone()))
            .collect()
    });
    [least, most]
        .into_iter()
        .chain(inner)
        .map(|shape: Vec<u64>| workload.with_extents(&shape))
        .collect()
}
