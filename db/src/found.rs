//! The answer to a lookup.

use std::borrow::Cow;
use std::fmt;

use kerntune_space::Schedule;

use crate::Record;

/// A schedule for a workload, and where it came from.
#[derive(Clone, Debug)]
pub struct Found<'db> {
    pub(crate) schedule: Cow<'db, Schedule>,
    pub(crate) kind: Match,
    pub(crate) reason: Option<Reason>,
    pub(crate) record: Option<&'db Record>,
}

impl<'db> Found<'db> {
    /// The schedule to run. It is empty where the workload has no [space](crate::Db::space).
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// How closely it fits.
    pub fn kind(&self) -> Match {
        self.kind
    }

    /// Why nothing tuned for this workload was used. `None` for an exact or range match.
    pub fn reason(&self) -> Option<Reason> {
        self.reason
    }

    /// The record that gave the schedule. `None` for a default, also where a nearest match keeps it.
    pub fn record(&self) -> Option<&'db Record> {
        self.record
    }
}

/// How closely a schedule fits the workload that was looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Match {
    /// It was tuned for this workload and target.
    Exact,
    /// It was tuned on this target for a range that holds the shape.
    Range,
    /// It follows the records of similar shapes, another CPU model or fewer threads.
    Nearest,
    /// It is the rule's default.
    Default,
}

impl fmt::Display for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Range => "range",
            Self::Nearest => "nearest",
            Self::Default => "default",
        })
    }
}

/// Why a lookup fell back on a nearest or default schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The record's schedule is not in the workload's space.
    InvalidSchedule,
    /// The commands, knobs or source files of the user's rule have changed since it was tuned.
    StaleSource,
    /// It was tuned for another version of the built-in rule.
    StaleRule,
    /// It was tuned only with another number of threads.
    OtherThreads,
    /// It was tuned only with the cache in the other state.
    OtherCache,
    /// It was tuned only with other tags.
    OtherTags,
    /// It was tuned only on another CPU model.
    OtherCpu,
    /// It was tuned only on another GPU, with another driver or other limits, or on the other kind of device.
    OtherDevice,
    /// No record has this workload.
    NeverTuned,
    /// It was tuned on this CPU only with another instruction set.
    OtherIsa,
    /// The schedule of a range that holds it breaks a condition of the user's rule at this shape.
    OutsideConditions,
    /// This release can't read the rule that its record keeps.
    UnreadableRule,
    /// It was tuned only for another objective.
    OtherObjective,
}

impl Reason {
    /// Of several records of a workload, the one that came nearest to serving gives the reason.
    pub(crate) const NEAREST_FIRST: [Self; 12] = [
        Self::InvalidSchedule,
        Self::UnreadableRule,
        Self::StaleSource,
        Self::StaleRule,
        Self::OutsideConditions,
        Self::OtherThreads,
        Self::OtherCache,
        Self::OtherTags,
        Self::OtherIsa,
        Self::OtherCpu,
        Self::OtherDevice,
        Self::OtherObjective,
    ];
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InvalidSchedule => "the stored schedule is not valid",
            Self::StaleSource => "stale: the source, commands or knobs have changed",
            Self::StaleRule => "stale: tuned for another version of the rule",
            Self::OtherThreads => "tuned for other threads",
            Self::OtherCache => "tuned for another cache state",
            Self::OtherTags => "tuned with other tags",
            Self::OtherCpu => "tuned on another CPU",
            Self::OtherDevice => "tuned on another device or driver",
            Self::OtherObjective => "tuned for another objective",
            Self::NeverTuned => "never tuned",
            Self::OtherIsa => "tuned for another instruction set",
            Self::OutsideConditions => "the schedule of its range breaks a condition at this shape",
            Self::UnreadableRule => "the stored rule can't be read",
        })
    }
}
