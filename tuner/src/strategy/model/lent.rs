//! The trials of earlier workloads, which the model takes for noisier trials of this one.

use std::collections::HashMap;

use kerntune_space::{Schedule, Space};

use crate::strategy::interface::Observation;
use crate::strategy::prior::Prior;

/// The variance that being another workload's adds to a trial's score.
pub(super) const MISMATCH: f32 = 0.3;

#[derive(Default)]
pub(super) struct Lent {
    /// Each schedule, the workload that lends it, and its time there.
    trials: Vec<(Schedule, usize, Option<f64>)>,
    lenders: usize,
}

impl Lent {
    pub(super) fn new(earlier: &[Prior], space: &Space) -> Self {
        let mut trials = Vec::new();
        for (lender, prior) in earlier.iter().enumerate() {
            let within = prior.within(space).into_iter();
            trials.extend(within.map(|(schedule, time)| (schedule, lender, time)));
        }
        Self {
            trials,
            lenders: earlier.len(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.trials.is_empty()
    }

    pub(super) fn schedule(&self, trial: usize) -> &Schedule {
        &self.trials[trial].0
    }

    /// Each trial's cost on the scale of `history`. A workload's scale comes from the schedules
    /// that both have timed, such as its winner, or else from the best of each.
    pub(super) fn costs(&self, history: &[Observation]) -> Vec<Option<f64>> {
        let own: HashMap<&Schedule, f64> = history
            .iter()
            .filter_map(|seen| Some((&seen.schedule, seen.cost?)))
            .collect();
        let scale = |lender: usize| {
            let theirs = self.trials.iter().filter(|trial| trial.1 == lender);
            let timed = || {
                theirs
                    .clone()
                    .filter_map(|(schedule, _, time)| Some((schedule, (*time)?)))
            };
            let mut ratios: Vec<f64> = timed()
                .filter_map(|(schedule, time)| Some(own.get(schedule)? / time))
                .collect();
            ratios.sort_by(f64::total_cmp);
            ratios.get(ratios.len() / 2).copied().or_else(|| {
                let best = own.values().copied().reduce(f64::min)?;
                Some(best / timed().map(|(_, time)| time).reduce(f64::min)?)
            })
        };
        let scales: Vec<f64> = (0..self.lenders)
            .map(|lender| scale(lender).unwrap_or(1.0))
            .collect();
        let cost = |&(_, lender, time): &(_, usize, Option<f64>)| Some(time? * scales[lender]);
        self.trials.iter().map(cost).collect()
    }
}
