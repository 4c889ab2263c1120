//! The text of a database: a header line, then one RON record a line.

mod quick;
mod read;

use std::borrow::Cow;
use std::sync::Arc;

use kerntune_space::{Target, Workload, WorkloadError};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Definition, Estimate, Record};
pub(crate) use read::{Contents, parse, starts_with_header};

/// The format that this release writes, and the newest that it reads.
pub(crate) const VERSION: u32 = 1;
const HEADER_START: &str = "KerntuneDatabase(";

#[derive(Deserialize)]
#[serde(rename = "KerntuneDatabase")]
struct Header {
    format: u32,
}

/// A record as it is written. Unknown fields are passed over, so that a later release may add some.
#[derive(Serialize, Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    workload: Cow<'a, str>,
    #[serde(borrow)]
    schedule: Cow<'a, str>,
    target: Cow<'a, Target>,
    rule_version: u32,
    time_us: Vec<f64>,
    default_us: Vec<f64>,
    gain: Vec<f64>,
    confirmed: bool,
    races: u32,
    date: u64,
    seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    log: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    definition: Option<Cow<'a, Definition>>,
}

pub(crate) fn header_line() -> String {
    format!("{HEADER_START}format:{VERSION})\n")
}

pub(crate) fn record_line(record: &Record) -> String {
    // Serializing fails only for a path that is not UTF-8, which `Definition` doesn't hold.
    ron::to_string(record).expect("a record is plain data") + "\n"
}

fn numbers(estimate: Option<Estimate>) -> Vec<f64> {
    let all = estimate.map(|e| [Some(e.value()), e.low(), e.high()]);
    all.into_iter().flatten().flatten().collect()
}

fn estimate(field: &str, numbers: &[f64]) -> Result<Option<Estimate>, String> {
    match *numbers {
        [] => Ok(None),
        [value] => Ok(Some(Estimate::new(value, None))),
        [value, low, high] => Ok(Some(Estimate::new(value, Some((low, high))))),
        _ => Err(format!(
            "`{field}` has {} numbers, not a figure and its interval",
            numbers.len()
        )),
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Line {
            workload: self.workload.to_string().into(),
            schedule: self.schedule.to_string().into(),
            target: Cow::Borrowed(&self.target),
            rule_version: self.rule_version,
            time_us: numbers(self.time_us),
            default_us: self.default_us.into_iter().collect(),
            gain: numbers(self.gain),
            confirmed: self.confirmed,
            races: self.races,
            date: self.date,
            seed: self.seed,
            log: self.log().map(Cow::Borrowed),
            definition: self.definition().map(Cow::Borrowed),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Line::deserialize(deserializer)?
            .into_record()
            .map_err(serde::de::Error::custom)
    }
}

/// A user's rule has version 0, so a damaged name of a built-in one is not taken for it.
fn workload(line: &str, rule_version: u32) -> Result<Workload, WorkloadError> {
    if rule_version == 0 {
        Workload::custom(line)
    } else {
        line.parse()
    }
}

impl Line<'_> {
    fn into_record(self) -> Result<Record, String> {
        Ok(Record {
            workload: workload(&self.workload, self.rule_version)
                .map_err(|error| format!("bad workload: {error}"))?,
            target: Arc::new(self.target.into_owned()),
            rule_version: self.rule_version,
            schedule: Arc::new(
                self.schedule
                    .parse()
                    .map_err(|error| format!("bad schedule: {error}"))?,
            ),
            time_us: estimate("time_us", &self.time_us)?,
            default_us: estimate("default_us", &self.default_us)?.map(Estimate::value),
            gain: estimate("gain", &self.gain)?,
            confirmed: self.confirmed,
            races: self.races,
            date: self.date,
            seed: self.seed,
            log: self.log.map(Cow::into_owned),
            definition: self
                .definition
                .map(|definition| Arc::new(definition.into_owned().into())),
        })
    }
}

/// Whether a file was cut before the end of its header, and so holds nothing yet.
pub(crate) fn is_cut_header(bytes: &[u8]) -> bool {
    let header = header_line();
    header
        .trim_end()
        .as_bytes()
        .strip_prefix(bytes)
        .is_some_and(|rest| !rest.is_empty())
}
