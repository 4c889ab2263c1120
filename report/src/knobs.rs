//! Which knobs matter, judged from the trials of a search.

use kerntune_space::{Knob, Schedule};
use kerntune_tuner::internal::TaskHistory;

/// A knob with more tried values than this has them put in groups of neighbours.
const MOST_LEVELS: usize = 10;

/// A knob that took several values, as the trials saw it.
pub(crate) struct Factor<'a> {
    knob: &'a Knob,
    /// The positions of the tried values, in groups.
    levels: Vec<Vec<usize>>,
    /// The level of each trial that has a response.
    of_trials: Vec<usize>,
    /// The share of the variance of the response that it explains, less what chance would.
    pub(crate) importance: f64,
}

impl<'a> Factor<'a> {
    /// The factors of a response that some trials have, such as log time, the most important first.
    ///
    /// Each is judged on what those before it have left unexplained. Otherwise one strong knob
    /// would drown the rest, and a search's habit of pairing values would pass for an effect.
    pub(crate) fn ranked(
        task: &'a TaskHistory,
        responses: impl Iterator<Item = Option<f64>>,
    ) -> Vec<Self> {
        let known = task.trials.iter().zip(responses);
        let (schedules, mut responses): (Vec<_>, Vec<_>) = known
            .filter_map(|(trial, response)| Some((&trial.schedule, response?)))
            .unzip();
        let knobs = task.space.knobs().iter();
        let mut rest: Vec<_> = knobs
            .filter_map(|knob| Self::new(knob, &schedules))
            .collect();
        let (mut ranked, mut unexplained) = (Vec::new(), 1.0);
        while let Some((at, share)) = (rest
            .iter()
            .map(|factor| explained(&factor.groups(&responses)))
            .enumerate())
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        {
            let factor = rest.remove(at);
            let means: Vec<f64> = factor
                .groups(&responses)
                .iter()
                .map(|group| mean(group))
                .collect();
            for (response, &level) in responses.iter_mut().zip(&factor.of_trials) {
                *response -= means[level];
            }
            ranked.push(Self {
                importance: unexplained * share,
                ..factor
            });
            unexplained *= 1.0 - share;
        }
        ranked.sort_by(|a, b| b.importance.total_cmp(&a.importance));
        ranked
    }

    fn new(knob: &'a Knob, schedules: &[&Schedule]) -> Option<Self> {
        let positions = schedules.iter().map(|schedule| position(knob, schedule));
        let positions: Vec<usize> = positions.collect::<Option<_>>()?;
        let mut tried = positions.clone();
        tried.sort_unstable();
        tried.dedup();
        if tried.len() < 2 {
            return None;
        }
        let size = tried.len().div_ceil(MOST_LEVELS);
        let level = |position: &usize| tried.partition_point(|other| other < position) / size;
        Some(Self {
            knob,
            levels: tried.chunks(size).map(<[usize]>::to_vec).collect(),
            of_trials: positions.iter().map(level).collect(),
            importance: 0.0,
        })
    }

    /// The responses at each level.
    pub(crate) fn groups(&self, responses: &[f64]) -> Vec<Vec<f64>> {
        let mut groups = vec![Vec::new(); self.levels.len()];
        for (&level, &response) in self.of_trials.iter().zip(responses) {
            groups[level].push(response);
        }
        groups
    }

    pub(crate) fn name(&self) -> &'a str {
        self.knob.name()
    }

    pub(crate) fn level(&self, schedule: &Schedule) -> Option<usize> {
        let position = position(self.knob, schedule)?;
        self.levels
            .iter()
            .position(|level| level.contains(&position))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = String> {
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

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Adjusted R² of a one-way analysis of variance, so that many levels are no advantage.
fn explained(groups: &[Vec<f64>]) -> f64 {
    let squares = |values: &[f64]| {
        let mean = mean(values);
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
