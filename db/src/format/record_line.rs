//! A record as it is written.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kerntune_space::{Schedule, Target, Workload, WorkloadError};
use ron::value::RawValue;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::lazy_definition::LazyDefinition;
use crate::{Definition, Estimate, Metrics, Record};

/// Unknown fields are passed over, so that a later release may add some. `D` is the definition's form.
#[derive(Serialize, Deserialize)]
struct StoredRecord<'a, D> {
    #[serde(borrow)]
    workload: Cow<'a, str>,
    #[serde(borrow)]
    schedule: Cow<'a, str>,
    target: Cow<'a, Target>,
    rule_version: u32,
    time_us: Vec<f64>,
    default_us: Vec<f64>,
    gain: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    value: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    default_value: Vec<f64>,
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    metrics: Metrics,
    confirmed: bool,
    races: u32,
    date: u64,
    seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    log: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    definition: Option<D>,
}

/// The record's line, with no line break.
pub(crate) fn write(record: &Record) -> String {
    // Serializing fails only for a path that is not UTF-8, which `Definition` doesn't hold.
    ron::to_string(record).expect("a record is plain data")
}

/// Reads records. Most repeat an earlier one's target and schedule, and share its copy.
#[derive(Default)]
pub(crate) struct RecordReader {
    targets: HashSet<Arc<Target>>,
    schedules: HashMap<String, Arc<Schedule>>,
    /// The definitions that were well-formed, with each number as one zero.
    outlines: HashSet<Vec<u8>>,
}

impl RecordReader {
    pub(crate) fn read(&mut self, line: &str) -> Result<Record, String> {
        if let Some(record) = self.read_apart(line) {
            return Ok(record);
        }
        let stored: StoredRecord<&RawValue> = ron::from_str(line).map_err(|error| {
            let column = error.span.start.col;
            format!("not a record (column {column}: {})", error.code)
        })?;
        self.record(stored)
    }

    /// Skipping a definition takes `ron` twice as long as reading the rest of a line. Those of one
    /// rule differ only in their numbers, so the first one's syntax vouches for the others.
    fn read_apart(&mut self, line: &str) -> Option<Record> {
        let (fields, definition) = line.strip_suffix("))")?.split_once(",definition:Some(")?;
        let zeroed = |byte: u8| if byte.is_ascii_digit() { b'0' } else { byte };
        let mut outline: Vec<u8> = definition.bytes().map(zeroed).collect();
        outline.dedup_by(|a, b| (*a, *b) == (b'0', b'0'));
        if !self.outlines.contains(&outline) {
            RawValue::from_ron(definition).ok()?;
            self.outlines.insert(outline);
        }
        let fields = format!("{fields})");
        let mut stored: StoredRecord<&str> = ron::from_str(&fields).ok()?;
        stored.definition = Some(definition);
        self.record(stored).ok()
    }

    fn record(
        &mut self,
        stored: StoredRecord<impl Into<LazyDefinition>>,
    ) -> Result<Record, String> {
        Ok(Record {
            workload: workload(&stored.workload, stored.rule_version)
                .map_err(|error| format!("bad workload: {error}"))?,
            target: self.target(stored.target.into_owned()),
            rule_version: stored.rule_version,
            schedule: self.schedule(&stored.schedule)?,
            time_us: estimate("time_us", &stored.time_us)?,
            default_us: estimate("default_us", &stored.default_us)?.map(Estimate::value),
            gain: estimate("gain", &stored.gain)?,
            value: estimate("value", &stored.value)?,
            default_value: estimate("default_value", &stored.default_value)?.map(Estimate::value),
            metrics: stored.metrics,
            confirmed: stored.confirmed,
            races: stored.races,
            date: stored.date,
            seed: stored.seed,
            log: stored.log.map(Cow::into_owned),
            definition: stored.definition.map(|read| Arc::new(read.into())),
        })
    }

    fn target(&mut self, target: Target) -> Arc<Target> {
        self.targets.get(&target).cloned().unwrap_or_else(|| {
            let target = Arc::new(target);
            self.targets.insert(Arc::clone(&target));
            target
        })
    }

    fn schedule(&mut self, text: &str) -> Result<Arc<Schedule>, String> {
        if let Some(known) = self.schedules.get(text) {
            return Ok(Arc::clone(known));
        }
        let parsed = text.parse();
        let schedule = Arc::new(parsed.map_err(|error| format!("bad schedule: {error}"))?);
        self.schedules.insert(text.into(), Arc::clone(&schedule));
        Ok(schedule)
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
        StoredRecord {
            workload: self.workload.to_string().into(),
            schedule: self.schedule.to_string().into(),
            target: Cow::Borrowed(&self.target),
            rule_version: self.rule_version,
            time_us: numbers(self.time_us),
            default_us: self.default_us.into_iter().collect(),
            gain: numbers(self.gain),
            value: numbers(self.value),
            default_value: self.default_value.into_iter().collect(),
            metrics: self.metrics.clone(),
            confirmed: self.confirmed,
            races: self.races,
            date: self.date,
            seed: self.seed,
            log: self.log().map(Cow::Borrowed),
            definition: self.definition.as_deref(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredRecord::<Definition>::deserialize(deserializer)?;
        let record = RecordReader::default().record(stored);
        record.map_err(serde::de::Error::custom)
    }
}

/// Records are equal when they are written alike.
impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        write(self) == write(other)
    }
}
