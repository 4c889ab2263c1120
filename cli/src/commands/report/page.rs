//! Lays out the page: a summary, a row for each workload that opens to its plots, knobs and failures.

use std::collections::BTreeMap;

use kerntune_db::{Estimate, Record};
use kerntune_tuner::{Failure, History, TaskHistory};

use super::html::{bar, text};
use super::knobs::Factor;
use super::plots::{self, LogScale};
use crate::output::{counted, micros, micros_between};
use crate::worker::bytes_moved;

/// Rows past this many are folded away.
const FIRST_ROWS: usize = 25;
/// How many failures of each cause are shown in full.
const EXAMPLES: usize = 3;

struct Row<'a> {
    task: &'a TaskHistory,
    factors: Vec<Factor<'a>>,
    /// The GB/s at which the machine reads tensors of its size.
    limit: Option<f64>,
}

/// `limits` has the machine's bandwidth for each task.
pub(super) fn render(history: &History, limits: &[Option<f64>]) -> String {
    let rows = history.tasks.iter().zip(limits).map(|(task, &limit)| Row {
        task,
        factors: Factor::ranked(task),
        limit,
    });
    let mut rows: Vec<Row> = rows.collect();
    let saved = |row: &Row| {
        row.totals()
            .map_or(f64::MIN, |(before, after)| before - after)
    };
    rows.sort_by(|a, b| saved(b).total_cmp(&saved(a)));
    let unfinished = if history.is_finished {
        ""
    } else {
        r#"<p class="warning">The log ends before its run did.</p>"#
    };
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>kerntune report</title><style>{}</style></head>
<body><h1>kerntune report</h1><p class="quiet">{} · strategy {}, seed {}</p>{unfinished}
{}
{}
{}
{}
</body></html>
"#,
        include_str!("style.css"),
        text(&history.target),
        text(&history.strategy),
        history.seed,
        summary(history, &rows),
        workloads(&rows),
        knobs(&rows),
        failures(history),
    )
}

fn summary(history: &History, rows: &[Row]) -> String {
    let tile = |figure: String, label: String| {
        format!(r#"<div class="tile"><b>{figure}</b><span>{label}</span></div>"#)
    };
    let mut tiles = String::new();
    if let Some((before, after)) = rows
        .iter()
        .filter_map(Row::totals)
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1))
    {
        tiles += &tile(
            format!("{:.2}×", before / after),
            "gain in total time".into(),
        );
        tiles += &tile(
            format!("{} → {}", micros(before), micros(after)),
            "total, default and tuned".into(),
        );
    }
    let tuned = rows.iter().filter(|row| row.task.record.is_some()).count();
    tiles += &tile(
        format!("{tuned} of {}", rows.len()),
        "workloads tuned".into(),
    );
    let trials = rows.iter().map(|row| row.task.trials.len()).sum();
    tiles += &tile(
        counted(trials, "trial"),
        format!("in {}", micros(history.seconds * 1e6)),
    );
    format!(r#"<div class="tiles">{tiles}</div>"#)
}

fn workloads(rows: &[Row]) -> String {
    let gains: Vec<Estimate> = rows
        .iter()
        .filter_map(|row| row.task.record.as_ref()?.gain())
        .collect();
    // One wide interval must not squeeze the other rows, so the scale leaves out its far parts.
    let ends = gains.iter().flat_map(|gain| {
        let near = |end: f64| end.max(gain.value() / 1.5).min(gain.value() * 1.5);
        [
            gain.low().map(near),
            Some(gain.value()),
            gain.high().map(near),
        ]
    });
    let scale = LogScale::around(ends.flatten().chain([1.0, 1.1]));
    let mut lines = rows
        .iter()
        .enumerate()
        .map(|(number, row)| row.html(scale, number == 0));
    let mut html = String::from(
        r#"<h2>Gains by workload</h2><p class="quiet">The default's time over the tuned one, with its 95% interval; the upright line is no gain. The most time saved comes first. Open a row for its search.</p>"#,
    );
    if gains.len() > FIRST_ROWS {
        html += &format!(
            r#"<div class="plots">{}</div>"#,
            plots::gain_counts(&gains.iter().map(|gain| gain.value()).collect::<Vec<_>>())
        );
    }
    html += r#"<div class="row heading"><span>workload</span><span class="number">time</span><span class="number">gain</span><span></span><span>share of bandwidth</span></div>"#;
    html.extend(lines.by_ref().take(FIRST_ROWS));
    if lines.len() > 0 {
        let more = counted(lines.len(), "more workload");
        html += &format!(
            r#"<details class="more"><summary>{more}</summary>{}</details>"#,
            lines.collect::<String>()
        );
    }
    let note = if rows.iter().any(|row| row.limit.is_some()) {
        "Bandwidth is held against a plain read of as many bytes, measured as this page was written. The share is rough, as the machine's speed moves."
    } else {
        "A share of bandwidth needs a built-in workload of one shape, and a page that is written on the machine that tuned it."
    };
    html + &format!(r#"<p class="quiet">{note}</p>"#)
}

impl Row<'_> {
    /// The time of all its occurrences, with the default and tuned.
    fn totals(&self) -> Option<(f64, f64)> {
        let (record, count) = (self.task.record.as_ref()?, self.task.count as f64);
        Some((
            count * record.default_us()?,
            count * record.time_us()?.value(),
        ))
    }

    fn html(&self, scale: LogScale, is_open: bool) -> String {
        let task = self.task;
        let record = task.record.as_ref();
        let (time, gain) = (
            record.and_then(Record::time_us),
            record.and_then(Record::gain),
        );
        let has_rate = task.workload.is_builtin() && !task.workload.is_range();
        let rate = time
            .filter(|_| has_rate)
            .map(|time| bytes_moved(&task.workload) / time.value() / 1e3);
        let bandwidth = match (rate, self.limit) {
            (Some(rate), Some(limit)) => {
                bar(rate / limit, &format!("{:.0}%", 100.0 * rate / limit))
            }
            (Some(rate), None) => format!("<span>{rate:.1} GB/s</span>"),
            _ => "<span></span>".to_owned(),
        };
        let interval = gain.and_then(|gain| {
            Some(format!(
                "<small>{:.2}–{:.2}</small>",
                gain.low()?,
                gain.high()?
            ))
        });
        let shares: Vec<_> = self
            .factors
            .iter()
            .map(|factor| (factor.name(), factor.importance))
            .collect();
        format!(
            r#"<details{}><summary class="row"><span><code>{}</code>{}</span><span class="number">{}</span><span class="number">{}{}</span>{}{bandwidth}</summary>
<div class="search">{}<div class="plots">{}{}{}</div></div></details>
"#,
            if is_open { " open" } else { "" },
            text(&task.workload),
            self.badges(),
            time.map(|time| micros(time.value())).unwrap_or_default(),
            gain.map(|gain| format!("{:.2}×", gain.value()))
                .unwrap_or_default(),
            interval.unwrap_or_default(),
            gain.map_or_else(
                || "<span></span>".to_owned(),
                |gain| plots::gain(gain, scale)
            ),
            self.facts(rate),
            plots::progress(task),
            plots::importance(
                "Which knobs matter",
                "The share of the spread of times that each explains.",
                &shares
            ),
            plots::heat_map(task, &self.factors),
        )
    }

    fn badges(&self) -> String {
        let task = self.task;
        let badges = [
            (task.count > 1).then(|| format!("×{}", task.count)),
            task.record.is_none().then(|| "no result".to_owned()),
            task.record
                .as_ref()
                .is_some_and(|record| !record.confirmed())
                .then(|| "unconfirmed".to_owned()),
            task.noisy.then(|| "noisy".to_owned()),
        ];
        badges
            .into_iter()
            .flatten()
            .map(|badge| format!(r#" <span class="badge">{badge}</span>"#))
            .collect()
    }

    fn facts(&self, rate: Option<f64>) -> String {
        let record = self.task.record.as_ref();
        let interval = record
            .and_then(Record::time_us)
            .and_then(|time| time.low().zip(time.high()));
        let size = self
            .task
            .space
            .quick_count()
            .map(|size| format!(" of {size}"))
            .unwrap_or_default();
        let facts = [
            interval.map(|interval| format!("95% interval {}", micros_between(interval))),
            record
                .and_then(Record::default_us)
                .map(|us| format!("default {}", micros(us))),
            rate.zip(self.limit)
                .map(|(rate, limit)| format!("{rate:.1} of {limit:.1} GB/s")),
            Some(format!("{}{size} schedules tried", self.task.trials.len())),
        ];
        let winner =
            record.map(|record| format!("<code><b>{}</b></code><br>", text(record.schedule())));
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        format!(
            r#"<p>{}<span class="quiet">{}</span></p>"#,
            winner.unwrap_or_default(),
            facts.join(" · ")
        )
    }
}

/// The mean importance of each knob, for each rule that has several workloads.
fn knobs(rows: &[Row]) -> String {
    let mut rules = BTreeMap::<&str, (usize, BTreeMap<&str, f64>)>::new();
    for row in rows.iter().filter(|row| !row.factors.is_empty()) {
        let (count, sums) = rules.entry(row.task.workload.rule()).or_default();
        *count += 1;
        row.factors
            .iter()
            .for_each(|factor| *sums.entry(factor.name()).or_default() += factor.importance);
    }
    let plots = rules
        .iter()
        .filter(|(_, (count, _))| *count > 1)
        .map(|(rule, (count, sums))| {
            let mut shares: Vec<_> = sums
                .iter()
                .map(|(&name, sum)| (name, sum / *count as f64))
                .collect();
            shares.sort_by(|a, b| b.1.total_cmp(&a.1));
            plots::importance(
                &text(rule),
                &format!("The mean over {count} workloads."),
                &shares,
            )
        });
    match plots.collect::<String>() {
        plots if plots.is_empty() => plots,
        plots => format!(r#"<h2>Which knobs matter, by rule</h2><div class="plots">{plots}</div>"#),
    }
}

fn failures(history: &History) -> String {
    let mut causes = BTreeMap::<_, Vec<(String, &Failure)>>::new();
    for task in &history.tasks {
        let of_trials = task.trials.iter().filter_map(|trial| {
            Some((
                format!("{}: {}", task.workload, trial.schedule),
                trial.failure.as_ref()?,
            ))
        });
        for (place, failure) in task
            .failure
            .iter()
            .map(|failure| (task.workload.to_string(), failure))
            .chain(of_trials)
        {
            causes
                .entry(failure.cause())
                .or_default()
                .push((place, failure));
        }
    }
    let total: usize = causes.values().map(Vec::len).sum();
    let mut html = format!(
        "<h2>Failures by cause</h2>{}",
        if total == 0 {
            r#"<p class="quiet">No trial failed.</p>"#
        } else {
            ""
        }
    );
    for (cause, failures) in causes {
        let share = bar(
            failures.len() as f64 / total as f64,
            &failures.len().to_string(),
        );
        html += &format!(
            r#"<details><summary class="row cause"><span>{cause}</span>{share}</summary><div class="search">"#
        );
        for (place, failure) in failures.iter().take(EXAMPLES) {
            html += &format!(
                "<p><code>{}</code></p><pre>{}</pre>",
                text(place),
                text(failure.detail())
            );
        }
        if failures.len() > EXAMPLES {
            html += &format!(
                r#"<p class="quiet">The log has the other {}.</p>"#,
                failures.len() - EXAMPLES
            );
        }
        html += "</div></details>";
    }
    html
}
