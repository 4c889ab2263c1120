//! How the trials of a workload stand against each other, in the objectives of their run.

use kerntune_db::Objective;

use crate::history::{TaskHistory, TrialHistory};

impl TaskHistory {
    /// Whether the values of the first objective are all above zero.
    pub fn has_ratios(&self) -> bool {
        self.trials
            .iter()
            .filter_map(|trial| trial.value)
            .all(|value| value > 0.0)
    }

    /// For each trial that works, how many times worse it is than the best. Without ratios, the
    /// best costs 1 and the worst 2.
    pub fn costs(&self, objective: &Objective) -> Vec<Option<f64>> {
        let values = || self.trials.iter().filter_map(|trial| trial.value);
        let (least, most) = (
            values().fold(f64::MAX, f64::min),
            values().fold(f64::MIN, f64::max),
        );
        let best = if objective.is_maximized() {
            most
        } else {
            least
        };
        let cost = |value: f64| match least > 0.0 {
            true => (value / best).max(best / value),
            false => 1.0 + (value - best).abs() / (most - least).max(f64::MIN_POSITIVE),
        };
        self.trials
            .iter()
            .map(|trial| trial.value.map(cost))
            .collect()
    }

    /// For each trial, whether it works and no other is as good in every objective and better in one.
    pub fn front(&self, objectives: &[Objective]) -> Vec<bool> {
        let costs = |(number, trial): (usize, &TrialHistory)| {
            let cost = |objective: &Objective| {
                Some(objective.cost(*trial.metrics.get(objective.metric())?))
            };
            let costs: Option<Vec<f64>> = objectives.iter().map(cost).collect();
            Some((trial.value.and(costs)?, number))
        };
        let mut order: Vec<_> = self.trials.iter().enumerate().filter_map(costs).collect();
        order.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        // In this order, only an earlier trial can beat a later one.
        let (mut front, mut is_on) = (Vec::<Vec<f64>>::new(), vec![false; self.trials.len()]);
        for (ours, number) in order {
            let beats = |theirs: &Vec<f64>| {
                *theirs != ours && theirs.iter().zip(&ours).all(|(a, b)| a <= b)
            };
            is_on[number] = !front.iter().rev().any(beats);
            if is_on[number] && front.last() != Some(&ours) {
                front.push(ours);
            }
        }
        is_on
    }
}
