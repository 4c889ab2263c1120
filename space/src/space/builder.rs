//! The definition of a space, and the checks that turn it into one.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Parts, Point, Space};
use crate::condition::{self, Constants, ExpressionError};
use crate::knob::{Knob, MAX_KNOBS, Value};
use crate::schedule::{Schedule, ScheduleError};

/// Why knobs and conditions make no space.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields hold")]
pub enum SpaceError {
    /// A knob's name or values are wrong.
    #[error("knob `{name}`: {cause}")]
    #[non_exhaustive]
    Knob { name: String, cause: String },
    /// There are too many knobs.
    #[error("there are more than the limit of {MAX_KNOBS} knobs")]
    TooManyKnobs,
    /// A condition cannot be read.
    #[error("in a condition, {0}")]
    Condition(ExpressionError),
    /// The default, or a listed schedule, has a knob or a value that the space lacks.
    #[error("in a schedule given for the space: {0}")]
    Schedule(ScheduleError),
    /// No schedule meets the conditions.
    #[error("no schedule meets the conditions; for example, {0}")]
    Empty(ScheduleError),
    /// Valid schedules are so rare, if there are any, that none was found.
    #[error("found no schedule that meets the conditions; give a valid default, or fewer values")]
    TooSparse,
}

/// Collects the knobs and conditions of a [`Space`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct SpaceBuilder {
    pub(super) knobs: Vec<Knob>,
    #[serde(default, skip_serializing_if = "Constants::is_empty")]
    pub(super) constants: Constants,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) conditions: Vec<String>,
    #[serde(default)]
    pub(super) default: Schedule,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only: Option<Vec<Schedule>>,
}

impl SpaceBuilder {
    /// Adds a knob.
    pub fn knob(mut self, knob: Knob) -> Self {
        self.knobs.push(knob);
        self
    }

    /// Names a value for the conditions, or changes it. A knob of the same name hides it.
    pub fn constant(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.constants.insert(name.into(), value.into());
        self
    }

    /// Adds a condition, in Python's syntax, that every schedule must meet.
    ///
    /// It may use `+ - * / // % **`, chained comparisons, `and or not`, `in`, `if else`, `min`,
    /// `max` and `abs`, within 4,096 characters and 32 levels of nesting. A schedule for which it
    /// divides by zero is invalid.
    pub fn condition(mut self, text: impl Into<String>) -> Self {
        self.conditions.push(text.into());
        self
    }

    /// Sets the default. Knobs that it leaves out take their first value. Where that breaks a
    /// condition, the default is the next valid schedule in the order of [`Space::iter`].
    pub fn default_schedule(mut self, schedule: Schedule) -> Self {
        self.default = schedule;
        self
    }

    /// Keeps only these schedules, for a space whose conditions are unknown, such as a recording.
    pub fn only(mut self, schedules: impl IntoIterator<Item = Schedule>) -> Self {
        self.only = Some(schedules.into_iter().collect());
        self
    }

    /// Checks the knobs and conditions, and finds the default. It lists nothing.
    pub fn build(mut self) -> Result<Space, SpaceError> {
        if self.knobs.len() > MAX_KNOBS {
            return Err(SpaceError::TooManyKnobs);
        }
        for knob in std::mem::take(&mut self.knobs) {
            if self
                .knobs
                .iter()
                .any(|earlier| earlier.name() == knob.name())
            {
                let cause = "it is declared twice".into();
                return Err(SpaceError::Knob {
                    name: knob.name().into(),
                    cause,
                });
            }
            self.knobs.push(knob.resolve(&self.constants)?);
        }
        let circuit = condition::compile(&self.conditions, &self.knobs, &self.constants)
            .map_err(SpaceError::Condition)?;
        let mut parts = Parts {
            default_point: vec![0; self.knobs.len()],
            default: Schedule::default(),
            names: Arc::new(self.knobs.iter().map(|knob| knob.name().into()).collect()),
            definition: self,
            circuit,
            listed: None,
            diagram: OnceLock::new(),
        };
        if let Some(only) = &parts.definition.only {
            let points = only.iter().map(|schedule| parts.point(schedule));
            let mut points: Vec<Point> = points
                .collect::<Result<_, _>>()
                .map_err(SpaceError::Schedule)?;
            points.retain(|point| parts.circuit.broken(point).is_none());
            points.sort_unstable();
            points.dedup();
            parts.listed = Some(points);
        }
        let wanted = parts
            .point(&parts.definition.default)
            .map_err(SpaceError::Schedule)?;
        parts.default_point = parts.first_valid(wanted)?;
        parts.default = parts.schedule(&parts.default_point);
        Ok(Space(Arc::new(parts)))
    }
}
