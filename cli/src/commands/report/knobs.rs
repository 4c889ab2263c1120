//! Which knobs matter, judged from the trials of a search.

use std::collections::BTreeMap;

use kerntune_space::{Knob, Schedule};
use kerntune_tuner::TaskHistory;

/// A knob with more tried values than this has them put in groups of neighbours.
const MOST_LEVELS: usize = 10;

/// A knob that took several values, as the trials saw it.
pub(super) struct Factor<'a> {
    knob: &'a Knob,
    /// The positions of the tried values, in groups.
    levels: Vec<Vec<usize>>,
    /// The share of the variance of log time that it explains alone, less what chance would.
    pub(super) importance: f64,
}

impl<'a> Factor<'a> {
    /// The factors of a task, the most important first.
    pub(super) fn ranked(task: &'a TaskHistory) -> Vec<Self> {
        let times: Vec<_> = task
            .trials
            .iter()
            .filter_map(|trial| Some((&trial.schedule, trial.us?.ln())))
            .collect();
        let mut factors: Vec<_> = task
            .space
            .knobs()
            .iter()
            .filter_map(|knob| Self::new(knob, &times))
            .collect();
        factors.sort_by(|a, b| b.importance.total_cmp(&a.importance));
        factors
    }

    fn new(knob: &'a Knob, times: &[(&Schedule, f64)]) -> Option<Self> {
        let mut tried: Vec<usize> = times
            .iter()
            .filter_map(|(schedule, _)| position(knob, schedule))
            .collect();
        tried.sort_unstable();
        tried.dedup();
        if tried.len() < 2 {
            return None;
        }
        let levels = tried
            .chunks(tried.len().div_ceil(MOST_LEVELS))
            .map(<[usize]>::to_vec)
            .collect();
        let factor = Self {
            knob,
            levels,
            importance: 0.0,
        };
        let mut groups = BTreeMap::<_, Vec<f64>>::new();
        for (schedule, time) in times {
            groups
                .entry(factor.level(schedule))
                .or_default()
                .push(*time);
        }
        Some(Self {
            importance: explained(&groups.into_values().collect::<Vec<_>>()),
            ..factor
        })
    }

    pub(super) fn name(&self) -> &'a str {
        self.knob.name()
    }

    pub(super) fn level(&self, schedule: &Schedule) -> Option<usize> {
        let position = position(self.knob, schedule)?;
        self.levels
            .iter()
            .position(|level| level.contains(&position))
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = String> {
        self.levels
            .iter()
            .map(|level| match (level.as_slice(), self.knob.values()) {
                ([first, .., last], values) => format!("{}…{}", values[*first], values[*last]),
                (_, values) => values[level[0]].to_string(),
            })
    }
}

fn position(knob: &Knob, schedule: &Schedule) -> Option<usize> {
    knob.position(schedule.get(knob.name())?)
}

/// Adjusted R² of a one-way analysis of variance, so that many levels are no advantage.
fn explained(groups: &[Vec<f64>]) -> f64 {
    let squares = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
    };
    let all = groups.concat();
    let (total, within) = (
        squares(&all),
        groups.iter().map(|group| squares(group)).sum::<f64>(),
    );
    if total == 0.0 {
        return 0.0;
    }
    // With one trial a level there is no other knob to blame, and nothing to adjust by.
    let adjustment = match all.len() - groups.len() {
        0 => 1.0,
        freedom => (all.len() - 1) as f64 / freedom as f64,
    };
    (1.0 - within / total * adjustment).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::explained;

    #[test]
    fn importance_is_the_adjusted_share_of_variance() {
        assert_eq!(explained(&[vec![1.0, 1.0], vec![3.0, 3.0]]), 1.0);
        assert_eq!(explained(&[vec![1.0, 3.0], vec![3.0, 1.0]]), 0.0);
        // Sums of squares of 4 within and 20 in all, on 2 and 3 degrees of freedom.
        assert!((explained(&[vec![0.0, 2.0], vec![4.0, 6.0]]) - 0.7).abs() < 1e-12);
    }
}
