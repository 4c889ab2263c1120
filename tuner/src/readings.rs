//! The times and metrics of all the samples of one schedule.

use std::collections::BTreeMap;

use kerntune_db::{Metrics, Objective};

use crate::statistics::median;

#[derive(Default)]
pub(crate) struct Readings {
    times: Vec<f64>,
    metrics: BTreeMap<String, Vec<f64>>,
}

/// A metric of one sample.
pub(crate) fn reading(metric: &str, us: f64, metrics: &Metrics) -> Option<f64> {
    match metric {
        Objective::TIME => Some(us),
        _ => metrics
            .get(metric)
            .copied()
            .filter(|value| value.is_finite()),
    }
}

impl Readings {
    pub(crate) fn add(&mut self, us: f64, metrics: Metrics) {
        self.times.push(us);
        for (name, value) in metrics.into_iter().filter(|(_, value)| value.is_finite()) {
            self.metrics.entry(name).or_default().push(value);
        }
    }

    pub(crate) fn of(&self, metric: &str) -> &[f64] {
        match metric {
            Objective::TIME => &self.times,
            _ => self.metrics.get(metric).map_or(&[], Vec::as_slice),
        }
    }

    pub(crate) fn median(&self, metric: &str) -> Option<f64> {
        median(self.of(metric))
    }

    pub(crate) fn varies(&self, metric: &str) -> bool {
        self.of(metric).windows(2).any(|pair| pair[0] != pair[1])
    }

    /// Of each metric but the time.
    pub(crate) fn medians(&self) -> Metrics {
        let all = self.metrics.iter();
        all.filter_map(|(name, values)| Some((name.clone(), median(values)?)))
            .collect()
    }
}
