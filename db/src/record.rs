//! The result of tuning one workload on one target.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Schedule, Space, Target, Workload};

use crate::Definition;
use crate::lazy_definition::LazyDefinition;

/// The workload's key, the target and the rule's version.
pub(crate) type Key<'a> = (&'a str, &'a Target, u32);

/// Figures of a schedule besides its time, by name.
pub type Metrics = BTreeMap<String, f64>;

/// A measured figure, with its 95% interval where there were enough samples for one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    value: f64,
    interval: Option<(f64, f64)>,
}

impl Estimate {
    /// A figure and its interval. An interval with an end that is not finite counts as none.
    pub fn new(value: f64, interval: Option<(f64, f64)>) -> Self {
        let interval = interval.filter(|(low, high)| low.is_finite() && high.is_finite());
        Self { value, interval }
    }

    /// The figure.
    pub fn value(self) -> f64 {
        self.value
    }

    /// The low end of the interval.
    pub fn low(self) -> Option<f64> {
        self.interval.map(|(low, _)| low)
    }

    /// The high end of the interval.
    pub fn high(self) -> Option<f64> {
        self.interval.map(|(_, high)| high)
    }
}

/// The best schedule known for a workload on a target, and the evidence for it.
///
/// Its key is the workload (less the values that change no loop), the target and the rule's version.
/// It serializes as it stands in a database file.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) workload: Workload,
    pub(crate) target: Arc<Target>,
    pub(crate) rule_version: u32,
    pub(crate) schedule: Arc<Schedule>,
    pub(crate) time_us: Option<Estimate>,
    pub(crate) default_us: Option<f64>,
    pub(crate) gain: Option<Estimate>,
    /// Of an objective other than time.
    pub(crate) value: Option<Estimate>,
    pub(crate) default_value: Option<f64>,
    pub(crate) metrics: Metrics,
    pub(crate) confirmed: bool,
    pub(crate) races: u32,
    pub(crate) date: u64,
    pub(crate) seed: u64,
    pub(crate) log: Option<String>,
    pub(crate) definition: Option<Arc<LazyDefinition>>,
}

impl Record {
    /// An unconfirmed record with no figures, for the present version of the workload's rule.
    pub fn new(workload: Workload, target: Target, schedule: Schedule) -> Self {
        Self {
            rule_version: workload.rule_version(),
            workload,
            target: Arc::new(target),
            schedule: Arc::new(schedule),
            time_us: None,
            default_us: None,
            gain: None,
            value: None,
            default_value: None,
            metrics: Metrics::new(),
            confirmed: false,
            races: 0,
            date: 0,
            seed: 0,
            log: None,
            definition: None,
        }
    }

    /// Sets the winner.
    #[must_use]
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        Self {
            schedule: Arc::new(schedule),
            ..self
        }
    }

    /// Sets the schedule's median time, in microseconds.
    #[must_use]
    pub fn with_time(self, time_us: Estimate) -> Self {
        Self {
            time_us: Some(time_us),
            ..self
        }
    }

    /// Sets the default schedule's median time, in microseconds.
    #[must_use]
    pub fn with_default_us(self, default_us: f64) -> Self {
        Self {
            default_us: Some(default_us),
            ..self
        }
    }

    /// Sets the default's time over the schedule's.
    #[must_use]
    pub fn with_gain(self, gain: Estimate) -> Self {
        Self {
            gain: Some(gain),
            ..self
        }
    }

    /// Sets the median of the target's objective, for the schedule and for the default.
    #[must_use]
    pub fn with_value(mut self, value: Estimate, default: Option<f64>) -> Self {
        if self.target.objective().is_time() {
            (self.time_us, self.default_us) = (Some(value), default);
        } else {
            (self.value, self.default_value) = (Some(value), default);
        }
        self
    }

    /// Sets the medians of the schedule's metrics.
    #[must_use]
    pub fn with_metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// Sets whether fresh samples confirmed the winner.
    #[must_use]
    pub fn with_confirmed(self, confirmed: bool) -> Self {
        Self { confirmed, ..self }
    }

    /// Sets how many final races are behind the record.
    #[must_use]
    pub fn with_races(self, races: u32) -> Self {
        Self { races, ..self }
    }

    /// Sets the date, in seconds since 1970, and the seed and log of the run.
    #[must_use]
    pub fn with_origin(self, date: u64, seed: u64, log: Option<String>) -> Self {
        Self {
            date,
            seed,
            log,
            ..self
        }
    }

    /// Sets the user's rule that the record belongs to.
    #[must_use]
    pub fn with_definition(self, definition: Definition) -> Self {
        Self {
            definition: Some(Arc::new(definition.into())),
            ..self
        }
    }

    /// The workload that was tuned.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// Where it was tuned.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The version that the rule had then.
    pub fn rule_version(&self) -> u32 {
        self.rule_version
    }

    /// The winner.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The winner's median time, in microseconds.
    pub fn time_us(&self) -> Option<Estimate> {
        self.time_us
    }

    /// The default schedule's median time, in microseconds.
    pub fn default_us(&self) -> Option<f64> {
        self.default_us
    }

    /// The winner's median of the target's [objective](Target::objective), by default its time.
    pub fn value(&self) -> Option<Estimate> {
        self.value
            .or(self.time_us.filter(|_| self.target.objective().is_time()))
    }

    /// The default schedule's median of the objective.
    pub fn default_value(&self) -> Option<f64> {
        self.default_value.or(self.default_us)
    }

    /// The medians of the winner's metrics, besides its time.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// How many times better the winner is than the default, such as the default's time over the
    /// winner's. An objective with values of zero or less has no such ratio.
    pub fn gain(&self) -> Option<Estimate> {
        self.gain
    }

    /// Whether fresh samples confirmed the winner.
    pub fn confirmed(&self) -> bool {
        self.confirmed
    }

    /// How many final races are behind the record.
    pub fn races(&self) -> u32 {
        self.races
    }

    /// When it was tuned, in seconds since 1970.
    pub fn date(&self) -> u64 {
        self.date
    }

    /// The seed of the run.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The log of the run.
    pub fn log(&self) -> Option<&str> {
        self.log.as_deref()
    }

    /// The user's rule, for a workload that is not built in.
    pub fn definition(&self) -> Option<&Definition> {
        self.definition.as_ref()?.keep()
    }

    /// As [`definition`](Self::definition), but the record doesn't hold on to the space.
    pub(crate) fn read_definition(&self) -> Option<Cow<'_, Definition>> {
        self.definition.as_ref()?.read()
    }

    pub(crate) fn key(&self) -> Key<'_> {
        (self.workload.key(), &self.target, self.rule_version)
    }

    pub(crate) fn has_current_version(&self) -> bool {
        self.rule_version == self.workload.rule_version()
    }

    /// A definition that can't be read counts as changed.
    pub(crate) fn definition_changed(
        &self,
        current: Option<&Definition>,
        workload: &Workload,
        folder: &Path,
    ) -> bool {
        self.definition.is_some()
            && self.read_definition().is_none_or(|stored| {
                current.is_some_and(|current| stored.differs_from(current, workload))
                    || stored.source_changed(current, folder)
            })
    }

    /// The space that the schedule was chosen from.
    pub(crate) fn space(&self) -> Option<Space> {
        match self.read_definition() {
            Some(definition) => Some(definition.space().clone()),
            None => self.workload.space(&self.target),
        }
    }

    /// The space of the record's user's rule, for this workload.
    pub(crate) fn users_space(&self, workload: &Workload) -> Option<Space> {
        let definition = self.read_definition()?;
        if workload.key() == self.workload.key() {
            Some(definition.space().clone())
        } else {
            definition.space_for(workload)
        }
    }

    /// Whether two records of one workload key also share the rest of the key.
    pub(crate) fn rivals(&self, other: &Self) -> bool {
        self.rule_version == other.rule_version && self.target == other.target
    }
}
