//! A record's figures, as every command's JSON names them.

use kerntune_db::{Estimate, Metrics, Objective, Record};
use serde::Serialize;

/// A figure that could not be had is `null`, as all are without a record.
#[derive(Default, Serialize)]
pub(crate) struct Figures {
    pub(crate) median_us: Option<f64>,
    pub(crate) low_us: Option<f64>,
    pub(crate) high_us: Option<f64>,
    pub(crate) default_us: Option<f64>,
    /// Of the objective.
    pub(crate) value: Option<f64>,
    pub(crate) value_low: Option<f64>,
    pub(crate) value_high: Option<f64>,
    default_value: Option<f64>,
    metrics: Metrics,
    pub(crate) gain: Option<f64>,
    pub(crate) gain_low: Option<f64>,
    pub(crate) gain_high: Option<f64>,
    pub(crate) confirmed: bool,
}

impl Figures {
    pub(crate) fn of(record: &Record) -> Self {
        let (time, gain) = (record.time_us(), record.gain());
        let (value, mut metrics) = (record.value(), record.metrics().clone());
        metrics.extend(time.map(|time| (Objective::TIME.to_owned(), time.value())));
        Self {
            median_us: time.map(Estimate::value),
            low_us: time.and_then(Estimate::low),
            high_us: time.and_then(Estimate::high),
            default_us: record.default_us(),
            value: value.map(Estimate::value),
            value_low: value.and_then(Estimate::low),
            value_high: value.and_then(Estimate::high),
            default_value: record.default_value(),
            metrics,
            gain: gain.map(Estimate::value),
            gain_low: gain.and_then(Estimate::low),
            gain_high: gain.and_then(Estimate::high),
            confirmed: record.confirmed(),
        }
    }
}
