//! The best time for each pair of values of the two most important knobs, over the best of all.

use std::collections::HashMap;

use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};

use crate::html::figure;
use crate::knobs::Factor;

/// The ratios at which a cell takes the next shade.
const SHADES: [f64; 5] = [1.02, 1.1, 1.25, 1.5, 2.0];

pub(crate) fn heat_map(task: &TaskHistory, factors: &[Factor]) -> Markup {
    let (Some(rows), columns) = (factors.first(), factors.get(1)) else {
        return Markup::default();
    };
    let mut best = HashMap::<_, f64>::new();
    for trial in &task.trials {
        let Some(us) = trial.value else { continue };
        let column = columns.map_or(Some(0), |columns| columns.level(&trial.schedule));
        best.entry((rows.level(&trial.schedule), column))
            .and_modify(|best| *best = best.min(us))
            .or_insert(us);
    }
    let fastest = best.values().copied().fold(f64::INFINITY, f64::min);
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
                        (cell(best.get(&(Some(row), Some(column))).map(|us| us / fastest)))
                    }
                }
            }
        } }
    };
    let caption = "The best time in each cell, over the best of all. A dot has no timed trial.";
    figure("Heat map", caption, table)
}

fn cell(ratio: Option<f64>) -> Markup {
    let Some(ratio) = ratio else {
        return html! { td { "·" } };
    };
    let shade = SHADES.iter().filter(|&&end| ratio >= end).count();
    let decimals = if ratio < 9.995 { 2 } else { 0 };
    html! { td class={ "s" (shade) } { (format!("{ratio:.decimals$}")) } }
}
