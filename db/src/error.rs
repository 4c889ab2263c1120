//! What can go wrong with a database as a whole, and with one of its lines.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::format::header::NEWEST;

/// Why a database could not be read or written. The file is as it was before the call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DbError {
    /// The operating system refused a read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// The operating system refused a write.
    #[error("cannot write the database {}: {cause}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// The file holds something else.
    #[error("{} is not a kerntune database: it has neither the header nor a record", path.display())]
    #[non_exhaustive]
    Foreign {
        /// The file.
        path: PathBuf,
    },
    /// A later release wrote the file.
    #[error(
        "{} has database format {format}, and this kerntune reads up to format {NEWEST}: use a newer kerntune",
        path.display()
    )]
    #[non_exhaustive]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The version in its header.
        format: u32,
    },
}

impl DbError {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read {
            path: path.to_owned(),
            cause,
        }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write {
            path: path.to_owned(),
            cause,
        }
    }
}

/// A line that holds no usable record. The other lines are unaffected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub(crate) line: usize,
    pub(crate) cause: String,
    pub(crate) text: String,
    pub(crate) is_whole: bool,
}

impl Damage {
    /// The line's number, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What is wrong with it.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What the line holds.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the line is well-formed, and so may be the record of a later release.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}
