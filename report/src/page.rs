//! Lays out the page: a summary, a row for each workload that opens to its plots, knobs and failures.

use std::collections::BTreeMap;

use kerntune_db::{Estimate, Objective};
use kerntune_tuner::internal::{History, TaskHistory};
use maud::{Markup, PreEscaped, html};

use crate::axis::Axis;
use crate::breakdown;
use crate::failures::failures;
use crate::html::document;
use crate::knobs::Factor;
use crate::plots;
use crate::rates::{Rate, Rates};
use crate::row::{Layout, Row};
use crate::trial_table::SCRIPT;
use crate::units::{counted, metric, micros, noun};

/// Rows past this many are folded away.
const FIRST_ROWS: usize = 25;

/// `rates` has one for each task.
pub(crate) fn render(history: History, rates: Vec<Rates>) -> Markup {
    let (summary, failures) = (summary(&history), failures(&history.tasks));
    let breakdown = breakdown::of_layers(&history.tasks);
    let mut knobs = KnobsByRule::default();
    let workloads = workloads(history.tasks, &history.objectives, rates, &mut knobs);
    document(html! {
        p.quiet { (history.target) " · strategy " (history.strategy) ", seed " (history.seed) }
        @if !history.is_finished { p.warning { "The log ends before its run did." } }
        (summary) (breakdown) (workloads) (knobs.html()) (failures)
        script { (PreEscaped(SCRIPT)) }
    })
}

/// The time of all of a workload's occurrences, with the default and tuned.
fn totals(task: &TaskHistory) -> Option<(f64, f64)> {
    let (record, count) = (task.record.as_ref()?, task.count as f64);
    let (default, tuned) = (record.default_us()?, record.time_us()?.value());
    Some((count * default, count * tuned))
}

fn summary(history: &History) -> Markup {
    let tile = |figure: String, label: &str| html! { div.tile { b { (figure) } span { (label) } } };
    let tasks = || history.tasks.iter();
    let sums = tasks()
        .filter_map(totals)
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    let tuned = tasks().filter(|task| task.record.is_some()).count();
    let trials = tasks().map(|task| task.trials.len()).sum();
    html! {
        div.tiles {
            @if let Some((before, after)) = sums {
                (tile(format!("{:.2}×", before / after), "gain in total time"))
                (tile(format!("{} → {}", micros(before), micros(after)), "total, default and tuned"))
            }
            @if let ([TaskHistory { record: Some(record), .. }], None) = (&history.tasks[..], sums) {
                @let name = history.target.objective().metric();
                @let values = record.default_value().into_iter().chain(record.value().map(Estimate::value));
                @let values: Vec<_> = values.map(|value| metric(name, value)).collect();
                (tile(values.join(" → "), &format!("{name}, {}tuned", if values.len() > 1 { "default and " } else { "" })))
            }
            (tile(format!("{tuned} of {}", tasks().len()), "workloads tuned"))
            (tile(counted(trials, "trial"), &format!("in {}", micros(history.seconds * 1e6))))
        }
    }
}

/// Each task is dropped after its row, and with it what counting its space has built.
fn workloads(
    tasks: Vec<TaskHistory>,
    objectives: &[Objective],
    rates: Vec<Rates>,
    knobs: &mut KnobsByRule,
) -> Markup {
    let gain = |task: &TaskHistory| task.record.as_ref()?.gain();
    let gains: Vec<Estimate> = tasks.iter().filter_map(gain).collect();
    let layout = Layout {
        rows: tasks.len(),
        scale: (!gains.is_empty()).then(|| gain_scale(&gains)),
        has_rates: rates.iter().any(|rates| rates.foremost().is_some()),
    };
    let (objective, note) = (&objectives[0], rates_note(&rates));
    let has_arithmetic = rates.iter().any(|rates| rates.arithmetic.is_some());

    let mut tasks: Vec<_> = tasks.into_iter().zip(rates).collect();
    let saved =
        |task: &TaskHistory| totals(task).map_or(f64::MIN, |(before, after)| before - after);
    tasks.sort_by(|(a, _), (b, _)| saved(b).total_cmp(&saved(a)));
    let mut rows = tasks.into_iter().enumerate().map(|(at, (task, rates))| {
        let row = Row {
            task: &task,
            objectives,
            factors: Factor::ranked(
                &task,
                task.costs(objective)
                    .into_iter()
                    .map(|cost| cost.map(f64::ln)),
            ),
            rates,
        };
        knobs.add(&row);
        row.html(layout, at == 0)
    });
    html! {
        h2 { @if gains.is_empty() { "Workloads" } @else { "Gains by workload" } }
        p.quiet {
            @if !gains.is_empty() {
                "How many times better the tuned " (noun(objective)) " is than the default's, with its 95% interval; the upright line is no gain. "
            }
            @if objective.is_time() { "The most time saved comes first. " }
            "Open a row for its search."
        }
        @if gains.len() > FIRST_ROWS { div.plots { (plots::gain_counts(&gains)) } }
        div.rows.no-rates[!layout.has_rates].no-gains[gains.is_empty()] {
            div.row.heading {
                span { "workload" } span.number { (noun(objective)) }
                @if !gains.is_empty() { span.number { "gain" } span {} }
                @if layout.has_rates {
                    span { @if has_arithmetic { "share of peak" } @else { "share of bandwidth" } }
                }
            }
            @for row in rows.by_ref().take(FIRST_ROWS) { (row) }
            @if rows.len() > 0 {
                details.more {
                    summary { (counted(rows.len(), "more workload")) }
                    @for row in rows { (row) }
                }
            }
        }
        @if layout.has_rates { p.quiet { (note) } }
    }
}

fn gain_scale(gains: &[Estimate]) -> Axis {
    // One wide interval must not squeeze the other rows, so the scale leaves out its far parts.
    let ends = gains.iter().flat_map(|gain| {
        let near = |end: f64| end.max(gain.value() / 1.5).min(gain.value() * 1.5);
        [
            gain.low().map(near),
            Some(gain.value()),
            gain.high().map(near),
        ]
    });
    Axis::around(ends.flatten().chain([1.0, 1.1]))
}

fn rates_note(rates: &[Rates]) -> Markup {
    let has_share = |rate: fn(&Rates) -> Option<Rate>| {
        rates
            .iter()
            .filter_map(rate)
            .any(|rate| rate.share().is_some())
    };
    let has_bandwidth = has_share(|rates| rates.bandwidth);
    let has_arithmetic = has_share(|rates| rates.arithmetic);
    html! {
        @if has_arithmetic {
            "GFLOP/s are held against a loop of nothing but multiply-adds. "
            "They count the operations of the definition, so Winograd can pass 100%. "
        }
        @if has_bandwidth { "GB/s are held against a plain read of as many bytes. " }
        @if has_bandwidth || has_arithmetic {
            "The machine was measured as this page was written, so a share is rough."
        } @else {
            "A share of the machine's limit needs a built-in workload of one shape, "
            "and a page that is written on the machine that tuned it."
        }
    }
}

/// For each rule, the number of its workloads, and the sum of each knob's importance in them.
#[derive(Default)]
struct KnobsByRule(BTreeMap<String, (usize, BTreeMap<String, f64>)>);

impl KnobsByRule {
    fn add(&mut self, row: &Row) {
        let rule = row.task.workload.rule().to_owned();
        let (count, sums) = self.0.entry(rule).or_default();
        *count += usize::from(!row.factors.is_empty());
        for factor in &row.factors {
            *sums.entry(factor.name().to_owned()).or_default() += factor.importance;
        }
    }

    /// The mean importance of each knob, for each rule that has several workloads.
    fn html(&self) -> Markup {
        let several = self.0.iter().filter(|(_, (count, _))| *count > 1);
        let plots = several.map(|(rule, (count, sums))| {
            let means = sums
                .iter()
                .map(|(name, sum)| (&**name, sum / *count as f64));
            let mut means: Vec<_> = means.collect();
            means.sort_by(|a, b| b.1.total_cmp(&a.1));
            plots::importance(rule, &format!("The mean over {count} workloads."), &means)
        });
        let plots: Vec<_> = plots.collect();
        html! {
            @if !plots.is_empty() {
                h2 { "Which knobs matter, by rule" }
                div.plots { @for plot in plots { (plot) } }
            }
        }
    }
}
