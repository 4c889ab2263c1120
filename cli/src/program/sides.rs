//! Two builds of a program as one measurer, for a comparison.

use std::time::{Duration, Instant};

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Failure, Measurer};

use super::runner::{Commands, Runner};
use super::template::{Filling, Template};
use crate::error::Result;

/// The runners before and after, which the two [`schedules`](Self::schedules) stand for.
pub(crate) struct Sides([Runner; 2]);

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
        Ok(Self([
            runner("--before", before)?,
            runner("--after", after)?,
        ]))
    }

    pub(crate) fn schedules() -> [Schedule; 2] {
        ["before", "after"].map(|side| Schedule::default().with("side", side))
    }
}

impl Measurer for Sides {
    fn now(&self) -> Duration {
        self.0[0].now()
    }

    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure> {
        self.0
            .iter_mut()
            .try_for_each(|runner| runner.open(workload, limit))
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        let is_after = *schedule == Self::schedules()[1];
        self.0[usize::from(is_after)].sample(&Schedule::default(), limit)
    }
}
