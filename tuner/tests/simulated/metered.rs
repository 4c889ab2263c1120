//! A measurer with metrics, and how often the intervals of one that is no time are right.

use std::time::Duration;

use kerntune_space::{Knob, Schedule, Space, Target, Workload};
use kerntune_tuner::{Failure, Measurer, Metrics, Objective, Outcome, Task, Tuner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Its samples have the metrics `x` and `y`, and each takes `step` of its clock.
pub(crate) struct Metered<F> {
    measure: F,
    step: Duration,
    pub(crate) samples: Vec<[f64; 2]>,
}

impl<F: FnMut(&Schedule) -> [f64; 2]> Metered<F> {
    pub(crate) fn new(step: Duration, measure: F) -> Self {
        Self {
            measure,
            step,
            samples: Vec::new(),
        }
    }

    pub(crate) fn tune(&mut self, tuner: &Tuner, space: Space) -> Outcome {
        let task = Task::new(Workload::custom("metered").unwrap(), space);
        tuner
            .tune(vec![task], self, None, &mut |_| {})
            .unwrap()
            .remove(0)
    }
}

impl<F: FnMut(&Schedule) -> [f64; 2]> Measurer for Metered<F> {
    fn now(&self) -> Duration {
        self.step * self.samples.len() as u32
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        self.samples.push((self.measure)(schedule));
        Ok(1.0)
    }

    fn metrics(&self) -> Metrics {
        let last = self.samples.last().into_iter().flatten();
        ["x", "y"]
            .map(String::from)
            .into_iter()
            .zip(last.copied())
            .collect()
    }
}

/// A sample from a true median, and from noise whose median is zero.
pub(crate) type Noisy = fn(f64, f64) -> f64;
pub(crate) const RATE: Noisy = |median, noise| median * (0.1 * noise).exp();
pub(crate) const SIGNED: Noisy = |median, noise| median + noise.exp() - 1.0;

/// How often the winner's interval holds its true median, among 16 schedules from `least` to 2 more.
pub(crate) fn value_is_covered(
    runs: u64,
    objective: &Objective,
    least: f64,
    noisy: Noisy,
    step: Duration,
) -> f64 {
    let truth = |schedule: &Schedule| least + (schedule.size("id") * 7 % 16) as f64 / 7.5;
    let covers = |&seed: &u64| {
        let mut rng = ChaCha8Rng::seed_from_u64(!seed);
        let mut noise = || {
            let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
            normal * if rng.random_bool(0.02) { 5.0 } else { 1.0 }
        };
        let tuner = Tuner::new(Target::host())
            .with_seed(seed)
            .with_strategy("exhaustive");
        let space = Space::builder()
            .knob(Knob::new("id", 0..16))
            .build()
            .unwrap();
        let mut metered = Metered::new(step, |schedule: &Schedule| {
            [noisy(truth(schedule), noise()), 0.0]
        });
        let outcome = metered.tune(&tuner.with_objectives([objective.clone()]), space);
        let (value, truth) = (
            outcome.record().unwrap().value().unwrap(),
            truth(outcome.schedule().unwrap()),
        );
        (value.low().unwrap()..=value.high().unwrap()).contains(&truth)
    };
    (0..runs).filter(covers).count() as f64 / runs as f64
}
