//! How a command ends, and the exit status of each way.

use std::fmt::{self, Display};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Done,
    /// Done, but a workload has no working schedule or a check failed.
    Failed,
    /// Bad usage or input.
    Refused,
    /// Stopped by the signal of this number.
    Signal(i32),
}

impl Status {
    pub(crate) fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }
}

impl From<Status> for u8 {
    fn from(status: Status) -> Self {
        match status {
            Status::Done => 0,
            Status::Failed => 1,
            Status::Refused => 2,
            Status::Signal(number) => 128 + number as u8,
        }
    }
}

/// Bad usage or input. `?` makes one from any error, whose message must name its own cause.
#[derive(Debug)]
pub(crate) struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// Puts where an error happened, such as a file and line, before its message.
pub(crate) trait At<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| Error::new(format_args!("{place}: {}", error.into())))
    }
}
