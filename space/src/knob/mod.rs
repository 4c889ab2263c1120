//! A named choice and the values that it may take.

pub(crate) mod families;
mod formula;
mod limits;
mod list;
mod shared;
mod value;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use limits::{MAX_KNOBS, MAX_VALUES, too_many};
use list::{LONG, ValueList};
pub(crate) use shared::Shared;
pub use value::Value;

/// One choice of a schedule, such as a tile size or a loop order.
///
/// The constructors never fail: [`SpaceBuilder::build`](crate::SpaceBuilder::build) reports a knob
/// with no values or with more than 2²⁰. A repeated value counts once.
///
/// A knob also parses from `NAME=VALUES`, where the values are a list with inclusive ranges
/// (`1..4,8,auto`), or a list in Python (`[2**i for i in range(5)]`) that may also call `pow2`,
/// `divisors`, `splits` and `permutations`. Such a knob may use the space's constants, as in
/// `tile=divisors(n)`, so it gets its values when the space is built.
///
/// Knobs are equal when their names and values are, however those were written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Knob {
    name: String,
    formula: Option<Arc<str>>,
    list: Arc<ValueList>,
}

impl Knob {
    /// A knob with these values. The first is its default.
    pub fn new(name: &str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        Knob {
            name: name.into(),
            formula: None,
            list: ValueList::new(values.into_iter().map(Into::into)),
        }
    }

    /// `false` and `true`.
    pub fn boolean(name: &str) -> Self {
        Knob::new(name, [false, true])
    }

    /// The powers of two in a range.
    pub fn powers_of_two(name: &str, range: std::ops::RangeInclusive<usize>) -> Self {
        Knob::new(
            name,
            families::powers_of_two(*range.start() as u64, *range.end() as u64),
        )
    }

    /// The knob's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values, in the order given.
    pub fn values(&self) -> &[Value] {
        &self.list.values
    }

    /// Where a value stands in [`values`](Self::values). `8` finds `08` too, and `True` `true`.
    pub fn position(&self, value: &Value) -> Option<usize> {
        match self.rank(value) {
            Some(rank) => Some(self.ascending()[rank] as usize),
            None => self.values().iter().position(|own| own.means(value)),
        }
    }

    /// The values for a person to read, with the middle of a long list left out.
    pub fn summary(&self) -> String {
        let join = |values: &[Value]| {
            values
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let values = self.values();
        match values.len() {
            0..=32 => join(values),
            n => format!("{}, …, {} ({n} values)", join(&values[..8]), values[n - 1]),
        }
    }

    /// The positions of the values, from the least to the greatest.
    pub(crate) fn ascending(&self) -> &[u32] {
        &self.list.ascending
    }

    /// Where a value stands in [`ascending`](Self::ascending).
    pub(crate) fn rank(&self, value: &Value) -> Option<usize> {
        let at = |position: &u32| &self.values()[*position as usize];
        self.ascending().binary_search_by_key(&value, at).ok()
    }

    /// A digest of the values, where there are enough that what is made from them should be shared.
    pub(crate) fn digest_if_long(&self) -> Option<u64> {
        (self.values().len() >= LONG).then_some(self.list.digest)
    }

    fn deferred(name: &str, formula: String) -> Self {
        Knob {
            name: name.into(),
            formula: Some(formula.into()),
            list: Arc::default(),
        }
    }
}

impl PartialEq for Knob {
    fn eq(&self, other: &Self) -> bool {
        // Before a space is built, a formula has no values yet.
        let is_known = !self.values().is_empty();
        self.name == other.name
            && self.list == other.list
            && (is_known || self.formula == other.formula)
    }
}

impl Eq for Knob {}

/// A knob as it is written to disk: its formula where it has one, or else its values.
#[derive(Serialize, Deserialize)]
struct Stored {
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    formula: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<Value>,
}

impl From<Knob> for Stored {
    fn from(knob: Knob) -> Self {
        let formula = knob
            .formula
            .as_deref()
            .map(str::to_owned)
            .or_else(|| knob.list.as_range());
        Stored {
            values: if formula.is_some() {
                Vec::new()
            } else {
                knob.values().to_vec()
            },
            formula: formula.unwrap_or_default(),
            name: knob.name,
        }
    }
}

impl From<Stored> for Knob {
    fn from(stored: Stored) -> Self {
        if stored.formula.is_empty() {
            Knob::new(&stored.name, stored.values)
        } else {
            Knob::deferred(&stored.name, stored.formula)
        }
    }
}
