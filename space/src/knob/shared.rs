//! Lets the spaces of many workloads share what is large and equal.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// How many knob values' worth of the latest entries outlive their users. A reader that builds one
/// space at a time would otherwise work each of them out again.
const KEPT_VALUES: usize = 1 << 18;

/// Finds an entry by its key while something else holds it, or while it is among the latest.
pub(crate) struct Shared<K, V>(Mutex<Entries<K, V>>);

struct Entries<K, V> {
    by_key: BTreeMap<K, Weak<V>>,
    /// Each with its size, the oldest first.
    latest: VecDeque<(Arc<V>, usize)>,
}

impl<K: Ord, V> Shared<K, V> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Entries {
            by_key: BTreeMap::new(),
            latest: VecDeque::new(),
        }))
    }

    pub(crate) fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lock().by_key.get(key)?.upgrade()
    }

    /// `size` is the number of knob values behind the entry.
    pub(crate) fn insert(&self, key: K, entry: &Arc<V>, size: usize) {
        const SWEEP: usize = 64;
        let Entries { by_key, latest } = &mut *self.lock();
        let mut kept = size + latest.iter().map(|(_, size)| size).sum::<usize>();
        while kept > KEPT_VALUES
            && let Some((_, oldest)) = latest.pop_front()
        {
            kept -= oldest;
        }
        latest.push_back((Arc::clone(entry), size));
        if by_key.len().is_multiple_of(SWEEP) {
            by_key.retain(|_, entry| entry.strong_count() > 0);
        }
        by_key.insert(key, Arc::downgrade(entry));
    }

    fn lock(&self) -> MutexGuard<'_, Entries<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_lasts_while_it_is_held_or_recent() {
        let (shared, held) = (Shared::new(), Arc::new("held"));
        shared.insert(0, &held, 100);
        shared.insert(1, &Arc::new("dropped"), 100);
        assert_eq!(shared.get(&1).as_deref(), Some(&"dropped"));
        shared.insert(2, &Arc::new("large"), KEPT_VALUES);
        let found = [0, 1, 2].map(|key| shared.get(&key).map(|entry| *entry));
        assert_eq!(found, [Some("held"), None, Some("large")]);
    }
}
