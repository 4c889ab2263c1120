//! Lets the spaces of many workloads share what is large and equal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Finds a value by its key for as long as something else holds it.
pub(crate) struct Shared<K, V: ?Sized>(Mutex<BTreeMap<K, Weak<V>>>);

impl<K: Ord, V: ?Sized> Shared<K, V> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lock().get(key)?.upgrade()
    }

    pub(crate) fn insert(&self, key: K, value: &Arc<V>) {
        const SWEEP: usize = 64;
        let mut values = self.lock();
        if values.len().is_multiple_of(SWEEP) {
            values.retain(|_, value| value.strong_count() > 0);
        }
        values.insert(key, Arc::downgrade(value));
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<K, Weak<V>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
