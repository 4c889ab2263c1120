//! The records in memory, arranged for exact and nearest lookups.

use std::collections::HashMap;
use std::iter;

use kerntune_space::{Target, Workload};

use crate::Record;

#[derive(Debug, Default)]
pub(crate) struct Index {
    records: Vec<Record>,
    by_key: HashMap<Box<str>, Vec<usize>>,
    by_family: HashMap<Box<str>, Vec<Group>>,
}

/// The records of one family that share a target and a rule version.
#[derive(Debug)]
struct Group {
    members: Vec<usize>,
    ranges: Vec<usize>,
    /// One column for each coordinate, so that a scan of all members is vectorised.
    columns: Vec<Vec<f32>>,
}

impl Index {
    pub(crate) fn records(&self) -> &[Record] {
        &self.records
    }

    /// Adds a record, in the place of the one with its key if there is one.
    pub(crate) fn insert(&mut self, record: Record) {
        let rivals = self.by_key.entry(record.workload.key().into()).or_default();
        if let Some(&old) = rivals
            .iter()
            .find(|&&old| self.records[old].rivals(&record))
        {
            self.records[old] = record;
            return;
        }
        let id = self.records.len();
        rivals.push(id);

        let coordinates = record.workload.position();
        let groups = self
            .by_family
            .entry(record.workload.family().into())
            .or_default();
        let found = groups
            .iter()
            .position(|group| self.records[group.members[0]].rivals(&record));
        let at = found.unwrap_or_else(|| {
            let columns = vec![Vec::new(); coordinates.len()];
            groups.push(Group {
                members: Vec::new(),
                ranges: Vec::new(),
                columns,
            });
            groups.len() - 1
        });
        let group = &mut groups[at];
        group.members.push(id);
        group
            .ranges
            .extend(record.workload.is_range().then_some(id));
        for (column, &coordinate) in group.columns.iter_mut().zip(coordinates) {
            column.push(coordinate as f32);
        }
        self.records.push(record);
    }

    /// The records of this workload, on every target and of every rule version.
    pub(crate) fn of<'a>(
        &'a self,
        workload: &Workload,
    ) -> impl Iterator<Item = &'a Record> + use<'a> {
        self.by_key
            .get(workload.key())
            .into_iter()
            .flatten()
            .map(|&id| &self.records[id])
    }

    /// The records of ranges that hold this workload, on every target and of every rule version.
    pub(crate) fn ranges_holding<'a>(
        &'a self,
        workload: &Workload,
    ) -> impl Iterator<Item = &'a Record> {
        let ranges = self.groups(workload).iter().flat_map(|group| &group.ranges);
        ranges
            .map(|&id| &self.records[id])
            .filter(|record| record.workload.contains(workload))
    }

    /// The family's records of the present rule version, nearest first. `penalty` adds to the
    /// distance of a target's records, or rules them out.
    pub(crate) fn nearest_first(
        &self,
        workload: &Workload,
        penalty: impl Fn(&Target) -> Option<f32> + Copy,
    ) -> impl Iterator<Item = &Record> {
        // The first one nearly always serves, so the rest are sorted only on demand.
        let mut first = None;
        self.scan(workload, penalty, |rank| {
            first = Some(first.map_or(rank, |best| rank.min(best)))
        });
        let rest = iter::once_with(move || {
            let mut ranks = Vec::new();
            self.scan(workload, penalty, |rank| ranks.push(rank));
            ranks.sort_unstable();
            ranks.into_iter().skip(1)
        });
        first
            .into_iter()
            .chain(rest.flatten())
            .map(|(_, id)| &self.records[id])
    }

    /// Visits each record's distance and place. The bits of a distance order as it does.
    fn scan(
        &self,
        workload: &Workload,
        penalty: impl Fn(&Target) -> Option<f32>,
        mut visit: impl FnMut((u32, usize)),
    ) {
        const CHUNK: usize = 512;
        let coordinates = workload.position();
        for group in self.groups(workload) {
            let sample = &self.records[group.members[0]];
            let Some(penalty) = penalty(&sample.target).filter(|_| sample.has_current_version())
            else {
                continue;
            };
            for (chunk, members) in group.members.chunks(CHUNK).enumerate() {
                let mut distances = [penalty; CHUNK];
                for (column, &own) in group.columns.iter().zip(coordinates) {
                    for (distance, other) in distances.iter_mut().zip(&column[chunk * CHUNK..]) {
                        *distance += (own as f32 - other).abs();
                    }
                }
                for (distance, &id) in distances.iter().zip(members) {
                    visit((distance.to_bits(), id));
                }
            }
        }
    }

    fn groups(&self, workload: &Workload) -> &[Group] {
        self.by_family
            .get(workload.family())
            .map_or(&[], Vec::as_slice)
    }
}
