//! Times two schedules of each workload in turns, and says which is faster.

use std::fmt;
use std::time::Duration;

use kerntune_db::{Estimate, Objective};
use kerntune_space::{Schedule, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::measurer::{Cause, Failure, Measurer};
use crate::readings::reading;
use crate::statistics::{FEWEST_SAMPLES, Summary, TAIL, TrimmedMean, rounded};

/// The rounds before the first look. There is another whenever they have doubled.
const FIRST_LOOK: usize = 8;
const LOOKS: u32 = 9;
/// With no time given, a row that stays open gets this many rounds, and this long. They find a
/// change of 10% under noise of 10%, with the evidence that dozens of rows need.
const USUAL_ROUNDS: usize = 80;
const USUAL_TIME: Duration = Duration::from_millis(500);

/// What a comparison shows of the second schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is certainly faster, and by more than the threshold as far as can be told.
    Faster,
    /// It is certainly slower, and by more than the threshold as far as can be told.
    Slower,
    /// The two are certainly within the threshold of each other.
    Same,
    /// The noise leaves it open.
    Unclear,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::Unclear => "unclear",
        })
    }
}

/// The times before and after, and how they differ.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    before_us: f64,
    /// The logarithm of after over before.
    change: TrimmedMean,
    tail: f64,
    threshold: f64,
    is_maximized: bool,
}

impl Difference {
    /// The median time before, in microseconds.
    pub fn before_us(&self) -> f64 {
        rounded(self.before_us)
    }

    /// The time after, at the same speed of the machine.
    pub fn after_us(&self) -> f64 {
        rounded(self.before_us * libm::exp(self.change.value))
    }

    /// How much longer it takes after, in percent. The intervals of all the rows of a comparison
    /// hold together with 95% confidence.
    pub fn percent(&self) -> Estimate {
        let percent = |log: f64| rounded(100.0 * libm::expm1(log));
        let bounds = self
            .change
            .bounds(self.tail)
            .map(|(low, high)| (percent(low), percent(high)));
        Estimate::new(percent(self.change.value), bounds)
    }

    /// What the interval allows to be said.
    pub fn verdict(&self) -> Verdict {
        let percent = self.percent();
        let (more, less) = match self.is_maximized {
            true => (Verdict::Faster, Verdict::Slower),
            false => (Verdict::Slower, Verdict::Faster),
        };
        match percent.low().zip(percent.high()) {
            Some((low, _)) if low > 0.0 && percent.value() > self.threshold => more,
            Some((_, high)) if high < 0.0 && percent.value() < -self.threshold => less,
            Some((low, high)) if -self.threshold <= low && high <= self.threshold => Verdict::Same,
            _ => Verdict::Unclear,
        }
    }

    /// Whether the interval lies wholly within the threshold, or wholly beyond it.
    fn is_settled(&self) -> bool {
        let percent = self.percent();
        let beyond = percent
            .low()
            .zip(percent.high())
            .is_some_and(|(low, high)| low > self.threshold || high < -self.threshold);
        beyond || self.verdict() == Verdict::Same
    }
}

/// Compares pairs of schedules, one row at a time.
#[derive(Clone, Debug)]
pub struct Comparison {
    rows: usize,
    threshold: f64,
    timeout: Duration,
    rng: ChaCha8Rng,
    objective: Objective,
}

impl Comparison {
    /// A comparison of so many `rows`, in which times within `threshold` percent are the same.
    /// The more rows there are, the more evidence each needs.
    pub fn new(rows: usize, threshold: f64, timeout: Duration, seed: u64) -> Self {
        Self {
            rows: rows.max(1),
            threshold,
            timeout,
            rng: ChaCha8Rng::seed_from_u64(seed),
            objective: Objective::default(),
        }
    }

    /// Compares this metric in the place of the time. `Faster` then means better.
    #[must_use]
    pub fn with_objective(self, objective: Objective) -> Self {
        Self { objective, ..self }
    }

    fn sample(&self, measurer: &mut dyn Measurer, schedule: &Schedule) -> Result<f64, Failure> {
        let (us, metric) = (
            measurer.sample(schedule, self.timeout)?,
            self.objective.metric(),
        );
        let value = reading(metric, us, &measurer.metrics()).filter(|value| *value > 0.0);
        let detail = || format!("a difference in percent needs a number above zero for `{metric}`");
        value.ok_or_else(|| Failure::new(Cause::NoMetric, detail()))
    }

    /// Samples both schedules in random order, until the verdict is settled or `time` has passed.
    /// It always takes three samples of each.
    pub fn row(
        &mut self,
        measurer: &mut dyn Measurer,
        workload: &Workload,
        schedules: [&Schedule; 2],
        time: Option<Duration>,
    ) -> Result<Difference, Failure> {
        let end = measurer.now() + time.unwrap_or(USUAL_TIME);
        let fewest = time.map_or(USUAL_ROUNDS, |_| FEWEST_SAMPLES);
        measurer.open(workload, self.timeout)?;
        for schedule in schedules {
            measurer
                .build(std::slice::from_ref(schedule), self.timeout)
                .pop()
                .transpose()?;
            measurer.check(schedule, self.timeout)?;
        }
        let began = measurer.now();
        let mut samples = [Vec::new(), Vec::new()];
        let row_tail = TAIL / self.rows as f64;
        loop {
            let first = usize::from(self.rng.random_bool(0.5));
            for side in [first, 1 - first] {
                samples[side].push(self.sample(measurer, schedules[side])?);
            }
            // A schedule is as fast as itself, whatever the noise.
            if schedules[0] == schedules[1] {
                samples[1] = samples[0].clone();
            }
            let rounds = samples[0].len();
            let next_ends = measurer.now() + (measurer.now() - began) / rounds as u32;
            // Half of the chance of a wrong interval goes to the last look, and half to all before.
            if rounds == FIRST_LOOK << LOOKS || (rounds >= fewest && next_ends > end) {
                return Ok(self.difference(&samples, row_tail / 2.0));
            }
            if rounds >= FIRST_LOOK && rounds.is_power_of_two() {
                let difference = self.difference(&samples, row_tail / 2.0 / f64::from(LOOKS));
                if difference.is_settled() {
                    return Ok(difference);
                }
            }
        }
    }

    fn difference(&self, [before, after]: &[Vec<f64>; 2], tail: f64) -> Difference {
        let before_us = Summary::new(before).map_or(f64::NAN, |summary| summary.median().value());
        Difference {
            before_us,
            change: TrimmedMean::log_ratio(after, before),
            tail,
            threshold: self.threshold,
            is_maximized: self.objective.is_maximized(),
        }
    }

    /// The geometric mean of the rows, with a 95% interval of its own.
    pub fn overall(&self, rows: &[Difference]) -> Option<Difference> {
        let change = TrimmedMean::average(rows.iter().map(|row| row.change))?;
        let before_us = libm::exp(
            rows.iter().map(|row| libm::log(row.before_us)).sum::<f64>() / rows.len() as f64,
        );
        Some(Difference {
            before_us,
            change,
            tail: TAIL,
            threshold: self.threshold,
            is_maximized: self.objective.is_maximized(),
        })
    }
}
