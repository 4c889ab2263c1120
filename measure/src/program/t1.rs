//! The knobs and conditions of a T1 file.

use kerntune_space::{Schedule, Value};
use serde::Deserialize;
use serde::de::{Error, IgnoredAny};
use serde_json::Value as Json;

/// What a T1 file says of a space, in the words of `--knob` and `--where`.
pub(super) struct Knobs {
    pub(super) knobs: Vec<String>,
    pub(super) conditions: Vec<String>,
    pub(super) default: Schedule,
}

pub(super) fn read(text: &str) -> Result<Knobs, serde_json::Error> {
    let file: T1 = serde_json::from_str(text)?;
    if file.misplaced.is_some() {
        return Err(Error::custom(
            "the conditions belong in `ConfigurationSpace`, as `Conditions`",
        ));
    }
    let (mut knobs, mut default) = (Vec::new(), Schedule::default());
    for T1Parameter {
        name,
        values,
        default: first,
        ..
    } in file.space.parameters
    {
        if name.contains('=') {
            return Err(Error::custom(format_args!(
                "`{name}` is no name for a parameter"
            )));
        }
        knobs.push(format!("{name}={}", as_list(&text_of(&values))));
        if let Some(first) = first {
            default = default.with(&name, Value::from(text_of(&first)));
        }
    }
    let conditions = file.space.conditions.into_iter().flatten();
    Ok(Knobs {
        knobs,
        conditions: conditions.map(|condition| condition.expression).collect(),
        default,
    })
}

fn text_of(json: &Json) -> String {
    json.as_str()
        .map_or_else(|| json.to_string(), |text| text.into())
}

/// `Values` is always Python. To `--knob`, text that doesn't start as a list would be plain words.
fn as_list(python: &str) -> String {
    let python = python.trim();
    if python.starts_with('[') || python.starts_with("range(") {
        python.into()
    } else if python.ends_with([')', '}', ']']) {
        format!("list({python})")
    } else {
        format!("[{python}]")
    }
}

/// Its other sections describe the kernel and the search, which the flags do here.
/// Early files write every key with a small first letter.
#[derive(Deserialize)]
struct T1 {
    #[serde(rename = "ConfigurationSpace", alias = "configurationSpace")]
    space: T1Space,
    #[serde(
        rename = "Conditions",
        alias = "conditions",
        alias = "Constraints",
        alias = "Restrictions"
    )]
    misplaced: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct T1Space {
    #[serde(rename = "TuningParameters", alias = "tuningParameters")]
    parameters: Vec<T1Parameter>,
    #[serde(rename = "Conditions", alias = "conditions")]
    conditions: Option<Vec<T1Condition>>,
    #[serde(rename = "Description", alias = "description", alias = "Comment")]
    _description: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct T1Parameter {
    #[serde(alias = "name")]
    name: String,
    /// Python in a string, or a JSON array, which reads as Python too.
    #[serde(alias = "values")]
    values: Json,
    #[serde(alias = "default")]
    default: Option<Json>,
    /// A value's text decides its kind.
    #[serde(rename = "Type", alias = "type")]
    _type: Option<IgnoredAny>,
    #[serde(rename = "Description", alias = "description", alias = "Comment")]
    _description: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct T1Condition {
    #[serde(rename = "Expression", alias = "expression")]
    expression: String,
    /// The expression names them too.
    #[serde(rename = "Parameters", alias = "parameters")]
    _parameters: Option<IgnoredAny>,
    #[serde(rename = "Description", alias = "description", alias = "Comment")]
    _description: Option<IgnoredAny>,
}
