//! The parts of the page that count failures, by cause and by knob.

use std::collections::BTreeMap;

use kerntune_measure::program::hide_environment;
use kerntune_tuner::internal::TaskHistory;
use kerntune_tuner::{Cause, Failure};
use maud::{Markup, html};

use crate::html::{bar, figure};
use crate::knobs::{Factor, mean};

/// How many failures of each cause are shown in full.
const EXAMPLES: usize = 3;

pub(crate) fn failures(tasks: &[TaskHistory]) -> Markup {
    let mut causes = BTreeMap::<Cause, Vec<(&TaskHistory, Option<usize>, &Failure)>>::new();
    for task in tasks {
        let trials = task.trials.iter().enumerate();
        let of_trials = trials.filter_map(|(at, trial)| Some((Some(at), trial.failure.as_ref()?)));
        let of_setup = task.failure.iter().map(|failure| (None, failure));
        for (trial, failure) in of_setup.chain(of_trials) {
            let of_cause = causes.entry(failure.cause()).or_default();
            of_cause.push((task, trial, failure));
        }
    }
    let total: usize = causes.values().map(Vec::len).sum();
    html! {
        h2 { "Failures by cause" }
        @if total == 0 { p.quiet { "No trial failed." } }
        @for (cause, failures) in causes {
            @let count = failures.len();
            details {
                summary.row.cause {
                    span { (cause) }
                    (bar(count as f64 / total as f64, &count.to_string()))
                }
                div.search {
                    @for &(task, trial, failure) in failures.iter().take(EXAMPLES) {
                        p { code {
                            (task.workload)
                            @if let Some(trial) = trial { ": " (task.trials[trial].schedule) }
                        } }
                        pre { (hide_environment(failure.detail())) }
                    }
                    @if count > EXAMPLES {
                        p.quiet { "The log has the other " (count - EXAMPLES) "." }
                    }
                }
            }
        }
    }
}

/// The values with which trials fail, or break a requirement, more often than with others.
pub(crate) fn by_knob(task: &TaskHistory) -> Markup {
    let is_unmet: fn(Cause) -> bool = |cause| cause == Cause::Unmet;
    html! {
        (culprits(task, "Which knobs cause failures", "failed", |cause| !is_unmet(cause)))
        (culprits(task, "Which knobs break a requirement", "broke one", is_unmet))
    }
}

fn culprits(task: &TaskHistory, title: &str, verb: &str, counts: impl Fn(Cause) -> bool) -> Markup {
    const MOST_KNOBS: usize = 3;
    /// A knob that explains less of which trials fail is likely there by chance.
    const LEAST_SHARE: f64 = 0.05;
    let causes = task
        .trials
        .iter()
        .map(|trial| trial.failure.as_ref().map(Failure::cause));
    let failed: Vec<f64> = causes
        .map(|cause| f64::from(cause.is_some_and(&counts)))
        .collect();
    if !failed.contains(&1.0) {
        return Markup::default();
    }
    let factors = Factor::ranked(task, failed.iter().copied().map(Some));
    let telling = factors
        .iter()
        .take(MOST_KNOBS)
        .filter(|factor| factor.importance >= LEAST_SHARE);
    let values = telling.flat_map(|factor| {
        let levels = factor.labels().zip(factor.groups(&failed));
        let worse = levels.filter(|(_, group)| mean(group) > mean(&failed));
        worse.map(|(label, group)| (format!("{}={label}", factor.name()), group))
    });
    let values: Vec<_> = values.collect();
    let tally = |group: &[f64]| format!("{}/{}", group.iter().sum::<f64>(), group.len());
    let bars = html! {
        @if values.is_empty() { p.quiet { "No one knob stands out." } }
        div.bars.bad { @for (label, group) in &values { span { (label) } (bar(mean(group), &tally(group))) } }
    };
    let caption = format!(
        "The trials with each value that {verb}. Of all, {} did.",
        tally(&failed)
    );
    figure(title, &caption, bars)
}
