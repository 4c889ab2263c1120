//! What a schedule is chosen for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A metric, and whether less or more of it is better. The default is the least `time_us`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Objective(Direction);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Minimize(String),
    Maximize(String),
}

impl Objective {
    /// The metric that every sample has: its time in microseconds.
    pub const TIME: &str = "time_us";

    /// Less of this metric is better.
    pub fn minimize(metric: impl Into<String>) -> Self {
        Self(Direction::Minimize(metric.into()))
    }

    /// More of this metric is better.
    pub fn maximize(metric: impl Into<String>) -> Self {
        Self(Direction::Maximize(metric.into()))
    }

    /// The metric's name.
    pub fn metric(&self) -> &str {
        let (Direction::Minimize(metric) | Direction::Maximize(metric)) = &self.0;
        metric
    }

    /// Whether more is better.
    pub fn is_maximized(&self) -> bool {
        matches!(self.0, Direction::Maximize(_))
    }

    /// Whether it is the default.
    pub fn is_time(&self) -> bool {
        !self.is_maximized() && self.metric() == Self::TIME
    }

    /// A value of the metric, with the sign that makes less better.
    pub fn cost(&self, value: f64) -> f64 {
        if self.is_maximized() { -value } else { value }
    }
}

impl Default for Objective {
    fn default() -> Self {
        Self::minimize(Self::TIME)
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Direction::Minimize(metric) => write!(f, "minimize {metric}"),
            Direction::Maximize(metric) => write!(f, "maximize {metric}"),
        }
    }
}
