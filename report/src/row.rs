//! One workload's row, which opens to its plots.

use kerntune_db::{Estimate, Objective, Record};
use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};

use crate::axis::Axis;
use crate::failures;
use crate::front::fronts;
use crate::heat_map::heat_map;
use crate::html::percent_bar;
use crate::knobs::Factor;
use crate::plots;
use crate::progress::progress;
use crate::rates::{Rate, Rates};
use crate::trial_table::trial_table;
use crate::units::{between, metric, noun};

pub(crate) struct Row<'a> {
    pub(crate) task: &'a TaskHistory,
    pub(crate) objectives: &'a [Objective],
    pub(crate) factors: Vec<Factor<'a>>,
    pub(crate) rates: Rates,
}

/// What all the rows of a page share.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) rows: usize,
    /// That of the gains, unless no row has one.
    pub(crate) scale: Option<Axis>,
    pub(crate) has_rates: bool,
}

impl Row<'_> {
    pub(crate) fn html(&self, layout: Layout, is_open: bool) -> Markup {
        let objective = &self.objectives[0];
        let task = self.task;
        let record = task.record.as_ref();
        let value = record.and_then(Record::value);
        let gain = record.and_then(Record::gain);
        let factors = self.factors.iter();
        let shares: Vec<_> = factors.map(|knob| (knob.name(), knob.importance)).collect();
        let caption = format!(
            "The share of the spread of {} that each explains.",
            noun(objective)
        );
        html! {
            details open[is_open] {
                summary.row {
                    span { code { (task.workload) } (self.badges()) }
                    span.number { @if let Some(value) = value { (metric(objective.metric(), value.value())) } }
                    @if let Some(scale) = layout.scale {
                        span.number { @if let Some(gain) = gain { (gain_figures(gain)) } }
                        @match gain {
                            Some(gain) => (plots::gain(gain, scale)),
                            None => span {},
                        }
                    }
                    @if layout.has_rates {
                        span { @if let Some(rate) = self.rates.foremost() { (self.rate(rate)) } }
                    }
                }
                div.search {
                    (self.facts())
                    div.plots {
                        (fronts(task, self.objectives))
                        (progress(task, objective))
                        (plots::importance("Which knobs matter", &caption, &shares))
                        (heat_map(task, objective, &self.factors))
                        (failures::by_knob(task))
                    }
                    (trial_table(task, self.objectives, layout.rows))
                }
            }
            "\n"
        }
    }

    fn rate(&self, rate: Rate) -> Markup {
        html! {
            @match rate.share() {
                Some(share) => { (percent_bar(share)) small { (rate.own()) } }
                None => (rate.own()),
            }
        }
    }

    fn badges(&self) -> Markup {
        let task = self.task;
        let is_unconfirmed = task.record.as_ref().is_some_and(|it| !it.confirmed());
        let badges = [
            (task.count > 1, &*format!("×{}", task.count)),
            (task.record.is_none(), "no result"),
            (is_unconfirmed, "unconfirmed"),
            (task.noisy, "noisy"),
        ];
        html! {
            @for (is_shown, badge) in badges { @if is_shown { " " span.badge { (badge) } } }
        }
    }

    fn facts(&self) -> Markup {
        let record = self.task.record.as_ref();
        let value = record.and_then(Record::value);
        let interval = value.and_then(|value| value.low().zip(value.high()));
        let name = self.objectives[0].metric();
        let size = self.task.space.quick_count();
        let size = size.map(|size| format!(" of {size}")).unwrap_or_default();
        let facts = [
            interval
                .filter(|(low, high)| low < high)
                .map(|interval| format!("95% interval {}", between(name, interval))),
            record
                .and_then(Record::default_value)
                .map(|value| format!("default {}", metric(name, value))),
            self.rates.arithmetic.and_then(Rate::against_limit),
            self.rates.bandwidth.and_then(Rate::against_limit),
            Some(format!("{}{size} schedules tried", self.task.trials.len())),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        html! {
            p {
                @if let Some(record) = record { code { b { (record.schedule()) } } br; }
                span.quiet { (facts.join(" · ")) }
            }
        }
    }
}

fn gain_figures(gain: Estimate) -> Markup {
    html! {
        (format!("{:.2}×", gain.value()))
        @if let Some((low, high)) = gain.low().zip(gain.high()) {
            small { (format!("{low:.2}–{high:.2}")) }
        }
    }
}
