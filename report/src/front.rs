//! The Pareto front: the first objective against each of the others.

use kerntune_space::Objective;
use kerntune_tuner::Cause;
use kerntune_tuner::internal::{TaskHistory, TrialHistory};
use maud::{Markup, html};

use crate::axis::{Axis, BOTTOM, LEFT, MOST_DOTS, Marks, WIDTH};
use crate::html::figure;
use crate::units::{counted, noun};

pub(crate) fn fronts(task: &TaskHistory, objectives: &[Objective]) -> Markup {
    let [first, others @ ..] = objectives else {
        return Markup::default();
    };
    let is_on = task.front(objectives);
    html! {
        @for other in others.iter().filter(|_| is_on.contains(&true)) {
            (plot(task, &is_on, [other, first], others.len() == 1))
        }
    }
}

/// An axis for the front and for the trials that lie near it.
fn axis(front: &[f64], all: impl Iterator<Item = f64>) -> Axis {
    let least = front.iter().copied().fold(f64::MAX, f64::min);
    let most = front.iter().copied().fold(f64::MIN, f64::max);
    Axis::around(all.filter(|value| least <= 0.0 || (least / 3.0..=3.0 * most).contains(value)))
}

/// Only where it `is_whole` in these two objectives does the front run as one line.
fn plot(
    task: &TaskHistory,
    is_on: &[bool],
    [across, up]: [&Objective; 2],
    is_whole: bool,
) -> Markup {
    let point = |trial: &TrialHistory| {
        Some((
            *trial.metrics.get(across.metric())?,
            *trial.metrics.get(up.metric())?,
        ))
    };
    let is_unmet = |trial: &TrialHistory| {
        trial
            .failure
            .as_ref()
            .is_some_and(|failure| failure.cause() == Cause::Unmet)
    };
    let shown = || {
        task.trials
            .iter()
            .filter(|trial| trial.value.is_some() || is_unmet(trial))
    };
    let of_front = task.trials.iter().zip(is_on).filter(|(_, is_on)| **is_on);
    let mut front: Vec<_> = of_front.filter_map(|(trial, _)| point(trial)).collect();
    front.sort_by(|a, b| across.cost(a.0).total_cmp(&across.cost(b.0)));
    let (xs, ys): (Vec<f64>, Vec<f64>) = front.iter().copied().unzip();
    let x = axis(&xs, shown().filter_map(point).map(|point| point.0));
    let y = axis(&ys, shown().filter_map(point).map(|point| point.1));

    let [mut others, mut unmet, mut best] = <[Marks; 3]>::default();
    for trial in shown().step_by(shown().count().div_ceil(MOST_DOTS)) {
        let Some((a, b)) = point(trial) else { continue };
        let marks = if is_unmet(trial) {
            &mut unmet
        } else {
            &mut others
        };
        marks.add((x.x(a), y.y(b)), x.is_beyond(a) || y.is_beyond(b));
    }
    let mut line = String::new();
    for (a, b) in front.iter().map(|&(a, b)| (x.x(a), y.y(b))) {
        best.add((a, b), false);
        line += &if line.is_empty() {
            format!("M{a:.1} {b:.1}")
        } else {
            format!("H{a:.1}V{b:.1}")
        };
    }
    let caption = format!(
        "{} up, {} across. No other trial beats the blue ones ({}).{}{}",
        noun(up),
        noun(across),
        counted(front.len(), "schedule"),
        if unmet.is_empty() {
            ""
        } else {
            " A red one breaks a requirement."
        },
        others.note().max(unmet.note()),
    );
    let plot = html! {
        svg viewBox="0 0 356 194" role="img" aria-label=(caption) {
            (y.grid(up.metric()))
            @for ((value, label), anchor) in x.ticks(across.metric(), &[0.03, 0.5, 0.97]).into_iter().zip(["start", "middle", "end"]) {
                path.grid d=(format!("M{:.0} {BOTTOM}v6", x.x(value))) {}
                text x=(x.x(value).round()) y="188" text-anchor=(anchor) { (label) }
            }
            path.grid d=(format!("M{LEFT} {BOTTOM}h{WIDTH}")) {}
            (others.html())
            g.unmet { (unmet.html()) }
            g.front { @if is_whole { path d=(line) {} } (best.html()) }
        }
    };
    figure("Pareto front", &caption, plot)
}
