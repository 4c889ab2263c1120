//! Why a recording was refused.

use std::path::PathBuf;

use kerntune_space::SpaceError;
use kerntune_space::internal::TextError;

/// A file that can't be read as a recorded space.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct RecordingError {
    pub(super) path: PathBuf,
    pub(super) fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Space(#[from] SpaceError),
    #[error(
        "it is no Kernel Tuner cache, T4 or KTT file: it has no `cache`, `results` or `Results`"
    )]
    UnknownJson,
    #[error("it is neither JSON nor a table with a row of headings: the knobs and the time")]
    NoHeadings,
    #[error("{0}")]
    Log(String),
    #[error("it has no schedule with a time")]
    NoTimes,
    #[error("two knobs are named `{0}`")]
    SameName(String),
    #[error("both `{0}` and `{1}` may be the time; name one `time`, or remove the other")]
    TwoTimes(String, String),
    #[error("it is unclear whether more or less of the objective `{0}` is better")]
    UnknownObjective(String),
    #[error("result {number}: it has no value for `{knob}`")]
    NoValue { number: usize, knob: String },
    #[error("line {line}: {cause}")]
    AtLine { line: u64, cause: String },
}

impl Fault {
    pub(super) fn at(line: u64, cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::AtLine { line, cause }
    }
}
