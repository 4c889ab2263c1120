//! The forms that a field of a spec file may take: one text, a list, or a table.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

/// Texts, or the entries of a table in their order.
pub(super) enum Form<T> {
    Texts(Vec<String>),
    Table(Vec<(String, T)>),
}

struct FormVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FormVisitor<T> {
    type Value = Form<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Form<T>, E> {
        Ok(Form::Texts(vec![text.to_owned()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Form<T>, A::Error> {
        let texts = std::iter::from_fn(|| list.next_element().transpose());
        texts.collect::<Result<_, _>>().map(Form::Texts)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Form<T>, A::Error> {
        let entries = std::iter::from_fn(|| table.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Form::Table)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Form<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FormVisitor(PhantomData))
    }
}

pub(super) fn texts<'de, D: Deserializer<'de>, T: From<String>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    match Form::<Json>::deserialize(deserializer)? {
        Form::Texts(texts) => Ok(texts.into_iter().map(T::from).collect()),
        Form::Table(_) => Err(Error::custom("expected a string or a list of strings")),
    }
}

/// Each as `NAME=TEXT`. A list in a table is written as JSON, which a knob reads as Python.
pub(super) fn pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let pair = |(name, value)| match value {
        Json::String(text) => Ok(format!("{name}={text}")),
        Json::Object(_) | Json::Null => Err(Error::custom(format_args!(
            "`{name}` must be a string, a number or a list"
        ))),
        other => Ok(format!("{name}={other}")),
    };
    match Form::deserialize(deserializer)? {
        Form::Texts(texts) => Ok(texts),
        Form::Table(entries) => entries.into_iter().map(pair).collect(),
    }
}

/// A time such as `90s`, for a budget or a timeout.
pub fn duration(text: &str) -> Result<Duration, String> {
    /// Longer than any run, and far short of overflowing a clock.
    const LONGEST: Duration = Duration::from_secs(3650 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if duration.is_zero() => Err("the time must be more than zero".to_owned()),
        Ok(duration) => Ok(duration.min(LONGEST)),
        Err(error) => Err(format!("{error}; write a time such as 30ms, 2s, 5m or 8h")),
    }
}

pub(super) fn time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    let value = Json::deserialize(deserializer)?;
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), String::from);
    duration(&text).map(Some).map_err(Error::custom)
}
