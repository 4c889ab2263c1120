//! A workload's extents, and how it stands to workloads of other extents.

use std::ops::RangeInclusive;

use super::keys::Role;
use super::line::{self, SplitLine};
use super::{Workload, WorkloadError, custom};

impl Workload {
    /// Whether any extent is a range.
    pub fn is_range(&self) -> bool {
        self.0.canonical.is_range()
    }

    /// The extents of `shape`. For a user's rule, the whole numbers of all of its keys.
    pub fn extents(&self) -> Vec<RangeInclusive<u64>> {
        self.0
            .canonical
            .extents
            .iter()
            .map(|&(low, high)| low..=high)
            .collect()
    }

    /// The same workload with these numbers in place of its [`extents`](Self::extents).
    pub fn with_extents(&self, extents: &[u64]) -> Result<Self, WorkloadError> {
        let expected = self.0.canonical.extents.len();
        if extents.len() != expected {
            return Err(WorkloadError::invalid(format!(
                "`{self}` has {expected} extents, not {}",
                extents.len()
            )));
        }
        let mut rest = extents;
        let pairs = self.params().map(|(key, value)| {
            let taken;
            (taken, rest) = rest.split_at(self.extent_count(key, value));
            (
                key.to_owned(),
                if taken.is_empty() {
                    value.to_owned()
                } else {
                    line::join(taken, "x")
                },
            )
        });
        Self::any(SplitLine {
            rule: self.0.rule.clone(),
            pairs: pairs.collect(),
        })
    }

    fn extent_count(&self, key: &str, value: &str) -> usize {
        match self.is_builtin() {
            true if key == "shape" => self.0.canonical.extents.len(),
            true => 0,
            false => custom::extents(value).map_or(0, |extents| extents.len()),
        }
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        fn fixed(workload: &Workload) -> impl Iterator<Item = (&str, &str)> {
            (workload.0.canonical.params.iter())
                .filter(|(key, value, role)| {
                    *role != Role::Neutral && workload.extent_count(key, value) == 0
                })
                .map(|(key, value, _)| (key.as_str(), value.as_str()))
        }
        let (outer, inner) = (&self.0.canonical.extents, &other.0.canonical.extents);
        self.family() == other.family()
            && outer.len() == inner.len()
            && outer
                .iter()
                .zip(inner)
                .all(|(outer, inner)| outer.0 <= inner.0 && inner.1 <= outer.1)
            && fixed(self).eq(fixed(other))
    }

    pub(crate) fn family(&self) -> &str {
        &self.0.family
    }

    pub(crate) fn distance(&self, other: &Self) -> Option<f64> {
        let pairs = self.position().iter().zip(other.position());
        (self.family() == other.family()).then(|| pairs.map(|(a, b)| (a - b).abs()).sum())
    }

    pub(crate) fn position(&self) -> &[f64] {
        &self.0.canonical.position
    }
}
