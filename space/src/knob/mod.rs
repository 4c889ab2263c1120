//! A named choice and the values that it may take.

pub(crate) mod families;
mod value;

use std::collections::HashSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::condition::{self, Constants};
use crate::space::SpaceError;
pub use value::Value;

/// The most knobs that a space or a schedule may have.
pub(crate) const MAX_KNOBS: usize = 1024;
/// The most values that one knob may have.
pub(crate) const MAX_VALUES: usize = 1 << 20;

/// One choice of a schedule, such as a tile size or a loop order.
///
/// The constructors never fail: [`SpaceBuilder::build`](crate::SpaceBuilder::build) reports a knob
/// with no values or with more than 2²⁰. A repeated value counts once.
///
/// A knob also parses from `NAME=VALUES`, where the values are a list with inclusive ranges
/// (`1..4,8,auto`), or a list in Python (`[2**i for i in range(5)]`) that may also call `pow2`,
/// `divisors`, `splits` and `permutations`. Such a knob may use the space's constants, as in
/// `tile=divisors(n)`, so it gets its values when the space is built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Knob {
    name: String,
    formula: Option<String>,
    values: Vec<Value>,
    /// The positions in `values`, from the least value to the greatest.
    ascending: Vec<u32>,
}

impl Knob {
    /// A knob with these values. The first is its default.
    pub fn new(name: &str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        let mut values: Vec<Value> = values
            .into_iter()
            .take(MAX_VALUES + 1)
            .map(Into::into)
            .collect();
        if values.len() <= MAX_VALUES && !values.is_sorted_by(|a, b| a < b) {
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
        }
        let mut ascending: Vec<u32> = (0..values.len() as u32).collect();
        ascending.sort_by_key(|&position| &values[position as usize]);
        Knob {
            name: name.into(),
            formula: None,
            values,
            ascending,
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

    /// The divisors of an extent, from 1 to the extent itself.
    pub fn divisors(name: &str, extent: usize) -> Self {
        Knob::of_family(name, format!("divisors({extent})"))
    }

    /// Every way to write an extent as a product of `parts` factors, as words such as `4x8x2`.
    ///
    /// [`Value::factors`] reads them back, and a condition sees them as `name[0]`, `name[1]`, …
    pub fn splits(name: &str, extent: usize, parts: usize) -> Self {
        Knob::of_family(name, format!("splits({extent}, {parts})"))
    }

    /// Every order of up to eight loops that are named by a letter each: `ijk`, `ikj`, `jik`, …
    ///
    /// A condition sees the innermost loop as `name[-1]`.
    pub fn permutations(name: &str, letters: &str) -> Self {
        Knob::of_family(name, format!("permutations({letters:?})"))
    }

    /// The knob's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values, in the order given.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// Where a value stands in [`values`](Self::values). `8` finds `08` too, and `True` `true`.
    #[doc(hidden)]
    pub fn position(&self, value: &Value) -> Option<usize> {
        let at = |position: &u32| &self.values[*position as usize];
        match self.ascending.binary_search_by_key(&value, at) {
            Ok(rank) => Some(self.ascending[rank] as usize),
            Err(_) => self.values.iter().position(|own| own.means(value)),
        }
    }

    /// The values for a person to read, with the middle of a long list left out.
    #[doc(hidden)]
    pub fn summary(&self) -> String {
        let join = |values: &[Value]| {
            values
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        match self.values.len() {
            0..=32 => join(&self.values),
            n => format!(
                "{}, …, {} ({n} values)",
                join(&self.values[..8]),
                self.values[n - 1]
            ),
        }
    }

    pub(crate) fn ascending(&self) -> &[u32] {
        &self.ascending
    }

    fn deferred(name: &str, formula: String) -> Self {
        Knob {
            formula: Some(formula),
            ..Knob::new(name, [0; 0])
        }
    }

    /// A formula that fails is kept, so that building the space reports why.
    fn of_family(name: &str, formula: String) -> Self {
        let knob = Knob::deferred(name, formula);
        match knob.clone().resolve(&Constants::new()) {
            Ok(resolved) => Knob {
                formula: None,
                ..resolved
            },
            Err(_) => knob,
        }
    }

    /// Works out the values of a formula, and checks the name and the number of values.
    pub(crate) fn resolve(mut self, constants: &Constants) -> Result<Self, SpaceError> {
        let name = self.name.clone();
        let error = |cause: String| SpaceError::Knob {
            name: name.clone(),
            cause,
        };
        if !condition::is_name(&name) {
            return Err(error(
                "a name has letters, digits and `_`, and no digit first".into(),
            ));
        }
        if let Some(formula) = self.formula.take() {
            let values = if condition::is_list(&formula) {
                condition::list(&formula, constants).map_err(|cause| error(cause.to_string()))?
            } else {
                plain_list(&formula, constants).map_err(error)?
            };
            self = Knob {
                formula: Some(formula),
                ..Knob::new(&name, values)
            };
        }
        match self.values.len() {
            0 => Err(error("it has no values".into())),
            1..=MAX_VALUES => Ok(self),
            _ => Err(error(too_many())),
        }
    }
}

pub(crate) fn too_many() -> String {
    format!("it has more than the limit of {MAX_VALUES} values")
}

/// Reads `1..4,8,auto`. An end of a range may be a constant's name.
fn plain_list(text: &str, constants: &Constants) -> Result<Vec<Value>, String> {
    let end = |text: &str| {
        let text = text.trim();
        condition::constant(constants, text)
            .cloned()
            .unwrap_or_else(|| text.into())
    };
    let mut values = Vec::new();
    for item in text.split(',').map(str::trim) {
        if item.is_empty() {
            return Err(
                "a value is missing; write an empty word in a list such as ['', 'a']".into(),
            );
        }
        let ends = item
            .split_once("..")
            .map(|(low, high)| (end(low), end(high)));
        // With no number first it is a word, such as a path.
        let Some((low, high)) = ends.filter(|(low, _)| low.as_float().is_some()) else {
            values.push(item.into());
            continue;
        };
        match (low.as_int(), high.as_int()) {
            (Some(low), Some(high)) if low > high => {
                return Err(format!(
                    "the range `{item}` is empty; the lower end comes first"
                ));
            }
            (Some(low), Some(high))
                if high.abs_diff(low) < MAX_VALUES.saturating_sub(values.len()) as u64 =>
            {
                values.extend((low..=high).map(Value::from));
            }
            (Some(_), Some(_)) => return Err(too_many()),
            _ => return Err(format!("`{item}` is not a range of integers, such as 1..8")),
        }
    }
    Ok(values)
}

impl FromStr for Knob {
    type Err = SpaceError;

    fn from_str(text: &str) -> Result<Self, SpaceError> {
        match text.split_once('=') {
            Some((name, formula)) => Ok(Knob::deferred(name.trim(), formula.trim().into())),
            None => Err(SpaceError::Knob {
                name: text.into(),
                cause: "write it as NAME=VALUES, such as tile=8,16,32 or unroll=1..8".into(),
            }),
        }
    }
}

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
        let values = if knob.formula.is_some() {
            Vec::new()
        } else {
            knob.values
        };
        Stored {
            name: knob.name,
            formula: knob.formula.unwrap_or_default(),
            values,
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
