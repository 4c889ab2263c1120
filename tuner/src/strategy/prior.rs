//! Results from elsewhere that a search may start from.

use std::collections::BTreeMap;

use kerntune_space::{Schedule, Space};
use serde::{Deserialize, Serialize};

/// The times of a kernel's schedules on another device, or for another shape.
///
/// Only their order matters, so any unit will do. Knobs are matched by name, whatever the letter
/// case. The search finds out for itself how far the prior can be trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    results: Vec<(Schedule, Option<f64>)>,
}

impl Prior {
    /// Takes each schedule with its time, or with `None` where it failed.
    pub fn new(results: impl IntoIterator<Item = (Schedule, Option<f64>)>) -> Self {
        Prior {
            results: results.into_iter().collect(),
        }
    }

    /// How many schedules of a space it has a result for.
    pub fn overlap(&self, space: &Space) -> usize {
        self.within(space).len()
    }

    /// The results that are schedules of a space, each once, with its best time.
    pub(super) fn within(&self, space: &Space) -> Vec<(Schedule, Option<f64>)> {
        let Some((first, _)) = self.results.first() else {
            return Vec::new();
        };
        let names = matching_names(first, space);
        let mut best: BTreeMap<Schedule, Option<f64>> = BTreeMap::new();
        for (schedule, time) in self.results.iter().filter(|_| !names.is_empty()) {
            let values = names
                .iter()
                .filter_map(|(own, theirs)| Some((own, schedule.get(theirs)?)));
            let default = space.default_schedule().clone();
            let renamed = values.fold(default, |renamed, (own, value)| renamed.with(own, value));
            if let Ok(schedule) = space.validate(&renamed) {
                let entry = best.entry(schedule).or_default();
                *entry = entry.iter().chain(time).copied().reduce(f64::min);
            }
        }
        best.into_iter().collect()
    }
}

/// Pairs the space's knobs with the schedule's. Tuners differ in letter case and in prefixes, so
/// `PADDING` stands for `use_padding` where nothing else does.
fn matching_names<'a>(schedule: &'a Schedule, space: &'a Space) -> Vec<(&'a str, &'a str)> {
    fn extends(long: &str, short: &str) -> bool {
        long.to_lowercase()
            .ends_with(&format!("_{}", short.to_lowercase()))
    }
    let rules: [fn(&str, &str) -> bool; 3] = [
        |a, b| a == b,
        str::eq_ignore_ascii_case,
        |a, b| extends(a, b) || extends(b, a),
    ];
    let mut pairs: Vec<(&str, &str)> = Vec::new();
    for matches in rules {
        for own in space.knobs().iter().map(|knob| knob.name()) {
            let is_free = |theirs: &str| pairs.iter().all(|pair| pair.0 != own && pair.1 != theirs);
            let found = schedule
                .iter()
                .find(|(theirs, _)| is_free(theirs) && matches(own, theirs));
            pairs.extend(found.map(|(theirs, _)| (own, theirs)));
        }
    }
    pairs
}
