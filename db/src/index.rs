//! The records in memory, arranged for exact and nearest lookups.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::iter;

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Target, Workload};
use twox_hash::XxHash3_64;

use crate::Record;

/// How many distances are worked out at a time.
const CHUNK: usize = 512;

#[derive(Debug, Default)]
pub(crate) struct Index {
    records: Vec<Record>,
    /// The latest record of each workload key, by a digest of the key.
    by_key: HashMap<u128, usize, BuildHasherDefault<LowBits>>,
    /// For each record, the one before it with the same workload key.
    earlier: Vec<Option<usize>>,
    by_family: HashMap<Box<str>, Vec<Group>>,
}

/// The records of one family that share a target and a rule version.
#[derive(Debug)]
struct Group {
    members: Vec<usize>,
    ranges: Vec<usize>,
    /// One for each coordinate, so that a scan of all members is vectorised.
    columns: Vec<Column>,
}

#[derive(Debug)]
enum Column {
    /// Most coordinates, such as the batch or the dilation, never vary.
    Constant(f32),
    Varied(Vec<f32>),
}

impl Column {
    fn push(&mut self, value: f32, members: usize) {
        match self {
            Self::Constant(constant) if *constant == value => {}
            Self::Constant(constant) => {
                *self = Self::Varied(iter::repeat_n(*constant, members).chain([value]).collect())
            }
            Self::Varied(values) => values.push(value),
        }
    }

    /// Adds to the distances of the members from `first` on.
    fn add_distances(&self, own: f32, first: usize, distances: &mut [f32]) {
        match self {
            Self::Constant(other) if *other == own => {}
            Self::Constant(other) => distances
                .iter_mut()
                .for_each(|distance| *distance += (own - other).abs()),
            Self::Varied(values) => {
                distances
                    .iter_mut()
                    .zip(&values[first..])
                    .for_each(|(distance, other)| *distance += (own - other).abs());
            }
        }
    }
}

/// At 128 bits no two keys meet, so a lookup needn't fetch a stored key to compare it.
fn digest(workload: &Workload) -> u128 {
    let half = |seed| {
        u128::from(XxHash3_64::oneshot_with_seed(
            seed,
            workload.key().as_bytes(),
        ))
    };
    half(0) << 64 | half(0x9e37_79b9_7f4a_7c15)
}

/// A digest needs no second hashing.
#[derive(Default)]
struct LowBits(u64);

impl Hasher for LowBits {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .first_chunk()
            .map_or(0, |&first| u64::from_ne_bytes(first));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Index {
    pub(crate) fn with_capacity(records: usize) -> Self {
        let by_key = HashMap::with_capacity_and_hasher(records, BuildHasherDefault::new());
        Self {
            records: Vec::with_capacity(records),
            by_key,
            ..Self::default()
        }
    }

    pub(crate) fn records(&self) -> &[Record] {
        &self.records
    }

    /// Adds a record, in the place of the one with its key if there is one.
    pub(crate) fn insert(&mut self, record: Record) {
        let key = digest(&record.workload);
        let old = self
            .with_key(key)
            .find(|&old| self.records[old].rivals(&record));
        if let Some(old) = old {
            self.records[old] = record;
            return;
        }
        let id = self.records.len();
        self.earlier.push(self.by_key.insert(key, id));

        let coordinates = record
            .workload
            .position()
            .iter()
            .map(|&coordinate| coordinate as f32);
        let groups = self
            .by_family
            .entry(record.workload.family().into())
            .or_default();
        let found = groups
            .iter()
            .position(|group| self.records[group.members[0]].rivals(&record));
        let at = found.unwrap_or_else(|| {
            let columns = coordinates.clone().map(Column::Constant).collect();
            groups.push(Group {
                members: Vec::new(),
                ranges: Vec::new(),
                columns,
            });
            groups.len() - 1
        });
        let group = &mut groups[at];
        for (column, coordinate) in group.columns.iter_mut().zip(coordinates) {
            column.push(coordinate, group.members.len());
        }
        group.members.push(id);
        group
            .ranges
            .extend(record.workload.is_range().then_some(id));
        self.records.push(record);
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Record) -> bool) {
        let records = std::mem::take(self).records;
        for record in records.into_iter().filter(keep) {
            self.insert(record);
        }
    }

    /// The last record of each family and target, in no order.
    pub(crate) fn one_of_each_group(&self) -> impl Iterator<Item = &Record> {
        let groups = self.by_family.values().flatten();
        groups.filter_map(|group| Some(&self.records[*group.members.last()?]))
    }

    fn with_key(&self, key: u128) -> impl Iterator<Item = usize> {
        // Unlike `successors`, this fetches the next link only when it is asked for.
        let mut last = None;
        iter::from_fn(move || {
            last = last.map_or_else(
                || self.by_key.get(&key).copied(),
                |id: usize| self.earlier[id],
            );
            last
        })
        .fuse()
    }

    /// The records of this workload, on every target and of every rule version.
    pub(crate) fn of<'a>(
        &'a self,
        workload: &Workload,
    ) -> impl Iterator<Item = &'a Record> + use<'a> {
        self.with_key(digest(workload)).map(|id| &self.records[id])
    }

    /// The records of ranges that hold this workload, on every target and of every rule version.
    pub(crate) fn ranges_holding(&self, workload: &Workload) -> impl Iterator<Item = &Record> {
        let ranges = self.groups(workload).iter().flat_map(|group| &group.ranges);
        ranges
            .map(|&id| &self.records[id])
            .filter(|record| record.workload.contains(workload))
    }

    /// The family's records of the present rule version, nearest first and then oldest first.
    /// `penalty` adds to the distance of a target's records, or rules them out.
    pub(crate) fn nearest_first(
        &self,
        workload: &Workload,
        penalty: impl Fn(&Target) -> Option<f32> + Copy,
    ) -> impl Iterator<Item = &Record> {
        // The first few nearly always serve. Each further scan takes eight times as many.
        let (mut found, mut taken) = (Vec::new(), 0);
        iter::from_fn(move || {
            if taken == found.len() {
                found = self.nearest(workload, penalty, (8 * taken).max(4));
            }
            let &(_, id) = found.get(taken)?;
            taken += 1;
            Some(&self.records[id])
        })
    }

    /// The distances and places of the `count` nearest records.
    fn nearest(
        &self,
        workload: &Workload,
        penalty: impl Fn(&Target) -> Option<f32>,
        count: usize,
    ) -> Vec<(f32, usize)> {
        let (mut found, mut reach) = (Vec::new(), f32::INFINITY);
        let trim = |found: &mut Vec<(f32, usize)>| {
            found.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            found.truncate(count);
        };
        for group in self.groups(workload) {
            let sample = &self.records[group.members[0]];
            let Some(penalty) = penalty(&sample.target).filter(|_| sample.has_current_version())
            else {
                continue;
            };
            for (first, members) in (0..).step_by(CHUNK).zip(group.members.chunks(CHUNK)) {
                let distances = &mut [penalty; CHUNK][..members.len()];
                for (column, &own) in group.columns.iter().zip(workload.position()) {
                    column.add_distances(own as f32, first, distances);
                }
                // Unlike `any`, this is vectorised.
                if !distances
                    .iter()
                    .fold(false, |any, &distance| any | (distance <= reach))
                {
                    continue;
                }
                for (&distance, &id) in distances.iter().zip(members) {
                    if distance <= reach {
                        found.push((distance, id));
                        if found.len() > 2 * count + 8 {
                            trim(&mut found);
                            reach = found[count - 1].0;
                        }
                    }
                }
            }
        }
        trim(&mut found);
        found
    }

    fn groups(&self, workload: &Workload) -> &[Group] {
        self.by_family
            .get(workload.family())
            .map_or(&[], Vec::as_slice)
    }
}
