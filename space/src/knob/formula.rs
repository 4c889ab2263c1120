//! Knobs whose values are written as text, which may name the constants of their space.

use std::str::FromStr;
use std::sync::Arc;

use super::Knob;
use super::limits::{MAX_VALUES, too_many};
use super::list::{LONG, ValueList};
use super::shared::Shared;
use super::value::Value;
use crate::condition::{self, Constants};
use crate::space::SpaceError;

impl Knob {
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

    /// A formula that fails is kept, so that building the space reports why.
    fn of_family(name: &str, formula: String) -> Self {
        let knob = Knob::deferred(name, formula);
        knob.clone().resolve(&Constants::new()).unwrap_or(knob)
    }

    /// Works out the values of a formula, and checks the name and the number of values.
    pub(crate) fn resolve(mut self, constants: &Constants) -> Result<Self, SpaceError> {
        let error = |cause: String| SpaceError::Knob {
            name: self.name.clone(),
            cause,
        };
        if !condition::is_name(&self.name) {
            return Err(error(
                "a name has letters, digits and `_`, and no digit first".into(),
            ));
        }
        if let Some(formula) = &self.formula {
            self.list = evaluate(formula, constants).map_err(error)?;
        }
        match self.values().len() {
            0 => Err(error("it has no values".into())),
            1..=MAX_VALUES => Ok(self),
            _ => Err(error(too_many())),
        }
    }
}

/// A long list is worked out once for all workloads that agree in the constants that it names.
fn evaluate(formula: &Arc<str>, constants: &Constants) -> Result<Arc<ValueList>, String> {
    static LISTS: Shared<(Arc<str>, Constants), ValueList> = Shared::new();
    let key = (Arc::clone(formula), named_constants(formula, constants));
    if let Some(list) = LISTS.get(&key) {
        return Ok(list);
    }
    let values = if condition::is_list(formula) {
        condition::list(formula, constants).map_err(|cause| cause.to_string())?
    } else {
        plain_list(formula, constants)?
    };
    let list = ValueList::new(values.into_iter());
    if list.values.len() >= LONG {
        LISTS.insert(key, &list, list.values.len());
    }
    Ok(list)
}

/// The constants that a text may name, and perhaps a few more.
fn named_constants(text: &str, constants: &Constants) -> Constants {
    let text = text.to_lowercase();
    let words = || text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_named = |name: &str| !condition::is_name(name) || words().any(|word| word == name);
    let named = constants
        .iter()
        .filter(|(name, _)| is_named(&name.to_lowercase()));
    named
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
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
