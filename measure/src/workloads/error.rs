//! Why a list of workloads was refused.

use kerntune_graph::ModelError;
use kerntune_space::WorkloadError;
use kerntune_space::internal::TextError;

/// Why a list of workloads was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// A file can't be opened, or is not text.
    #[error("{0}: {1}")]
    File(String, TextError),
    /// The line of this number, in the file of this name, is wrong.
    #[error("{0}: line {1}: {2}")]
    Line(String, u64, LineFault),
    /// A workload that was given as an argument is wrong.
    #[error("`{0}`: {1}")]
    Argument(String, WorkloadError),
    /// A model can't be read.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// No rule covers any node of this model.
    #[error("{0} has no node that can be tuned")]
    NoLayer(String),
    /// Each layer of this model waits for an extent, as the text says.
    #[error("{0}: {1}")]
    NoShape(String, String),
    /// A file that is named as a table has no headings.
    #[error("{0} has no row of headings; name its columns as the keys, such as `rule` and `shape`")]
    NoHeadings(String),
    /// The argument names a folder.
    #[error("{0} is a folder, not a file of workloads")]
    Folder(String),
    /// The argument looks like a path.
    #[error("{0}: no such file")]
    NoFile(String),
    /// The argument is one word, with a hint at what was meant.
    #[error("`{0}` is no file, built-in suite or known rule; {1}")]
    UnknownName(String, String),
    /// All the sources are empty.
    #[error("the input holds no workload")]
    Empty,
}

/// What is wrong with a line, or with a table's row.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LineFault {
    /// It is no workload.
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    /// Its cells can't be made into a line.
    #[error("{0}")]
    Cells(String),
}

impl From<String> for LineFault {
    fn from(cause: String) -> Self {
        Self::Cells(cause)
    }
}
