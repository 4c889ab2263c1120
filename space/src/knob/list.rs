//! The values of a knob. A long list is held once, however many knobs have it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::limits::MAX_VALUES;
use super::shared::Shared;
use super::value::Value;

/// A list of fewer values isn't worth sharing.
pub(super) const LONG: usize = 64;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ValueList {
    pub(super) values: Vec<Value>,
    /// The positions in `values`, from the least value to the greatest.
    pub(super) ascending: Vec<u32>,
    /// Of the values. It holds only within one process.
    pub(super) digest: u64,
}

impl ValueList {
    /// Takes up to one value more than the limit. A repeated value counts once.
    pub(super) fn new(values: impl Iterator<Item = Value>) -> Arc<Self> {
        static LISTS: Shared<u64, ValueList> = Shared::new();
        let mut values: Vec<Value> = values.take(MAX_VALUES + 1).collect();
        if values.len() <= MAX_VALUES && !values.is_sorted_by(|a, b| a < b) {
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
        }
        let mut hasher = DefaultHasher::new();
        values.hash(&mut hasher);
        let (digest, is_long) = (hasher.finish(), values.len() >= LONG);
        if is_long && let Some(list) = LISTS.get(&digest).filter(|list| list.values == values) {
            return list;
        }
        let mut ascending: Vec<u32> = (0..values.len() as u32).collect();
        ascending.sort_by_key(|&position| &values[position as usize]);
        let list = Arc::new(Self {
            values,
            ascending,
            digest,
        });
        if is_long {
            LISTS.insert(digest, &list, list.values.len());
        }
        list
    }

    /// The list as `low..high`, if it is a long run of integers.
    pub(super) fn as_range(&self) -> Option<String> {
        let low = self
            .values
            .first()
            .filter(|_| self.values.len() >= LONG)?
            .as_int()?;
        let high = low.checked_add(self.values.len() as i64 - 1)?;
        let is_run = self
            .values
            .iter()
            .zip(low..=high)
            .all(|(value, int)| *value == Value::from(int));
        is_run.then(|| format!("{low}..{high}"))
    }
}
