//! Holds each sample against the objectives and the requirements.

use kerntune_db::{Metrics, Objective};
use kerntune_space::Value;
use kerntune_space::internal::Requirement;

use super::state::Search;
use crate::log::format::Event;
use crate::measurer::{Cause, Failure};
use crate::readings::reading;
use crate::session::Halt;

/// If this many schedules lack a metric before any has had it, its name is taken for a slip.
const MOST_WITHOUT_METRIC: usize = 8;

impl Search<'_, '_> {
    /// Takes in a sample, and fails the trial if it lacks a metric or now breaks a requirement.
    pub(super) fn take_in(
        &mut self,
        trial: usize,
        sample: (f64, Metrics),
        took: f64,
    ) -> Result<(), Halt> {
        let start = self.start;
        let read = |metric| reading(metric, sample.0, &sample.1);
        let required = start.requirements.iter().flat_map(Requirement::names);
        let required = required.filter(|name| self.setting(trial, name).is_none());
        let mut needed = start.objectives().map(Objective::metric).chain(required);
        let missing = needed.find(|metric| read(metric).is_none());
        let failure = match (missing, read(start.target.objective().metric())) {
            (None, Some(value)) => {
                self.trials.record(trial, value, sample, took);
                self.judge(trial)
            }
            _ => {
                let given = sample.1.keys().map(String::as_str);
                let given: Vec<_> = [Objective::TIME].into_iter().chain(given).collect();
                let (missing, given) = (missing.unwrap_or_default(), given.join(", "));
                let detail = format!("it gave no number for `{missing}`, only for {given}");
                Some(Failure::new(Cause::NoMetric, detail))
            }
        };
        if let Some(failure) = failure {
            self.session.decide(&Event::Failed {
                trial: Some(trial),
                failure: failure.clone(),
                at: self.session.at(),
            })?;
            self.trials.fail(trial, failure, None);
        }
        Ok(())
    }

    /// The first requirement that the medians of a trial's samples break.
    fn judge(&mut self, trial: usize) -> Option<Failure> {
        let (mut margins, mut broken) = (Vec::new(), None);
        let median = |name: &str| self.trials[trial].readings.median(name);
        for requirement in &self.start.requirements {
            let margin = requirement
                .margin(|name| self.setting(trial, name).or(median(name).map(Value::from)));
            margins.push(margin.clone().unwrap_or(f64::MIN));
            let names = requirement.names().into_iter();
            let values = names.filter_map(|name| Some(format!(" {name}={}", median(name)?)));
            broken = broken.or_else(|| match margin {
                Ok(margin) if margin > 0.0 => None,
                Ok(_) => Some(format!(
                    "`{requirement}` fails with{}",
                    values.collect::<String>()
                )),
                Err(error) => Some(error.to_string()),
            });
        }
        self.trials.set_margins(trial, margins);
        broken.map(|detail| Failure::new(Cause::Unmet, detail))
    }

    /// The value of a knob or of a key.
    fn setting(&self, trial: usize, name: &str) -> Option<Value> {
        let mut keys = self.task.workload.params();
        let key = keys.find(|(key, _)| key.eq_ignore_ascii_case(name));
        (self.trials[trial].schedule.get(name).cloned()).or(key.map(|(_, value)| value.into()))
    }

    /// A trial's medians of the objectives after the first, with the signs that make less better.
    pub(super) fn further_costs(&self, trial: usize) -> Vec<f64> {
        let readings = &self.trials[trial].readings;
        let cost =
            |objective: &Objective| Some(objective.cost(readings.median(objective.metric())?));
        self.start
            .further_objectives
            .iter()
            .filter_map(cost)
            .collect()
    }

    /// Whether there are several objectives, and no other trial is as good as this one on all.
    pub(super) fn extends_front(&self, trial: usize) -> bool {
        let (ours, scores) = (self.further_costs(trial), &self.trials.scores);
        let covers = |other: usize| {
            other != trial
                && scores.score(other) <= scores.score(trial)
                && self
                    .further_costs(other)
                    .iter()
                    .zip(&ours)
                    .all(|(theirs, ours)| theirs <= ours)
        };
        !ours.is_empty() && self.trials.works(trial) && !self.trials.working().any(covers)
    }

    pub(super) fn never_gets_a_metric(&self) -> bool {
        let lacking = self
            .trials
            .iter()
            .filter(|trial| trial.failed_by(Cause::NoMetric));
        self.trials.iter().all(|trial| trial.samples.is_empty())
            && lacking.count() >= MOST_WITHOUT_METRIC
    }
}
