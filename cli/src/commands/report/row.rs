//! One workload's row, which opens to its plots.

use kerntune_db::Record;
use kerntune_measure::internal::bytes_moved;
use kerntune_tuner::TaskHistory;

use super::html::{bar, text};
use super::knobs::Factor;
use super::plots::{self, LogScale};
use crate::output::{micros, micros_between};

pub(super) struct Row<'a> {
    pub(super) task: &'a TaskHistory,
    pub(super) factors: Vec<Factor<'a>>,
    /// The GB/s at which the machine reads tensors of its size.
    pub(super) limit: Option<f64>,
}

impl Row<'_> {
    /// The time of all its occurrences, with the default and tuned.
    pub(super) fn totals(&self) -> Option<(f64, f64)> {
        let (record, count) = (self.task.record.as_ref()?, self.task.count as f64);
        Some((
            count * record.default_us()?,
            count * record.time_us()?.value(),
        ))
    }

    pub(super) fn html(&self, scale: LogScale, is_open: bool) -> String {
        let task = self.task;
        let record = task.record.as_ref();
        let (time, gain) = (
            record.and_then(Record::time_us),
            record.and_then(Record::gain),
        );
        let has_rate = task.workload.is_builtin() && !task.workload.is_range();
        let rate = time
            .filter(|_| has_rate)
            .map(|time| bytes_moved(&task.workload) / time.value() / 1e3);
        let bandwidth = match (rate, self.limit) {
            (Some(rate), Some(limit)) => {
                bar(rate / limit, &format!("{:.0}%", 100.0 * rate / limit))
            }
            (Some(rate), None) => format!("<span>{rate:.1} GB/s</span>"),
            _ => "<span></span>".to_owned(),
        };
        let interval = gain.and_then(|gain| {
            Some(format!(
                "<small>{:.2}–{:.2}</small>",
                gain.low()?,
                gain.high()?
            ))
        });
        let shares: Vec<_> = self
            .factors
            .iter()
            .map(|factor| (factor.name(), factor.importance))
            .collect();
        format!(
            r#"<details{}><summary class="row"><span><code>{}</code>{}</span><span class="number">{}</span><span class="number">{}{}</span>{}{bandwidth}</summary>
<div class="search">{}<div class="plots">{}{}{}</div></div></details>
"#,
            if is_open { " open" } else { "" },
            text(&task.workload),
            self.badges(),
            time.map(|time| micros(time.value())).unwrap_or_default(),
            gain.map(|gain| format!("{:.2}×", gain.value()))
                .unwrap_or_default(),
            interval.unwrap_or_default(),
            gain.map_or_else(
                || "<span></span>".to_owned(),
                |gain| plots::gain(gain, scale)
            ),
            self.facts(rate),
            plots::progress(task),
            plots::importance(
                "Which knobs matter",
                "The share of the spread of times that each explains.",
                &shares
            ),
            plots::heat_map(task, &self.factors),
        )
    }

    fn badges(&self) -> String {
        let task = self.task;
        let badges = [
            (task.count > 1).then(|| format!("×{}", task.count)),
            task.record.is_none().then(|| "no result".to_owned()),
            task.record
                .as_ref()
                .is_some_and(|record| !record.confirmed())
                .then(|| "unconfirmed".to_owned()),
            task.noisy.then(|| "noisy".to_owned()),
        ];
        badges
            .into_iter()
            .flatten()
            .map(|badge| format!(r#" <span class="badge">{badge}</span>"#))
            .collect()
    }

    fn facts(&self, rate: Option<f64>) -> String {
        let record = self.task.record.as_ref();
        let interval = record
            .and_then(Record::time_us)
            .and_then(|time| time.low().zip(time.high()));
        let size = self
            .task
            .space
            .quick_count()
            .map(|size| format!(" of {size}"))
            .unwrap_or_default();
        let facts = [
            interval.map(|interval| format!("95% interval {}", micros_between(interval))),
            record
                .and_then(Record::default_us)
                .map(|us| format!("default {}", micros(us))),
            rate.zip(self.limit)
                .map(|(rate, limit)| format!("{rate:.1} of {limit:.1} GB/s")),
            Some(format!("{}{size} schedules tried", self.task.trials.len())),
        ];
        let winner =
            record.map(|record| format!("<code><b>{}</b></code><br>", text(record.schedule())));
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        format!(
            r#"<p>{}<span class="quiet">{}</span></p>"#,
            winner.unwrap_or_default(),
            facts.join(" · ")
        )
    }
}
