//! The text of a database: a header line, then one RON record a line.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use kerntune_space::{Schedule, Target, Workload, WorkloadError};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Damage, DbError, Definition, Estimate, Record};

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
        Reader::default()
            .record(Line::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}

/// Turns lines into records. Most records repeat a target and a schedule, and share one copy.
#[derive(Default)]
struct Reader {
    targets: HashSet<Arc<Target>>,
    schedules: HashMap<String, Arc<Schedule>>,
}

impl Reader {
    fn record(&mut self, line: Line) -> Result<Record, String> {
        let workload = match line.workload.parse::<Workload>() {
            Err(WorkloadError::UnknownRule { .. }) if line.definition.is_some() => {
                Workload::custom(&line.workload)
            }
            parsed => parsed,
        };
        Ok(Record {
            workload: workload.map_err(|error| format!("bad workload: {error}"))?,
            target: self.target(line.target),
            rule_version: line.rule_version,
            schedule: self.schedule(&line.schedule)?,
            time_us: estimate("time_us", &line.time_us)?,
            default_us: estimate("default_us", &line.default_us)?.map(Estimate::value),
            gain: estimate("gain", &line.gain)?,
            confirmed: line.confirmed,
            races: line.races,
            date: line.date,
            seed: line.seed,
            log: line.log.map(Cow::into_owned),
            definition: line
                .definition
                .map(|definition| Arc::new(definition.into_owned())),
        })
    }

    fn target(&mut self, target: Cow<Target>) -> Arc<Target> {
        if let Some(known) = self.targets.get(&*target) {
            return Arc::clone(known);
        }
        let target = Arc::new(target.into_owned());
        self.targets.insert(Arc::clone(&target));
        target
    }

    fn schedule(&mut self, text: &str) -> Result<Arc<Schedule>, String> {
        if let Some(known) = self.schedules.get(text) {
            return Ok(Arc::clone(known));
        }
        let schedule = Arc::new(
            text.parse()
                .map_err(|error| format!("bad schedule: {error}"))?,
        );
        self.schedules
            .insert(text.to_owned(), Arc::clone(&schedule));
        Ok(schedule)
    }

    fn line(&mut self, bytes: &[u8]) -> Result<Content, String> {
        let text = str::from_utf8(bytes).map_err(|_| "not UTF-8 text")?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text.starts_with("//") {
            Ok(Content::Blank)
        } else if text.starts_with(HEADER_START) {
            let header: Header =
                ron::from_str(text).map_err(|error| format!("bad header: {}", error.code))?;
            Ok(Content::Header(header.format))
        } else {
            let line = ron::from_str(text).map_err(|error| {
                format!(
                    "not a record (column {}: {})",
                    error.span.start.col, error.code
                )
            })?;
            self.record(line).map(Content::Record)
        }
    }
}

enum Content {
    Blank,
    Header(u32),
    Record(Record),
}

/// What a file holds: its records with their line numbers, and the lines that are none.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) records: Vec<(usize, Record)>,
    pub(crate) damage: Vec<Damage>,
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

/// Whether the first line is the header of a format that this release reads.
pub(crate) fn starts_with_header(bytes: &[u8]) -> bool {
    let first = bytes
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    matches!(
        Reader::default().line(first),
        Ok(Content::Header(..=VERSION))
    )
}

/// Reads every line. A header may repeat, as it does when files are joined, or be damaged like any other line.
pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Contents, DbError> {
    let mut reader = Reader::default();
    let mut contents = Contents::default();
    let mut has_header = false;
    for (line, text) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
        match reader.line(text) {
            Ok(Content::Blank) => {}
            Ok(Content::Header(..=VERSION)) => has_header = true,
            Ok(Content::Header(format)) => {
                return Err(DbError::NewerFormat {
                    path: path.to_owned(),
                    format,
                });
            }
            Ok(Content::Record(record)) => contents.records.push((line, record)),
            Err(cause) => {
                let text = String::from_utf8_lossy(text).trim_end().to_owned();
                contents.damage.push(Damage { line, cause, text });
            }
        }
    }
    if has_header
        || !contents.records.is_empty()
        || contents.damage.is_empty()
        || is_cut_header(bytes)
    {
        Ok(contents)
    } else {
        Err(DbError::Foreign {
            path: path.to_owned(),
        })
    }
}
