//! How a step of the search may end.

use crate::error::TuneError;
use crate::measurer::Failure;

/// Why the search can't take its next step.
pub(crate) enum Halt {
    /// The budget is spent.
    OutOfTime,
    /// The log is over, and there is no measurer to go on with.
    EndOfLog,
    /// The run was resumed with another reference, so no earlier check counts.
    Restart,
    Error(TuneError),
}

impl From<TuneError> for Halt {
    fn from(error: TuneError) -> Self {
        Self::Error(error)
    }
}

/// A step that could be taken, and may have failed.
pub(crate) type Step<T> = Result<Result<T, Failure>, Halt>;
