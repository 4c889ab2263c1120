//! The knobs and conditions of a T1 file.

use kerntune_space::{Schedule, Value};
use serde::Deserialize;

/// What a T1 file says of a space, in the words of `--knob` and `--where`.
pub(super) struct Knobs {
    pub(super) knobs: Vec<String>,
    pub(super) conditions: Vec<String>,
    pub(super) default: Schedule,
}

pub(super) fn read(text: &str) -> Result<Knobs, serde_json::Error> {
    Ok(serde_json::from_str::<T1>(text)?.configuration_space.into())
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct T1 {
    configuration_space: T1Space,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct T1Space {
    tuning_parameters: Vec<T1Parameter>,
    conditions: Option<Vec<T1Condition>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct T1Parameter {
    name: String,
    /// Python in a string, or a JSON array, which reads as Python too.
    values: serde_json::Value,
    default: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct T1Condition {
    expression: String,
}

impl From<T1Space> for Knobs {
    fn from(space: T1Space) -> Self {
        let text =
            |json: &serde_json::Value| json.as_str().map_or_else(|| json.to_string(), String::from);
        let parameters = &space.tuning_parameters;
        let defaults = parameters
            .iter()
            .filter_map(|knob| Some((&knob.name, Value::from(text(knob.default.as_ref()?)))));
        Self {
            knobs: parameters
                .iter()
                .map(|knob| format!("{}={}", knob.name, text(&knob.values)))
                .collect(),
            default: defaults.collect(),
            conditions: space
                .conditions
                .into_iter()
                .flatten()
                .map(|condition| condition.expression)
                .collect(),
        }
    }
}
