//! The best trial for each pair of values of the two most important knobs, over the best of all.

use std::collections::HashMap;

use kerntune_space::Objective;
use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};

use crate::html::figure;
use crate::knobs::Factor;
use crate::units::noun;

/// The ratios at which a cell takes the next shade.
const SHADES: [f64; 5] = [1.02, 1.1, 1.25, 1.5, 2.0];

pub(crate) fn heat_map(task: &TaskHistory, objective: &Objective, factors: &[Factor]) -> Markup {
    let (Some(rows), columns) = (factors.first(), factors.get(1)) else {
        return Markup::default();
    };
    let mut best = HashMap::<_, f64>::new();
    for (trial, cost) in task.trials.iter().zip(task.costs(objective)) {
        let Some(cost) = cost else { continue };
        let column = columns.map_or(Some(0), |columns| columns.level(&trial.schedule));
        best.entry((rows.level(&trial.schedule), column))
            .and_modify(|best| *best = best.min(cost))
            .or_insert(cost);
    }
    let headings: Vec<String> =
        columns.map_or_else(|| vec![String::new()], |columns| columns.labels().collect());
    let table = html! {
        div.scroll { table.heat {
            tr { td {} th.name colspan=(headings.len()) { (columns.map_or("", Factor::name)) } }
            tr {
                th.name { (rows.name()) }
                @for heading in &headings { th { (heading) } }
            }
            @for (row, label) in rows.labels().enumerate() {
                tr {
                    th { (label) }
                    @for column in 0..headings.len() {
                        (cell(best.get(&(Some(row), Some(column))).copied()))
                    }
                }
            }
        } }
    };
    let scale = match (task.has_ratios(), objective.is_maximized()) {
        (true, false) => "over the best of all",
        (true, true) => "as the best of all over it",
        (false, _) => "from 1 for the best trial to 2 for the worst",
    };
    let caption = format!(
        "The best {} in each cell, {scale}. A dot has no timed trial.",
        noun(objective)
    );
    figure("Heat map", &caption, table)
}

fn cell(ratio: Option<f64>) -> Markup {
    let Some(ratio) = ratio else {
        return html! { td { "·" } };
    };
    let shade = SHADES.iter().filter(|&&end| ratio >= end).count();
    let decimals = if ratio < 9.995 { 2 } else { 0 };
    html! { td class={ "s" (shade) } { (format!("{ratio:.decimals$}")) } }
}
