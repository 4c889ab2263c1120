//! A machine whose true times are known.

use std::time::{Duration, SystemTime};

use kerntune_space::{Knob, Schedule, Space, Target, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, Outcome, Task, Tuner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Its samples have 10% noise, one in 50 takes five times as long, and its speed drifts by a few
/// percent and jumps by a factor of two about every 200 samples.
pub(crate) struct Machine {
    /// The true time of each schedule of a workload with `n=1`, in microseconds. The first is the
    /// default, and one whose time is NaN crashes.
    pub(crate) times: Vec<f64>,
    pub(crate) steady: bool,
    /// The workload's `n`, and the schedule, of each sample.
    pub(crate) sampled: Vec<(u32, usize)>,
    /// It is interrupted once it has taken so many samples.
    pub(crate) stop_at: Option<usize>,
    pub(crate) jobs: usize,
    pub(crate) clock: Duration,
    size: u32,
    drift: f64,
    slowed: bool,
    rng: ChaCha8Rng,
}

impl Machine {
    pub(crate) fn new(times: Vec<f64>, seed: u64) -> Self {
        Self {
            times,
            steady: false,
            sampled: Vec::new(),
            stop_at: None,
            jobs: 1,
            clock: Duration::ZERO,
            size: 1,
            drift: 0.0,
            slowed: false,
            rng: ChaCha8Rng::seed_from_u64(!seed),
        }
    }

    /// A workload that takes `size` times as long.
    pub(crate) fn task(&self, size: u32) -> Task {
        let space = Space::builder()
            .knob(Knob::new("id", 0..self.times.len()))
            .build()
            .unwrap();
        Task::new(
            Workload::custom(&format!("simulated n={size}")).unwrap(),
            space,
        )
    }

    /// Tunes the workload of size 1, with no database.
    pub(crate) fn tune(&mut self, tuner: &Tuner) -> Outcome {
        tuner
            .tune(vec![self.task(1)], self, None, &mut |_| {})
            .unwrap()
            .remove(0)
    }

    pub(crate) fn time(&mut self, id: usize) -> f64 {
        if !self.steady {
            self.drift = 0.995 * self.drift + 0.007 * self.normal();
            self.slowed ^= self.rng.random_bool(1.0 / 200.0);
        }
        let speed = self.drift.exp() * if self.slowed { 2.0 } else { 1.0 };
        let outlier = if self.rng.random_bool(0.02) { 5.0 } else { 1.0 };
        self.times[id] * f64::from(self.size) * speed * outlier * (0.1 * self.normal()).exp()
    }

    /// Box and Muller's transform.
    fn normal(&mut self) -> f64 {
        let (radius, turn) = (1.0 - self.rng.random::<f64>(), self.rng.random::<f64>());
        (-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * turn).cos()
    }
}

impl Measurer for Machine {
    fn now(&self) -> Duration {
        self.clock
    }

    fn date(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn open(&mut self, workload: &Workload, _: Duration) -> Result<(), Failure> {
        self.size = workload.params().next().unwrap().1.parse().unwrap();
        Ok(())
    }

    fn jobs(&self) -> usize {
        self.jobs
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        if self.stop_at == Some(self.sampled.len()) {
            return Err(Failure::new(Cause::Interrupted, "as planned"));
        }
        self.sampled.push((self.size, id(schedule)));
        let us = self.time(id(schedule));
        if us.is_nan() {
            return Err(Failure::new(Cause::Crash, "as planned"));
        }
        let took = Duration::from_micros(us as u64);
        self.clock += Duration::from_micros(took.min(limit).as_micros() as u64);
        if took > limit {
            Err(Failure::new(Cause::Timeout, "too slow"))
        } else {
            Ok(us)
        }
    }
}

pub(crate) fn id(schedule: &Schedule) -> usize {
    schedule.get("id").unwrap().as_int().unwrap() as usize
}

pub(crate) fn tuner(seed: u64) -> Tuner {
    Tuner::new(Target::host()).with_seed(seed)
}

/// `count` times that spread evenly in ratio from `fastest` to twice that, in random order.
pub(crate) fn spread(count: usize, fastest: f64, seed: u64) -> Vec<f64> {
    use rand::seq::SliceRandom;
    let mut times: Vec<f64> = (0..count)
        .map(|rank| fastest * (rank as f64 / (count - 1) as f64).exp2())
        .collect();
    times.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    times
}
