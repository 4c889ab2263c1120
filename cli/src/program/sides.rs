//! Two builds of a program as one measurer, for a comparison.

use std::time::{Duration, Instant};

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure, Measurer};

use super::runner::{Commands, Runner};
use super::template::{Filling, Template};
use crate::error::Result;

/// The runners before and after, which the two [`schedules`](Self::schedules) stand for.
pub(crate) struct Sides {
    runners: [Runner; 2],
    /// Whether the workload's first run printed its time. A wall time can't be compared with that.
    times_itself: Option<bool>,
}

impl Sides {
    pub(crate) fn new(
        before: &str,
        after: &str,
        workloads: &[Workload],
        began: Instant,
    ) -> Result<Self> {
        let runner = |flag, command| {
            let run = Template::parse(flag, command)?;
            for workload in workloads {
                run.check(Filling {
                    workload,
                    schedule: &Schedule::default(),
                    exe: None,
                })?;
            }
            Runner::new(
                Commands {
                    build: None,
                    run,
                    reference: None,
                    tolerance: None,
                    jobs: 1,
                },
                began,
            )
        };
        Ok(Self {
            runners: [runner("--before", before)?, runner("--after", after)?],
            times_itself: None,
        })
    }

    pub(crate) fn schedules() -> [Schedule; 2] {
        ["before", "after"].map(|side| Schedule::default().with("side", side))
    }
}

impl Measurer for Sides {
    fn now(&self) -> Duration {
        self.runners[0].now()
    }

    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure> {
        self.times_itself = None;
        self.runners
            .iter_mut()
            .try_for_each(|runner| runner.open(workload, limit))
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        let is_after = *schedule == Self::schedules()[1];
        let runner = &mut self.runners[usize::from(is_after)];
        let (mut finished, us) = runner.run(&Schedule::default(), limit)?;
        if *self.times_itself.get_or_insert(finished.times_itself()) != finished.times_itself() {
            let cause = "some runs print a `time_us=` line and others don't";
            return Err(finished.failure(Cause::WrongResult, cause));
        }
        Ok(us)
    }
}
