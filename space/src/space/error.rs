//! Why there is no space.

use crate::condition::ExpressionError;
use crate::knob::MAX_KNOBS;
use crate::schedule::ScheduleError;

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
