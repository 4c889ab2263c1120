//! A workload's trials as a table, which a click on a heading sorts.

use std::slice;

use kerntune_space::Objective;
use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};
use serde_json::Value;

use crate::trials::{Column, columns};
use crate::units::counted;

/// The page's one script.
pub(crate) const SCRIPT: &str = include_str!("sort.js");
/// What the page's policy knows it by, so that no other can run.
pub(crate) const SCRIPT_DIGEST: &str = "sha256-l9px/CQ4xpG9WPORu2pCh2JfowRxvFIkQbgfvajvFw0=";
/// The cells of all the tables of a page.
const MOST_CELLS: usize = 40_000;
const FEWEST_ROWS: usize = 3;

/// The front comes first, and then the best. `tables` is how many the page has.
pub(crate) fn trial_table(task: &TaskHistory, objectives: &[Objective], tables: usize) -> Markup {
    let mut columns = columns(slice::from_ref(task), objectives);
    columns.retain(|(_, column)| {
        !matches!(column, Column::Workload | Column::Error)
            && task
                .trials
                .iter()
                .any(|trial| !column.cell(task, trial).is_null())
    });
    let (is_on, costs) = (task.front(objectives), task.costs(&objectives[0]));
    let cost = |number: usize| costs[number].unwrap_or(f64::INFINITY);
    let mut order: Vec<usize> = (0..task.trials.len()).collect();
    order.sort_by(|&a, &b| is_on[b].cmp(&is_on[a]).then(cost(a).total_cmp(&cost(b))));
    order.truncate((MOST_CELLS / tables / (columns.len() + 1)).max(FEWEST_ROWS));
    html! {
        @if !order.is_empty() {
            details.table open[tables == 1] {
                summary {
                    @if order.len() < task.trials.len() { "The best " (order.len()) " of " }
                    (counted(task.trials.len(), "trial"))
                    span.quiet { " · a heading sorts them" @if objectives.len() > 1 { " · the front is in bold" } }
                }
                div.scroll { table.trials {
                    thead { tr { th { button { "trial" } } @for (name, _) in &columns { th { button { (name) } } } } }
                    tbody {
                        @for number in order {
                            @let trial = &task.trials[number];
                            tr class=[is_on[number].then_some("on").or(trial.failure.as_ref().map(|_| "warning"))] {
                                td { (number + 1) }
                                @for (_, column) in &columns {
                                    td { @match column.cell(task, trial) {
                                        Value::Null => {},
                                        Value::String(text) => (text),
                                        other => (other),
                                    } }
                                }
                            }
                        }
                    }
                } }
            }
        }
    }
}
