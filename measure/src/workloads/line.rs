//! Joins a row's cells to a workload.

use std::collections::BTreeMap;

use kerntune_space::Workload;

use super::error::LineFault;
use super::rules::Rules;

/// A row's keys and values.
pub(super) type Values<'a> = BTreeMap<&'a str, String>;

/// Adds keys to a line. One that the line has already must mean the same in both places.
pub(super) fn with_values(line: &str, values: Values, rules: Rules) -> Result<Workload, LineFault> {
    let mut by_line: Vec<String> = line.split_whitespace().map(String::from).collect();
    let mut twice = Vec::new();
    for (key, value) in values {
        if value.contains('=') {
            return Err(format!("`{key}` is `{value}`, not one value").into());
        }
        let is_same_key = |word: &String| {
            word.split_once('=')
                .is_some_and(|(own, _)| own.eq_ignore_ascii_case(key))
        };
        match by_line.iter().position(is_same_key) {
            Some(place) => twice.push((place, format!("{key}={value}"))),
            None => by_line.push(format!("{key}={value}")),
        }
    }
    let workload = rules.parse(&by_line.join(" "))?;
    for (place, pair) in twice {
        let mut by_column = by_line.clone();
        by_column[place].clone_from(&pair);
        if rules.parse(&by_column.join(" "))? != workload {
            return Err(format!("the row says both `{}` and `{pair}`", by_line[place]).into());
        }
    }
    Ok(workload)
}
