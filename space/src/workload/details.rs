//! What the other crates ask of a workload, beyond its public methods.

use super::Workload;
use crate::rules::Op;

/// A workload as the database, the search and the kernels see it.
pub trait WorkloadDetails {
    /// The canonical line without the values that change no loop. Workloads with one key share a record.
    fn key(&self) -> &str;

    /// Equal for workloads that may lend each other schedules: one rule, type, layout and rank.
    fn family(&self) -> &str;

    /// Whether every shape of `other` is one of this workload's, and all else that changes a loop is equal.
    fn contains(&self, other: &Self) -> bool;

    /// How far apart the numeric keys are: the sum of the logarithms of their ratios, in which a
    /// window's size and stride weigh most. `None` across families.
    fn distance(&self, other: &Self) -> Option<f64>;

    /// The point whose Manhattan distance from others of its family is [`distance`](Self::distance).
    fn position(&self) -> &[f64];

    /// Grows whenever a built-in rule's schedules change their meaning. Zero for a user's rule.
    fn rule_version(&self) -> u32;

    /// The operator of a built-in rule; for a range, at its largest shape.
    fn op(&self) -> Option<&Op>;
}

impl WorkloadDetails for Workload {
    fn key(&self) -> &str {
        Workload::key(self)
    }

    fn family(&self) -> &str {
        Workload::family(self)
    }

    fn contains(&self, other: &Self) -> bool {
        Workload::contains(self, other)
    }

    fn distance(&self, other: &Self) -> Option<f64> {
        Workload::distance(self, other)
    }

    fn position(&self) -> &[f64] {
        Workload::position(self)
    }

    fn rule_version(&self) -> u32 {
        Workload::rule_version(self)
    }

    fn op(&self) -> Option<&Op> {
        Workload::op(self)
    }
}
