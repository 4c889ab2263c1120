//! `--shard I/N`: the same split of the workloads on every machine.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet};
use std::fmt;
use std::str::FromStr;

use kerntune_space::Workload;
use kerntune_space::internal::WorkloadDetails;

use super::entry::Entry;

/// A sample lasts a least time however small the kernel. This many bytes move in about that time.
const FIXED_COST: u128 = 4 << 20;

/// One of several parts of a list, written `I/N`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .split_once('/')
            .and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        match parts {
            Some((index, count)) if index < count => Ok(Self { index, count }),
            Some((_, count)) if count > 0 => Err(format!(
                "parts count from 0, so the last is {}/{count}",
                count - 1
            )),
            _ => Err("write the part and the number of parts, such as 0/4".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// Deals the dearest workload first, each to the part with the least so far. The split depends
    /// on nothing but the set of workloads, and those that share a record stay together.
    pub fn take(self, entries: Vec<Entry>) -> Vec<Entry> {
        let costs: BTreeMap<&str, u128> = entries
            .iter()
            .map(|e| (e.workload.key(), expected_cost(&e.workload)))
            .collect();
        let mut dearest_first: Vec<_> = costs.into_iter().collect();
        dearest_first.sort_by_key(|&(_, cost)| Reverse(cost));

        let mut loads: BinaryHeap<_> = (0..self.count.min(entries.len()))
            .map(|part| Reverse((0, part)))
            .collect();
        let mut ours = HashSet::new();
        for (key, cost) in dearest_first {
            let Some(Reverse((load, part))) = loads.pop() else {
                break;
            };
            loads.push(Reverse((cost.saturating_add(load), part)));
            ours.extend((part == self.index).then(|| key.to_owned()));
        }
        entries
            .into_iter()
            .filter(|entry| ours.contains(entry.workload.key()))
            .collect()
    }
}

/// The bytes that one call moves. Of a user's rule only its numbers are known, so their product stands in.
fn expected_cost(workload: &Workload) -> u128 {
    let bytes = match (workload.input(), workload.output()) {
        (Some(input), Some(output)) => input.bytes() as u128 + output.bytes() as u128,
        _ => workload.extents().iter().fold(1, |size: u128, extent| {
            size.saturating_mul((*extent.end()).max(1).into())
        }),
    };
    FIXED_COST.saturating_add(bytes)
}
