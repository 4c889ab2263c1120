//! A word as a sequence: of factors if it is a split such as `4x8`, or else of letters.

use crate::knob::Value;

pub(super) const METHODS: [&str; 4] = [".index", ".count", ".startswith", ".endswith"];

pub(super) fn parts(whole: &Value) -> Vec<Value> {
    match whole.factors() {
        Some(factors) => factors.into_iter().map(Value::from).collect(),
        None => (whole.to_string().chars())
            .map(|letter| letter.to_string().into())
            .collect(),
    }
}

/// One of [`METHODS`]. `None` where Python raises an exception.
pub(super) fn method(name: &str, word: &Value, argument: &Value) -> Option<Value> {
    let (text, piece) = (word.as_str()?, argument.to_string());
    let factors = word.factors().filter(|_| argument.as_int().is_some());
    let is_argument = |factor: &&usize| Value::from(**factor) == *argument;
    Some(match (name, factors) {
        (".startswith", _) => text.starts_with(&piece).into(),
        (".endswith", _) => text.ends_with(&piece).into(),
        (".count", Some(factors)) => factors.iter().filter(is_argument).count().into(),
        (".count", None) => text.matches(&piece).count().into(),
        (_, Some(factors)) => factors.iter().position(|one| is_argument(&one))?.into(),
        (_, None) => text[..text.find(&piece)?].chars().count().into(),
    })
}
