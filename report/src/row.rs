//! One workload's row, which opens to its plots.

use kerntune_db::{Estimate, Record};
use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};

use crate::heat_map::heat_map;
use crate::html::percent_bar;
use crate::knobs::Factor;
use crate::plots::{self, LogScale};
use crate::rates::{Rate, Rates};
use crate::units::{micros, micros_between};

pub(crate) struct Row<'a> {
    pub(crate) task: &'a TaskHistory,
    pub(crate) factors: Vec<Factor<'a>>,
    pub(crate) rates: Rates,
}

impl Row<'_> {
    /// `scale` is that of all rows' gains.
    pub(crate) fn html(&self, scale: LogScale, is_open: bool) -> Markup {
        let task = self.task;
        let record = task.record.as_ref();
        let time = record.and_then(Record::time_us);
        let gain = record.and_then(Record::gain);
        let factors = self.factors.iter();
        let shares: Vec<_> = factors.map(|knob| (knob.name(), knob.importance)).collect();
        let caption = "The share of the spread of times that each explains.";
        html! {
            details open[is_open] {
                summary.row {
                    span { code { (task.workload) } (self.badges()) }
                    span.number { @if let Some(time) = time { (micros(time.value())) } }
                    span.number { @if let Some(gain) = gain { (gain_figures(gain)) } }
                    @match gain {
                        Some(gain) => (plots::gain(gain, scale)),
                        None => span {},
                    }
                    span { @if let Some(rate) = self.rates.foremost() { (self.rate(rate)) } }
                }
                div.search {
                    (self.facts())
                    div.plots {
                        (plots::progress(task))
                        (plots::importance("Which knobs matter", caption, &shares))
                        (heat_map(task, &self.factors))
                    }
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
        let time = record.and_then(Record::time_us);
        let interval = time.and_then(|time| time.low().zip(time.high()));
        let size = self.task.space.quick_count();
        let size = size.map(|size| format!(" of {size}")).unwrap_or_default();
        let facts = [
            interval.map(|interval| format!("95% interval {}", micros_between(interval))),
            record
                .and_then(Record::default_us)
                .map(|us| format!("default {}", micros(us))),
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
