//! A workload of a list, and how many times it occurs.

use std::collections::{HashMap, HashSet};

use kerntune_space::Workload;
use kerntune_space::internal::WorkloadDetails;
use kerntune_tuner::Replay;

/// A workload, and how many times it occurs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The workload.
    pub workload: Workload,
    /// At least 1.
    pub count: u32,
}

impl From<Workload> for Entry {
    fn from(workload: Workload) -> Self {
        Self { workload, count: 1 }
    }
}

/// Each distinct workload, in the order of first appearance.
pub(super) fn merged(all: Vec<Entry>) -> Vec<Entry> {
    let (mut entries, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for entry in all {
        let place = *places
            .entry(entry.workload.clone())
            .or_insert(entries.len());
        match entries.get_mut(place) {
            Some(known) => known.count = known.count.saturating_add(entry.count),
            None => entries.push(entry),
        }
    }
    entries
}

/// The entries for which a log has no record.
pub fn without_finished(mut entries: Vec<Entry>, log: &Replay) -> Vec<Entry> {
    let finished: HashSet<_> = log
        .records()
        .map(|record| record.workload().key())
        .collect();
    entries.retain(|entry| !finished.contains(entry.workload.key()));
    entries
}
