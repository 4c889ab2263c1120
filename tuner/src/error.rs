//! What ends a run. A schedule that fails is no error: it costs one trial.

use std::io;
use std::path::{Path, PathBuf};

use kerntune_db::DbError;

/// Why a run or a replay could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TuneError {
    /// The measurer was told to stop. What was confirmed until then is stored.
    #[error("interrupted")]
    Interrupted,
    /// The measurer failed with [`Cause::Fatal`](crate::Cause::Fatal), for this reason.
    #[error("{0}")]
    Measurer(String),
    /// The database could not be written.
    #[error(transparent)]
    Db(#[from] DbError),
    /// A kernel's knobs and conditions make no space.
    #[error(transparent)]
    Space(#[from] kerntune_space::SpaceError),
    /// A kernel's rule has the name of a built-in one.
    #[error("`{0}` is a built-in rule; give your own another name")]
    BuiltInRule(String),
    /// A requirement is no condition.
    #[error("in a requirement, {0}")]
    Requirement(kerntune_space::ExpressionError),
    /// Two objectives name this metric.
    #[error("`{0}` is an objective twice")]
    RepeatedObjective(String),
    /// There is no such strategy.
    #[error(transparent)]
    Strategy(#[from] crate::strategy::UnknownStrategy),
    /// The log could not be read or written.
    #[error("cannot use the log {}: {cause}", path.display())]
    #[non_exhaustive]
    LogIo {
        /// The log.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is no log, is too new, or has a damaged line.
    #[error("{}:{line}: {cause}", path.display())]
    #[non_exhaustive]
    BadLog {
        /// The log.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// A new run was to be logged in the place of one that has not come to its end.
    #[error("{} is the log of an unfinished run; resume it, delete it, or name another log", path.display())]
    #[non_exhaustive]
    UnfinishedLog {
        /// The log.
        path: PathBuf,
    },
    /// The log to resume is that of another run.
    #[error("cannot resume {}: {difference}", path.display())]
    #[non_exhaustive]
    OtherRun {
        /// The log.
        path: PathBuf,
        /// The first setting or workload that differs.
        difference: String,
    },
    /// The search, run again on the logged samples, did not do what the log says.
    #[error("{}:{line}: the search and the log part here: {how}", path.display())]
    #[non_exhaustive]
    Diverged {
        /// The log.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What each of them has there.
        how: String,
    },
}

impl TuneError {
    pub(crate) fn log_io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::LogIo {
            path: path.to_owned(),
            cause,
        }
    }
}
