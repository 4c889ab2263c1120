//! Robust summaries of samples. Timing noise multiplies, so ratios are worked out on logarithms.

use kerntune_db::Estimate;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

/// The chance of missing on one side that a 95% interval allows.
pub(crate) const TAIL: f64 = 0.025;
/// The fewest samples from which anything is concluded.
pub(crate) const FEWEST_SAMPLES: usize = 3;

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The middle value, or the mean of the middle two.
pub fn median(values: &[f64]) -> Option<f64> {
    let (values, count) = (sorted(values.iter().copied()), values.len());
    let (low, high) = (values[count.checked_sub(1)? / 2], values[count / 2]);
    // Rounded, the mean of 0.1 and 0.2 reads as 0.15.
    let mean = || format!("{:.13e}", f64::midpoint(low, high)).parse().ok();
    if low == high { Some(low) } else { mean() }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn squared_deviations(values: &[f64]) -> f64 {
    let mean = mean(values);
    values
        .iter()
        .map(|value| (value - mean) * (value - mean))
        .sum()
}

/// Rounds to six significant digits, which is finer than any timing.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

fn estimate(value: f64, interval: Option<(f64, f64)>) -> Estimate {
    let interval = interval.map(|(low, high)| (rounded(low), rounded(high)));
    Estimate::new(rounded(value), interval)
}

/// The mean of the values within `reach` of the median. Of two middle values the lower counts,
/// as a disturbance only ever adds time.
pub(crate) fn skipped_mean(values: &mut [f64], reach: f64) -> f64 {
    let (_, &mut middle, _) = values.select_nth_unstable_by((values.len() - 1) / 2, f64::total_cmp);
    let near = values
        .iter()
        .filter(|value| (**value - middle).abs() <= reach);
    let (sum, count) = near.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// A 20% trimmed mean and its standard error, after Tukey and McLaughlin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrimmedMean {
    pub(crate) value: f64,
    error: f64,
    kept: usize,
}

impl TrimmedMean {
    /// `values` must not be empty.
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let values = sorted(values);
        let cut = values.len() / 5;
        let inner = &values[cut..values.len() - cut];
        let kept = inner.len();
        let winsorized: Vec<f64> = values
            .iter()
            .map(|v| v.clamp(inner[0], inner[kept - 1]))
            .collect();
        let variance = squared_deviations(&winsorized) / (kept * (kept - 1)) as f64;
        Self {
            value: mean(inner),
            error: variance.sqrt(),
            kept,
        }
    }

    /// The logarithm of the ratio of `above` to `below`, which were sampled in turns.
    pub(crate) fn log_ratio(above: &[f64], below: &[f64]) -> Self {
        Self::of(above.iter().zip(below).map(|(a, b)| libm::log(a / b)))
    }

    /// The mean of independent means. It claims no more degrees of freedom than the poorest has.
    pub(crate) fn average(means: impl ExactSizeIterator<Item = Self>) -> Option<Self> {
        let count = means.len() as f64;
        let sum = means.reduce(|a, b| Self {
            value: a.value + b.value,
            error: libm::hypot(a.error, b.error),
            kept: a.kept.min(b.kept),
        })?;
        Some(Self {
            value: sum.value / count,
            error: sum.error / count,
            ..sum
        })
    }

    /// The bounds that the true value passes with chance `tail` on each side.
    pub(crate) fn bounds(&self, tail: f64) -> Option<(f64, f64)> {
        if self.kept < FEWEST_SAMPLES {
            return None;
        }
        let student = StudentsT::new(0.0, 1.0, (self.kept - 1) as f64).ok()?;
        // Rounding hides the last bits, in which one platform's `ln` differs from another's.
        let reach = rounded(student.inverse_cdf(1.0 - tail)) * self.error;
        Some((self.value - reach, self.value + reach))
    }

    /// Undoes the logarithm, on the value and on its bounds.
    pub(crate) fn exp(&self, tail: f64) -> Estimate {
        let bounds = self
            .bounds(tail)
            .map(|(low, high)| (libm::exp(low), libm::exp(high)));
        estimate(libm::exp(self.value), bounds)
    }
}

/// The ratio of two schedules that were sampled in turns, with its 95% interval.
pub fn paired_ratio(above: &[f64], below: &[f64]) -> Estimate {
    TrimmedMean::log_ratio(above, below).exp(0.025)
}

/// What a run of samples of one schedule shows, in the samples' unit.
#[derive(Clone, Debug)]
pub struct Summary {
    sorted: Vec<f64>,
}

impl Summary {
    /// Summarises samples, if there are any.
    pub fn new(samples: &[f64]) -> Option<Self> {
        (!samples.is_empty()).then(|| Self {
            sorted: sorted(samples.iter().copied()),
        })
    }

    /// How many samples there are.
    pub fn samples(&self) -> usize {
        self.sorted.len()
    }

    /// The median, with its 95% interval where there are three samples or more.
    pub fn median(&self) -> Estimate {
        let exact = self.exact_median();
        estimate(exact.value(), exact.low().zip(exact.high()))
    }

    /// The same with all its digits, which a size in bytes needs.
    pub(crate) fn exact_median(&self) -> Estimate {
        let count = self.samples();
        let median = f64::midpoint(self.sorted[(count - 1) / 2], self.sorted[count / 2]);
        let interval = self.order_interval().or_else(|| {
            let samples = self.sorted.iter().copied();
            let (low, high) = if self.sorted[0] > 0.0 {
                let (low, high) = TrimmedMean::of(samples.map(libm::log)).bounds(TAIL)?;
                (libm::exp(low), libm::exp(high))
            } else {
                TrimmedMean::of(samples).bounds(TAIL)?
            };
            Some((low.min(median), high.max(median)))
        });
        Estimate::new(median, interval)
    }

    /// The interval that assumes nothing about the noise. It needs six samples.
    fn order_interval(&self) -> Option<(f64, f64)> {
        let count = self.samples();
        let below = Binomial::new(0.5, count as u64).ok()?;
        let ranks: Vec<usize> = (0..count / 2).collect();
        let rank = ranks
            .partition_point(|&rank| below.cdf(rank as u64) <= TAIL)
            .checked_sub(1)?;
        Some((self.sorted[rank], self.sorted[count - 1 - rank]))
    }

    /// The smallest sample.
    pub fn min(&self) -> f64 {
        rounded(self.sorted[0])
    }

    /// The largest sample.
    pub fn max(&self) -> f64 {
        rounded(self.sorted[self.samples() - 1])
    }

    /// The arithmetic mean.
    pub fn mean(&self) -> f64 {
        rounded(mean(&self.sorted))
    }

    /// The sample standard deviation, where there are two samples or more.
    pub fn stddev(&self) -> Option<f64> {
        let freedom = self.samples() - 1;
        (freedom > 0).then(|| rounded((squared_deviations(&self.sorted) / freedom as f64).sqrt()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_s_interval_has_the_ranks_of_the_sign_test() {
        for (count, low, high) in [
            (6, 1.0, 6.0),
            (10, 2.0, 9.0),
            (20, 6.0, 15.0),
            (100, 40.0, 61.0),
        ] {
            let samples: Vec<f64> = (1..=count).rev().map(f64::from).collect();
            let median = Summary::new(&samples).unwrap().median();
            assert_eq!(
                median,
                Estimate::new(f64::from(count + 1) / 2.0, Some((low, high)))
            );
        }
    }

    #[test]
    fn three_samples_have_an_interval_and_two_have_none() {
        // The logarithms are 0, ln 2 and ln 4, and t with two degrees of freedom is 4.30265.
        let reach = 2.0_f64.powf(4.30265 / 3.0_f64.sqrt());
        let median = Summary::new(&[4.0, 1.0, 2.0]).unwrap().median();
        assert!((median.low().unwrap() - 2.0 / reach).abs() < 1e-4);
        assert!((median.high().unwrap() - 2.0 * reach).abs() < 1e-3);
        assert_eq!(
            Summary::new(&[1.0, 2.0]).unwrap().median(),
            Estimate::new(1.5, None)
        );
    }

    #[test]
    fn a_summary_has_the_usual_moments() {
        let summary = Summary::new(&[2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0]).unwrap();
        assert_eq!(
            (summary.min(), summary.max(), summary.mean()),
            (2.0, 9.0, 5.0)
        );
        assert_eq!(summary.stddev(), Some(2.13809));
    }

    #[test]
    fn a_trimmed_mean_ignores_an_outlier() {
        // Winsorized, these are 2 2 3 4 4: their squared deviations sum to 4, over 3 · 2.
        let mean = TrimmedMean::of([1.0, 2.0, 3.0, 4.0, 500.0]);
        assert_eq!(mean.value, 3.0);
        assert!((mean.error - (4.0_f64 / 6.0).sqrt()).abs() < 1e-12);
    }

    #[test]
    fn of_two_values_that_disagree_the_lower_counts() {
        assert_eq!(skipped_mean(&mut [5.0, 1.0], 0.5), 1.0);
        assert_eq!(skipped_mean(&mut [1.25, 1.0], 0.5), 1.125);
    }
}
