//! Each trial's value as a dot, and the best so far as a line.

use kerntune_space::Objective;
use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};

use crate::axis::{Axis, BOTTOM, LEFT, MOST_DOTS, Marks, WIDTH};
use crate::html::figure;
use crate::units::{metric, noun};

/// A few trials that are far worse would flatten the rest, so the axis ends at this ratio, or at the default.
const FAR: f64 = 4.0;

pub(crate) fn progress(task: &TaskHistory, objective: &Objective) -> Markup {
    let costs = task.costs(objective);
    let Some(first) = costs.iter().flatten().next() else {
        return Markup::default();
    };
    let trials = || task.trials.iter().zip(&costs);
    let near = trials().filter(|(_, cost)| **cost <= Some(first.max(FAR)));
    let axis = Axis::around(near.filter_map(|(trial, _)| trial.value));
    let count = task.trials.len();
    let (mut marks, mut failures, mut line) = (Marks::default(), String::new(), String::new());
    let mut best: Option<f64> = None;
    for (number, trial) in task.trials.iter().enumerate() {
        let x = LEFT + WIDTH * (number as f64 + 0.5) / count as f64;
        let is_shown = number % count.div_ceil(MOST_DOTS) == 0;
        let Some(value) = trial.value else {
            failures.extend(is_shown.then(|| format!("M{x:.0} {BOTTOM}v6")));
            continue;
        };
        let (y, is_best) = (
            axis.y(value),
            best.is_none_or(|best| objective.cost(value) < objective.cost(best)),
        );
        if is_best {
            line += &match best.replace(value) {
                None => format!("M{x:.1} {y:.1}"),
                Some(_) => format!("H{x:.1}V{y:.1}"),
            };
        }
        if is_best || is_shown {
            marks.add((x, y), axis.is_beyond(value));
        }
    }
    let ticks = if failures.is_empty() {
        ""
    } else {
        ", and each red tick a failure"
    };
    let caption = format!("Each dot is a trial{ticks}.{}", marks.note());
    let (name, best) = (
        noun(objective),
        metric(objective.metric(), best.unwrap_or_default()),
    );
    let plot = html! {
        svg viewBox="0 0 356 194" role="img" aria-label={ "The best " (name) " comes to " (best) " over " (count) " trials" } {
            (axis.grid(objective.metric()))
            (marks.html())
            path.failures d=(failures) {}
            path.best d={ (line) "H" (LEFT + WIDTH) } {}
            text x=(LEFT) y="188" { "trial 1" }
            text x=(LEFT + WIDTH) y="188" text-anchor="end" { (count) }
        }
    };
    figure(&format!("Best {name} against trials"), &caption, plot)
}
