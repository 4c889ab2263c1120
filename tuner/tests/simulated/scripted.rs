//! A measurer whose answers a test writes.

use std::time::Duration;

use kerntune_db::Db;
use kerntune_space::{Schedule, Space, Workload};
use kerntune_tuner::{Failure, Measurer, Outcome, Remarks, Review, Task, TuneError, Tuner};

type Time<'a> = Box<dyn FnMut(&Schedule) -> Result<f64, Failure> + 'a>;

/// Each sample takes a millisecond of its clock.
pub(crate) struct Scripted<'a> {
    time: Time<'a>,
    pub(crate) review: fn(&[&Schedule], bool) -> Result<Review, Failure>,
    pub(crate) remarks: Remarks,
    pub(crate) check_digest: u64,
    pub(crate) samples: u64,
}

impl<'a> Scripted<'a> {
    pub(crate) fn new(time: impl FnMut(&Schedule) -> Result<f64, Failure> + 'a) -> Self {
        Self {
            time: Box::new(time),
            review: |_, _| Ok(Review::default()),
            remarks: Remarks::default(),
            check_digest: 0,
            samples: 0,
        }
    }

    pub(crate) fn tune(
        &mut self,
        tuner: &Tuner,
        task: Task,
        db: Option<&mut Db>,
    ) -> Result<Outcome, TuneError> {
        Ok(tuner.tune(vec![task], self, db, &mut |_| {})?.remove(0))
    }
}

impl Measurer for Scripted<'_> {
    fn now(&self) -> Duration {
        Duration::from_millis(self.samples)
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        self.samples += 1;
        (self.time)(schedule)
    }

    fn review(
        &mut self,
        working: &[&Schedule],
        is_last: bool,
        _: Duration,
    ) -> Result<Review, Failure> {
        (self.review)(working, is_last)
    }

    fn remarks(&self) -> Remarks {
        self.remarks
    }

    fn check_digest(&self) -> u64 {
        self.check_digest
    }
}

pub(crate) fn workload() -> Workload {
    Workload::custom("scripted n=1").unwrap()
}

/// The knobs are written as for `--knob`.
pub(crate) fn space(knobs: &[&str]) -> Space {
    let add =
        |builder: kerntune_space::SpaceBuilder, knob: &&str| builder.knob(knob.parse().unwrap());
    knobs.iter().fold(Space::builder(), add).build().unwrap()
}

pub(crate) fn task(knobs: &[&str]) -> Task {
    Task::new(workload(), space(knobs))
}

pub(crate) fn pick(outcome: &Outcome) -> String {
    outcome
        .schedule()
        .map(Schedule::to_string)
        .unwrap_or_default()
}
