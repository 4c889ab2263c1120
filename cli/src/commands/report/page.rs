//! Lays out the page: a summary, a row for each workload that opens to its plots, knobs and failures.

use std::collections::BTreeMap;

use kerntune_db::Estimate;
use kerntune_tuner::History;

use super::failures::failures;
use super::html::text;
use super::knobs::Factor;
use super::plots::{self, LogScale};
use super::row::Row;
use crate::output::{counted, micros};

/// Rows past this many are folded away.
const FIRST_ROWS: usize = 25;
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
