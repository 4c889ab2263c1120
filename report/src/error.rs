//! Why a log could not be shown.

use std::path::PathBuf;

use kerntune_measure::MeasureError;
use kerntune_tuner::TuneError;

/// Why a log gave no page or table.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// The log could not be read.
    #[error(transparent)]
    Log(#[from] TuneError),
    /// The log at this path was cut before it says what was tuned.
    #[error("{} ends before it names a workload", .0.display())]
    Empty(PathBuf),
    /// This machine's limits could not be measured.
    #[error(transparent)]
    Measure(#[from] MeasureError),
}
