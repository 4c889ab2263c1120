//! Which format a record needs.
//!
//! The first release prunes the lines that it can't read, but refuses a file of a later format
//! whole. So the table here says what that release knew, and never changes.

use kerntune_space::Workload;
use kerntune_space::internal::{condition_fits_format_1, values_fit_format_1};
use serde::Deserialize;

use super::header::OLDEST;
use crate::Record;

const RULES: [(&str, &str); 9] = [
    (
        "depthwise_conv",
        "layout kernel stride dilation pad multiplier clamp in_zero out_zero",
    ),
    ("pool_max", "layout block kernel stride dilation pad ceil"),
    (
        "pool_avg",
        "layout block kernel stride dilation pad ceil count_include_pad",
    ),
    ("adaptive_pool_max", "layout block out"),
    ("adaptive_pool_avg", "layout block out"),
    ("reduce_sum", "axes add"),
    ("reduce_mean", "axes add"),
    ("reduce_sum_backward", "axes"),
    ("reduce_mean_backward", "axes"),
];

/// The oldest format that holds the record.
pub(crate) fn needed_by(record: &Record) -> u32 {
    let mut definition = record.definition.iter();
    if is_format_1_workload(&record.workload)
        && is_format_1_schedule(record)
        && record.target.objective().is_time()
        && definition.all(|definition| is_format_1_definition(&definition.text()))
    {
        OLDEST
    } else {
        2
    }
}

fn is_format_1_workload(workload: &Workload) -> bool {
    match RULES.iter().find(|(rule, _)| *rule == workload.rule()) {
        Some((_, keys)) => workload.params().all(|(key, _)| {
            let mut known = keys.split(' ').chain(["shape", "dtype"]);
            known.any(|known| known == key)
        }),
        None => !workload.is_builtin() && !workload.rule().contains(':'),
    }
}

fn is_format_1_schedule(record: &Record) -> bool {
    let unroll = record.schedule().get("unroll");
    !record.workload.is_builtin() || unroll.and_then(|value| value.as_str()) != Some("dot")
}

/// The parts of a written definition that hold expressions.
#[derive(Deserialize)]
struct StoredDefinition {
    space: StoredSpace,
}

#[derive(Deserialize)]
struct StoredSpace {
    knobs: Vec<StoredKnob>,
    #[serde(default)]
    conditions: Vec<String>,
}

#[derive(Deserialize)]
struct StoredKnob {
    #[serde(default)]
    formula: String,
}

fn is_format_1_definition(text: &str) -> bool {
    // One that is damaged is no more readable under another header.
    let Ok(StoredDefinition { space }) = ron::from_str(text) else {
        return true;
    };
    let (mut knobs, mut conditions) = (space.knobs.iter(), space.conditions.iter());
    knobs.all(|knob| values_fit_format_1(&knob.formula))
        && conditions.all(|condition| condition_fits_format_1(condition))
}
