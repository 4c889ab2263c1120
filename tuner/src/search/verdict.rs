//! The stages of a search in their order, and the record that they come to.

use kerntune_db::{Estimate, Objective, Record};

use super::confirm::Finding;
use super::explore::Advance;
use super::state::{DECIDING_SHARE, FEWEST_ROUNDS, Search};
use super::trials::{DEFAULT, Trial, Trials};
use crate::log::format::{Event, Verdict};
use crate::measurer::{Cause, Failure};
use crate::outcome::Outcome;
use crate::session::Halt;
use crate::statistics::rounded;
use crate::strategy::Leads;

/// The seconds that deciding may take, however quickly the exploring went.
const DECIDING_TIME: f64 = 10.0;
/// The parts of that time that are kept back from the race, and from the breaking of ties.
const AFTER_RACE: f64 = 0.6;
const AFTER_TIES: f64 = 0.4;

impl Search<'_, '_> {
    /// Tries the default schedule alone, so that the workload can be weighed against others.
    pub(crate) fn survey(mut self) -> Result<(), Halt> {
        if self.trials.len() == 0 && self.session.open(self.number, &self.task.workload)?.is_ok() {
            let tried = self.try_out(vec![self.task.space.default_schedule().clone()]);
            self.trials.drop_unfinished();
            self.trials.scores.end_round();
            tried?;
        }
        Ok(())
    }

    /// Tunes the workload, and logs the verdict. A winner must beat `stored`.
    pub(crate) fn run(
        mut self,
        stored: Option<Record>,
        leads: Leads,
        on_trial: &mut dyn FnMut(Advance),
    ) -> Result<Outcome, Halt> {
        self.stored = stored;
        self.trials.remarks.starved = false;
        // What was cut short for want of time gets another chance, now that there is more.
        if let Some(cutoff) = self.trials.cutoff()
            && self.cutoff().is_none_or(|longer| longer > 1.5 * cutoff)
        {
            *self.trials = Trials::new(self.start);
        }
        let mut setup_failure = None;
        let searched = match self.session.open(self.number, &self.task.workload) {
            Ok(Ok(())) => {
                let explored = self.explore(leads, on_trial);
                // Also a search that was cut short must not pick a wrong schedule.
                if matches!(explored, Ok(()) | Err(Halt::OutOfTime)) {
                    self.review(true)?;
                }
                explored.and_then(|()| self.decide())
            }
            Ok(Err(failure)) => {
                setup_failure = Some(failure);
                Ok(None)
            }
            Err(halt) => Err(halt),
        };
        let finding = match searched {
            Err(Halt::OutOfTime) => None,
            other => other?,
        };
        self.trials.drop_unfinished();
        let finding = finding
            .or_else(|| self.best_so_far())
            .map(|finding| Finding {
                confirmed: finding.confirmed && !self.trials.remarks.starved,
                ..finding
            });
        self.conclude(finding, setup_failure)
    }

    /// Races, confirms and times a winner, unless the budget is too short for that.
    fn decide(&mut self) -> Result<Option<Finding>, Halt> {
        if let Some(finding) = self.settle()? {
            return Ok(Some(finding));
        }
        let now = self.session.now();
        let explored = now - self.began;
        let mut time = DECIDING_TIME.max(explored * DECIDING_SHARE / (1.0 - DECIDING_SHARE));
        if let Some(allowance) = self.allowance() {
            time = (allowance - now).max((allowance - self.began) * DECIDING_SHARE);
        }
        if let Some((samples, leader)) = self.task.deciding_samples.zip(self.trials.leader())
            && self.deadline().is_none()
        {
            time = time.min(f64::from(samples) * self.trials.cost(leader));
        }
        let end = (now + time).min(self.deadline().unwrap_or(f64::INFINITY));
        // A finalist that fails is out, and the others start again.
        while let Some(leader) = self.trials.leader() {
            let least =
                FEWEST_ROUNDS as f64 * self.trials.round_cost(&self.finalists(Some(leader)));
            let now = self.session.now();
            if self
                .deadline()
                .is_some_and(|deadline| now + least > deadline)
            {
                self.race(end)?;
                break;
            }
            let leaving = |part: f64| end - (2.0 * least).max(part * (end - now));
            self.race(leaving(AFTER_RACE))?;
            let challenger = self.break_ties(leaving(AFTER_TIES))?;
            if let Some(finding) = self.confirm(challenger, end)? {
                return Ok(Some(finding));
            }
        }
        Ok(None)
    }

    /// The leader, with the figures that chose it. They flatter it, so they get no intervals.
    fn best_so_far(&self) -> Option<Finding> {
        let winner = self.trials.leader()?;
        let median = self.median(&self.trials[winner].samples)?.value();
        let default = Some(DEFAULT).filter(|&default| self.trials.works(default));
        let gain = default.and_then(|default| self.trials.scores.gain(winner, default));
        let gain = gain.map(|gain| Estimate::new(rounded(gain), None));
        Some(Finding {
            winner,
            value: Estimate::new(median, None),
            gain,
            confirmed: false,
            noisy: false,
        })
    }

    fn conclude(
        self,
        finding: Option<Finding>,
        setup_failure: Option<Failure>,
    ) -> Result<Outcome, Halt> {
        let confirmed = finding.as_ref().is_some_and(|finding| finding.confirmed);
        // A record gives way only to a race that it ran in, and a confirmed one only to another.
        let kept = self.stored.as_ref().filter(|stored| match self.stored() {
            Some(trial) if self.trials[trial].cutoff.is_some() && finding.is_none() => true,
            Some(trial) => self.trials.works(trial) && stored.confirmed() && !confirmed,
            None => setup_failure.is_none(),
        });
        let record = kept
            .cloned()
            .or_else(|| finding.as_ref().map(|finding| self.record(finding)));
        let is_wrong = (self.stored())
            .and_then(|trial| self.trials[trial].failure.as_ref())
            .is_some_and(|failure| matches!(failure.cause(), Cause::WrongResult | Cause::Unmet));
        // Where nothing ended in time, the budget may be at fault, and no schedule.
        let blamed = |trial: &Trial| {
            trial
                .failure
                .clone()
                .filter(|_| trial.cutoff.is_none() || finding.is_some())
                .filter(|_| !trial.failed_by(Cause::Unmet))
        };
        let unmet = || {
            self.trials
                .iter()
                .filter(|trial| trial.failed_by(Cause::Unmet))
        };
        let verdict = Verdict {
            task: self.number,
            trials: self.trials.len(),
            failed: self.trials.iter().filter_map(blamed).count(),
            unmet: unmet().count(),
            noisy: finding.as_ref().is_some_and(|finding| finding.noisy),
            digest: self.trials.digest,
            withdrawn: self
                .stored
                .clone()
                .filter(|_| is_wrong && record.is_none() && self.rejection.is_none()),
            record,
        };
        self.session
            .decide(&Event::Verdict(Box::new(verdict.clone())))?;
        Ok(Outcome {
            workload: self.task.workload.clone(),
            count: self.task.count,
            // Counting takes time, which the budget doesn't have for those that it didn't reach.
            space_size: (verdict.trials > 0)
                .then(|| self.task.space.quick_count())
                .flatten(),
            failure: setup_failure
                .or(self.rejection)
                .or_else(|| self.trials.iter().find_map(blamed))
                .or_else(|| unmet().next()?.failure.clone()),
            default_failed: self.trials.iter().next().and_then(blamed).is_some(),
            remarks: self.trials.remarks,
            verdict,
        })
    }

    fn default_value(&self, finding: &Finding) -> Option<f64> {
        let objective = self.start.target.objective();
        match finding.gain.filter(|_| !self.trials.is_steady()) {
            _ if finding.winner == DEFAULT => Some(finding.value.value()),
            // Through the gain, so that both values are those of one speed of the machine.
            Some(gain) if objective.is_maximized() => {
                Some(rounded(finding.value.value() / gain.value()))
            }
            Some(gain) => Some(rounded(finding.value.value() * gain.value())),
            None if self.trials.works(DEFAULT) => {
                self.trials[DEFAULT].readings.median(objective.metric())
            }
            None => None,
        }
    }

    fn record(&self, finding: &Finding) -> Record {
        let schedule = self.trials[finding.winner].schedule.clone();
        let races = self.stored.as_ref().map_or(0, Record::races) + u32::from(finding.confirmed);
        let mut record = Record::new(
            self.task.workload.clone(),
            self.start.target.clone(),
            schedule,
        )
        .with_value(finding.value, self.default_value(finding))
        .with_confirmed(finding.confirmed)
        .with_races(races)
        .with_origin(self.session.date(), self.start.seed, self.start.log.clone());
        record = finding.gain.into_iter().fold(record, Record::with_gain);
        let (readings, objective) = (
            &self.trials[finding.winner].readings,
            self.start.target.objective(),
        );
        let mut metrics = readings.medians();
        if let Some(value) = metrics.get_mut(objective.metric()) {
            *value = finding.value.value();
        }
        record = record.with_metrics(metrics);
        if let Some(us) = readings
            .median(Objective::TIME)
            .filter(|_| !objective.is_time())
        {
            record = record.with_time(Estimate::new(rounded(us), None));
        }
        match &self.task.definition {
            Some(definition) => {
                record.with_definition(definition.clone().without_sources(&self.outputs))
            }
            None => record,
        }
    }
}
