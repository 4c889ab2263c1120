//! What an expression of one knob gives for each of its values. The spaces of many workloads share
//! a long table, and work it out once.

use std::ops::Deref;
use std::sync::Arc;

use super::scalar::{Scalar, Words};
use crate::knob::{Knob, Shared};

static TABLES: Shared<TableKey, Table> = Shared::new();

pub(super) struct Table {
    scalars: Vec<Scalar>,
    /// The words that were numbered by its end, where it is shared.
    words: Words,
}

/// All that a table depends on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TableKey {
    values: u64,
    words: u64,
    expression: String,
}

impl TableKey {
    /// `None` where the knob has too few values for sharing to pay.
    pub(super) fn new(
        knob: &Knob,
        words: &Words,
        expression: impl FnOnce() -> String,
    ) -> Option<Self> {
        Some(Self {
            values: knob.digest_if_long()?,
            words: words.digest,
            expression: expression(),
        })
    }
}

impl Table {
    /// The table of another space, if there is one. `words` then has its words too.
    pub(super) fn find(key: Option<&TableKey>, words: &mut Words) -> Option<Arc<Self>> {
        TABLES
            .get(key?)
            .inspect(|table| words.clone_from(&table.words))
    }

    pub(super) fn new(key: Option<TableKey>, scalars: Vec<Scalar>, words: &mut Words) -> Arc<Self> {
        let Some(key) = key else {
            let words = Words::default();
            return Arc::new(Self { scalars, words });
        };
        words.freeze();
        let words = words.clone();
        let table = Arc::new(Self { scalars, words });
        TABLES.insert(key, &table, table.len());
        table
    }
}

impl Deref for Table {
    type Target = [Scalar];

    fn deref(&self) -> &[Scalar] {
        &self.scalars
    }
}
