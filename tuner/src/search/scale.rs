//! The scale on which an objective's values are compared. On it, less is better.

use kerntune_db::Objective;

use crate::statistics::TrimmedMean;

/// Keeps sums of squares finite, whatever a program prints.
const FARTHEST: f64 = 1e12;

#[derive(Clone, Copy)]
pub(super) struct Scale {
    sign: f64,
    /// Values above zero are compared by their ratios. Others are compared by their differences,
    /// as parts of this typical size.
    unit: Option<f64>,
}

impl Scale {
    pub(super) fn new(objective: &Objective) -> Self {
        Self {
            sign: objective.cost(1.0),
            unit: None,
        }
    }

    /// A scale of differences for values such as these.
    pub(super) fn linear(self, values: impl Iterator<Item = f64>) -> Self {
        let mut sizes: Vec<f64> = values
            .map(f64::abs)
            .filter(|size| size.is_normal())
            .collect();
        sizes.sort_unstable_by(f64::total_cmp);
        let unit = Some(sizes.get(sizes.len() / 4).copied().unwrap_or(1.0));
        Self { unit, ..self }
    }

    pub(super) fn is_linear(self) -> bool {
        self.unit.is_some()
    }

    pub(super) fn place(self, value: f64) -> f64 {
        let linear = |unit: f64| (value / unit).clamp(-FARTHEST, FARTHEST);
        self.sign * self.unit.map_or_else(|| libm::log(value), linear)
    }

    pub(super) fn value(self, place: f64) -> f64 {
        let place = self.sign * place;
        self.unit
            .map_or_else(|| libm::exp(place), |unit| place * unit)
    }

    /// A number above zero that grows with the place. For a time, it is the time.
    pub(super) fn cost(self, place: f64) -> f64 {
        libm::exp(self.unit.map_or(place, |_| libm::asinh(place)))
    }

    /// How far `ours` lie ahead of `theirs`, which were sampled in turns with them.
    pub(super) fn lead(self, ours: &[f64], theirs: &[f64]) -> TrimmedMean {
        if self.is_linear() {
            let pairs = ours.iter().zip(theirs);
            TrimmedMean::of(pairs.map(|(&ours, &theirs)| self.place(theirs) - self.place(ours)))
        } else if self.sign > 0.0 {
            TrimmedMean::log_ratio(theirs, ours)
        } else {
            TrimmedMean::log_ratio(ours, theirs)
        }
    }
}
