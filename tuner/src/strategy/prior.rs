//! Results from elsewhere that a search may start from.

use std::collections::BTreeMap;
use std::sync::Arc;

use kerntune_space::internal::Points;
use kerntune_space::{Schedule, Space};
use serde::{Deserialize, Serialize};

/// The times of a kernel's schedules on another device, or for another shape.
///
/// Only their order matters, so any unit will do. Knobs are matched by name, whatever the letter
/// case. The search finds out for itself how far the prior can be trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    results: Arc<[(Schedule, Option<f64>)]>,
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
        let (pairs, points) = (matching_knobs(first, space), Points(space));
        let names: Vec<&str> = first.iter().map(|(name, _)| name).collect();
        let default = points.of(space.default_schedule()).unwrap_or_default();
        let point_of = |schedule: &Schedule| {
            let (mut point, given) = (default.clone(), schedule.iter().collect::<Vec<_>>());
            for &(own, theirs) in &pairs {
                let in_place = given.get(theirs).filter(|(name, _)| *name == names[theirs]);
                if let Some(value) = in_place
                    .map(|(_, value)| *value)
                    .or_else(|| schedule.get(names[theirs]))
                {
                    point[own] = space.knobs()[own].position(value)? as u32;
                }
            }
            points.contains(&point).then_some(point)
        };
        let mut best: BTreeMap<Schedule, Option<f64>> = BTreeMap::new();
        for (schedule, time) in self.results.iter().filter(|_| !pairs.is_empty()) {
            if let Some(point) = point_of(schedule) {
                let entry = best.entry(points.schedule(&point)).or_default();
                *entry = entry.iter().chain(time).copied().reduce(f64::min);
            }
        }
        best.into_iter().collect()
    }
}

/// Pairs the places of the space's knobs with those of the schedule's. Tuners differ in letter case
/// and in prefixes, so `PADDING` stands for `use_padding` where nothing else does.
fn matching_knobs(schedule: &Schedule, space: &Space) -> Vec<(usize, usize)> {
    fn extends(long: &str, short: &str) -> bool {
        long.to_lowercase()
            .ends_with(&format!("_{}", short.to_lowercase()))
    }
    let rules: [fn(&str, &str) -> bool; 3] = [
        |a, b| a == b,
        str::eq_ignore_ascii_case,
        |a, b| extends(a, b) || extends(b, a),
    ];
    let mut free: Vec<(usize, &str)> = schedule.iter().map(|(name, _)| name).enumerate().collect();
    let mut unpaired: Vec<usize> = (0..space.knobs().len()).collect();
    let mut pairs = Vec::new();
    for matches in rules {
        unpaired.retain(|&own| {
            let name = space.knobs()[own].name();
            let found = free.iter().position(|(_, theirs)| matches(name, theirs));
            pairs.extend(found.map(|place| (own, free.remove(place).0)));
            found.is_none()
        });
    }
    pairs
}
