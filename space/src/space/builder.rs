//! The definition of a space.

use serde::{Deserialize, Serialize};

use crate::condition::Constants;
use crate::knob::{Knob, Value};
use crate::schedule::Schedule;

/// Collects the knobs and conditions of a [`Space`](crate::Space).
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
    pub(super) only: Option<Vec<Schedule>>,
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
    /// condition, the default is the next valid schedule in the order of [`Space::iter`](crate::Space::iter).
    pub fn default_schedule(mut self, schedule: Schedule) -> Self {
        self.default = schedule;
        self
    }

    /// Keeps only these schedules, for a space whose conditions are unknown, such as a recording.
    pub fn only(mut self, schedules: impl IntoIterator<Item = Schedule>) -> Self {
        self.only = Some(schedules.into_iter().collect());
        self
    }
}
