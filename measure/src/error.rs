//! Why nothing can be measured. A schedule that fails is no error: it costs one trial.

use std::fmt::Display;

use kerntune_space::Workload;
use kerntune_tuner::{Cause, Failure, TuneError};

/// Why nothing can be measured.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MeasureError {
    /// The workload is of a user's own rule, and so has no kernel here.
    #[error("`{0}` is a rule of your own; give its --run")]
    NotBuiltIn(Workload),
    /// The target has no kernel for the workload, or too little memory.
    #[error("`{workload}`: {reason}")]
    #[non_exhaustive]
    CannotRun {
        /// The workload.
        workload: Workload,
        /// What stands in the way.
        reason: String,
    },
    /// The worker did not start, did not answer, or is of another version.
    #[error("the worker `{command}` {cause}")]
    #[non_exhaustive]
    Worker {
        /// Its program and arguments.
        command: String,
        /// What went wrong.
        cause: String,
    },
    /// A device could not be opened, or a kernel not run on it.
    #[error("{0}")]
    Device(String),
    /// The run was cancelled, which is [`TuneError::Interrupted`], or could not go on.
    #[error(transparent)]
    Tune(#[from] TuneError),
}

impl MeasureError {
    pub(crate) fn device(cause: impl Display) -> Self {
        Self::Device(cause.to_string())
    }
}

/// The failure of one workload's set-up, which is shown beside the workload's name.
impl From<MeasureError> for Failure {
    fn from(error: MeasureError) -> Self {
        match error {
            MeasureError::CannotRun { reason, .. } => Self::new(Cause::Setup, reason),
            MeasureError::Tune(TuneError::Interrupted) => {
                Self::new(Cause::Interrupted, "cancelled")
            }
            error => Self::new(Cause::Setup, error.to_string()),
        }
    }
}

pub(crate) fn failing<E: Display>(cause: Cause) -> impl Fn(E) -> Failure {
    move |error| Failure::new(cause, error.to_string())
}
