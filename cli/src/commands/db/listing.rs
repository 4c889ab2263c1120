//! The records as a table, as JSON and as CSV.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use kerntune_db::{Db, Record};
use kerntune_space::{Schedule, Target, Workload};
use serde::Serialize;

use crate::error::Result;
use crate::figures::Figures;
use crate::output;
use crate::table::Table;

/// The last second of the year 9999, past which a date has no RFC 3339 form.
const LAST_DATE: u64 = 253_402_300_799;

pub(super) fn date(record: &Record) -> String {
    humantime::format_rfc3339_seconds(
        UNIX_EPOCH + Duration::from_secs(record.date().min(LAST_DATE)),
    )
    .to_string()
}

/// One table for each target.
pub(super) fn table(db: &Db, path: &Path) -> Result<()> {
    let mut tables = BTreeMap::new();
    for record in db.records() {
        let note = match (db.is_stale(record, None), record.confirmed()) {
            (true, _) => "stale",
            (false, false) => "unconfirmed",
            (false, true) => "",
        };
        let objective = record.target().objective();
        let table = tables.entry(record.target());
        table
            .or_insert_with(|| {
                Table::new([
                    "workload",
                    "+schedule",
                    &output::heading_of(objective),
                    ">gain",
                    ">date",
                    "",
                ])
            })
            .row([
                record.workload().to_string(),
                record.schedule().to_string(),
                record.value().map_or_else(String::new, |value| {
                    output::metric(objective.metric(), value.value())
                }),
                record
                    .gain()
                    .map_or_else(String::new, |gain| format!("{:.2}×", gain.value())),
                date(record)[.."1970-01-01".len()].to_owned(),
                note.to_owned(),
            ]);
    }
    if tables.is_empty() && path.exists() {
        output::note(format_args!("{} has no records", path.display()));
    }
    for (number, (target, table)) in tables.iter().enumerate() {
        output::line(format_args!(
            "{}{}",
            if number == 0 { "" } else { "\n" },
            output::one_line(target)
        ))?;
        table.print()?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Row<'a> {
    workload: &'a Workload,
    schedule: &'a Schedule,
    target: &'a Target,
    objective: &'a str,
    maximized: bool,
    #[serde(flatten)]
    figures: Figures,
    stale: bool,
    races: u32,
    rule_version: u32,
    date: String,
    seed: u64,
    log: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn new(db: &Db, record: &'a Record) -> Self {
        Self {
            workload: record.workload(),
            schedule: record.schedule(),
            target: record.target(),
            objective: record.target().objective().metric(),
            maximized: record.target().objective().is_maximized(),
            figures: Figures::of(record),
            stale: db.is_stale(record, None),
            races: record.races(),
            rule_version: record.rule_version(),
            date: date(record),
            seed: record.seed(),
            log: record.log(),
        }
    }
}

pub(super) fn json(db: &Db) -> impl Iterator<Item = Result<String>> {
    db.records()
        .map(|record| output::json_line(&Row::new(db, record)))
}

/// The fields of the JSON, with the schedule as its line and the target in columns of its own.
pub(super) fn csv(db: &Db) -> impl Iterator<Item = Result<String>> {
    const KEY: [&str; 8] = [
        "workload", "schedule", "cpu", "isa", "threads", "gpu", "cache", "tags",
    ];
    const FIGURES: [&str; 17] = [
        "median_us",
        "low_us",
        "high_us",
        "default_us",
        "gain",
        "gain_low",
        "gain_high",
        "confirmed",
        "stale",
        "races",
        "rule_version",
        "date",
        "seed",
        "log",
        "objective",
        "maximized",
        "value",
    ];
    let row = |record: &Record| {
        let target = record.target();
        let tags: Vec<_> = target
            .tags()
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let of_cpu = |text: String| {
            if target.gpu().is_none() {
                text
            } else {
                String::new()
            }
        };
        let key = [
            record.workload().to_string(),
            record.schedule().to_string(),
            target.cpu().to_owned(),
            of_cpu(target.isa().to_string()),
            of_cpu(target.threads().to_string()),
            target.gpu().map(ToString::to_string).unwrap_or_default(),
            target.cache().to_string(),
            tags.join(" "),
        ];
        let row = serde_json::to_value(Row::new(db, record))?;
        let figures = FIGURES.map(|name| match &row[name] {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        output::csv_line(key.iter().chain(&figures))
    };
    let headings = output::csv_line(KEY.iter().chain(&FIGURES));
    [headings].into_iter().chain(db.records().map(row))
}
