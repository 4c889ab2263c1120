//! The part of the page that counts failures by cause.

use std::collections::BTreeMap;

use kerntune_measure::program::hide_environment;
use kerntune_tuner::internal::TaskHistory;
use kerntune_tuner::{Cause, Failure};
use maud::{Markup, html};

use crate::html::bar;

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
