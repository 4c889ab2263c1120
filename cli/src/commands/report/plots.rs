//! The plots. They take their colours from the page's style, and so follow its light or dark scheme.

use std::collections::HashMap;

use kerntune_db::Estimate;
use kerntune_tuner::TaskHistory;

use super::html::{bar, figure, text};
use super::knobs::Factor;
use crate::output::micros;

/// More dots than this are thinned out, to keep the page small.
const MOST_DOTS: usize = 300;
const MOST_KNOBS: usize = 10;

/// Places positive figures between 0 and 1 by their ratios.
#[derive(Clone, Copy)]
pub(super) struct LogScale {
    least: f64,
    most: f64,
}

impl LogScale {
    /// A scale that holds the values, with a margin.
    pub(super) fn around(values: impl Iterator<Item = f64>) -> Self {
        let positive = values.filter(|value| *value > 0.0 && value.is_finite());
        let (least, most) = positive.fold((f64::MAX, 0.0), |(least, most): (f64, f64), v| {
            (least.min(v), most.max(v))
        });
        let margin = (most / least).powf(0.05).max(1.02);
        Self {
            least: least / margin,
            most: most * margin,
        }
    }

    fn place(self, value: f64) -> f64 {
        ((value / self.least).ln() / (self.most / self.least).ln()).clamp(0.0, 1.0)
    }

    fn value(self, place: f64) -> f64 {
        self.least * (self.most / self.least).powf(place)
    }
}

/// A gain as a dot within its interval, beside the line of no gain.
pub(super) fn gain(gain: Estimate, scale: LogScale) -> String {
    let at = |value| 100.0 * scale.place(value);
    let (low, high) = (
        at(gain.low().unwrap_or(gain.value())),
        at(gain.high().unwrap_or(gain.value())),
    );
    format!(
        r#"<span class="gain"><i class="one" style="left:{:.1}%"></i><i class="span" style="left:{low:.1}%;width:{:.1}%"></i><i class="dot" style="left:{:.1}%"></i></span>"#,
        at(1.0),
        high - low,
        at(gain.value())
    )
}

/// How many workloads gained how much.
pub(super) fn gain_counts(gains: &[f64]) -> String {
    const BINS: [(f64, &str); 6] = [
        (1.02, "under 1.02×"),
        (1.1, "1.02–1.1×"),
        (1.25, "1.1–1.25×"),
        (1.5, "1.25–1.5×"),
        (2.0, "1.5–2×"),
        (f64::INFINITY, "over 2×"),
    ];
    let mut counts = [0_usize; BINS.len()];
    for gain in gains {
        counts[BINS.iter().position(|(end, _)| gain < end).unwrap_or(0)] += 1;
    }
    let rows = BINS
        .iter()
        .zip(counts)
        .map(|((_, label), count)| (*label, count as f64 / gains.len() as f64, count.to_string()));
    figure("Workloads by gain", "", &bars(rows))
}

fn bars<'a>(rows: impl Iterator<Item = (&'a str, f64, String)>) -> String {
    let rows: String = rows
        .map(|(name, share, label)| format!("<span>{}</span>{}", text(name), bar(share, &label)))
        .collect();
    format!(r#"<div class="bars">{rows}</div>"#)
}

/// Knobs with their shares of the variance, the largest first.
pub(super) fn importance(title: &str, caption: &str, shares: &[(&str, f64)]) -> String {
    let rows = shares
        .iter()
        .take(MOST_KNOBS)
        .map(|&(name, share)| (name, share, format!("{:.0}%", 100.0 * share)));
    if shares.is_empty() {
        String::new()
    } else {
        figure(title, caption, &bars(rows))
    }
}

/// Each trial's time as a dot, and the best so far as a line.
pub(super) fn progress(task: &TaskHistory) -> String {
    const LEFT: f64 = 58.0;
    const WIDTH: f64 = 292.0;
    const TOP: f64 = 8.0;
    const HEIGHT: f64 = 160.0;
    let times = || task.trials.iter().filter_map(|trial| trial.us);
    let Some(fastest) = times().reduce(f64::min) else {
        return String::new();
    };
    // A few very slow trials would flatten the rest, so they sit at the top edge.
    let ceiling = (4.0 * fastest).max(times().next().unwrap_or(fastest));
    let scale = LogScale::around(times().map(|us| us.min(ceiling)));
    let count = task.trials.len();
    let x = |trial: usize| LEFT + WIDTH * (trial as f64 + 0.5) / count as f64;
    let y = |us| TOP + HEIGHT * (1.0 - scale.place(us));

    let mut svg = String::new();
    for us in [0.05, 0.35, 0.65, 0.95].map(|place| scale.value(place)) {
        let (y, label) = (y(us), micros(us));
        svg += &format!(
            r#"<path class="grid" d="M{LEFT} {y:.0}h{WIDTH}"/><text x="52" y="{:.0}" text-anchor="end">{label}</text>"#,
            y + 4.0
        );
    }
    let (mut dots, mut failures, mut line, mut best) =
        (String::new(), String::new(), String::new(), f64::INFINITY);
    for (number, trial) in task.trials.iter().enumerate() {
        let (x, is_shown) = (x(number), number % count.div_ceil(MOST_DOTS) == 0);
        match trial.us {
            Some(us) if us < best => {
                best = us;
                line += &format!(
                    "{}{x:.1}{}{:.1}",
                    if line.is_empty() { 'M' } else { 'H' },
                    if line.is_empty() { ' ' } else { 'V' },
                    y(us)
                );
                dots += &format!("M{x:.1} {:.1}h0", y(us));
            }
            Some(us) if is_shown => dots += &format!("M{x:.0} {:.0}h0", y(us)),
            None if is_shown => failures += &format!("M{x:.0} {}v6", TOP + HEIGHT),
            _ => {}
        }
    }
    svg += &format!(
        r#"<path class="dots" d="{dots}"/><path class="failures" d="{failures}"/><path class="best" d="{line}H{}"/>"#,
        LEFT + WIDTH
    );
    svg += &format!(
        r#"<text x="{LEFT}" y="188">trial 1</text><text x="{}" y="188" text-anchor="end">{count}</text>"#,
        LEFT + WIDTH
    );
    let caption = if failures.is_empty() {
        "Each dot is a trial."
    } else {
        "Each dot is a trial, and each red tick a failure."
    };
    let label = format!(
        "The best time falls to {} over {count} trials",
        micros(fastest)
    );
    figure(
        "Best time against trials",
        caption,
        &format!(r#"<svg viewBox="0 0 356 194" role="img" aria-label="{label}">{svg}</svg>"#),
    )
}

/// The best time for each pair of values of the two most important knobs, over the best of all.
pub(super) fn heat_map(task: &TaskHistory, factors: &[Factor]) -> String {
    let Some(rows) = factors.first() else {
        return String::new();
    };
    let columns = factors.get(1);
    let mut best = HashMap::<_, f64>::new();
    for (schedule, us) in task
        .trials
        .iter()
        .filter_map(|trial| Some((&trial.schedule, trial.us?)))
    {
        let cell = (
            rows.level(schedule),
            columns.map_or(Some(0), |columns| columns.level(schedule)),
        );
        best.entry(cell)
            .and_modify(|best| *best = best.min(us))
            .or_insert(us);
    }
    let fastest = best.values().copied().fold(f64::INFINITY, f64::min);
    let headings: Vec<String> =
        columns.map_or_else(|| vec![String::new()], |columns| columns.labels().collect());
    let mut table = format!(
        r#"<tr><td></td><th class="name" colspan="{}">{}</th></tr><tr><th class="name">{}</th>"#,
        headings.len(),
        text(columns.map_or("", Factor::name)),
        text(rows.name())
    );
    table.extend(
        headings
            .iter()
            .map(|heading| format!("<th>{}</th>", text(heading))),
    );
    for (row, label) in rows.labels().enumerate() {
        table += &format!("</tr><tr><th>{}</th>", text(label));
        table.extend((0..headings.len()).map(|column| {
            match best.get(&(Some(row), Some(column))).map(|us| us / fastest) {
                Some(ratio) => {
                    let shade = [1.02, 1.1, 1.25, 1.5, 2.0]
                        .iter()
                        .filter(|&&end| ratio >= end)
                        .count();
                    format!(
                        r#"<td class="s{shade}">{ratio:.*}</td>"#,
                        if ratio < 9.995 { 2 } else { 0 }
                    )
                }
                None => "<td>·</td>".to_owned(),
            }
        }));
    }
    let caption = "The best time in each cell, over the best of all. A dot has no timed trial.";
    figure(
        "Heat map",
        caption,
        &format!(r#"<div class="scroll"><table class="heat">{table}</tr></table></div>"#),
    )
}
