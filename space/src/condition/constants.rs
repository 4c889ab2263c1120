//! The values that an expression may name besides the knobs.

use std::collections::BTreeMap;

use crate::knob::Value;

pub(crate) type Constants = BTreeMap<String, Value>;

/// A workload's keys are in lower case, however the user writes them.
pub(crate) fn constant<'a>(constants: &'a Constants, name: &str) -> Option<&'a Value> {
    constants
        .get(name)
        .or_else(|| constants.get(&name.to_lowercase()))
}
