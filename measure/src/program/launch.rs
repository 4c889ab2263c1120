//! Runs one command, and words its failure.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kerntune_tuner::internal::Summary;
use kerntune_tuner::{Cause, Failure, TimedBy};
use tempfile::TempDir;

use super::error::ProgramError;
use super::printed::{self, Printed};
use super::results::is_all_nan;
use super::secrets::Secrets;
use crate::cancel::Cancel;
use crate::execute::execute;

/// What all the commands of a program share.
pub(super) struct Launcher {
    pub(super) cancel: Cancel,
    secrets: Secrets,
    /// For builds, and for temporary files, which a command can't remove if it is killed.
    folder: TempDir,
}

/// A command that has ended.
pub(super) struct Finished {
    /// The command and the end of its output.
    shown: String,
    wall: Duration,
    streams: [Printed; 2],
}

/// A run that gave a time.
pub(super) struct Sample {
    pub(super) us: f64,
    pub(super) timed_by: TimedBy,
    pub(super) results: String,
    /// The command and the end of its output.
    pub(super) shown: String,
}

impl Launcher {
    pub(super) fn new(secrets: Secrets, cancel: Cancel) -> Result<Self, ProgramError> {
        let folder = TempDir::with_prefix("kerntune-").map_err(ProgramError::TemporaryFolder)?;
        Ok(Self {
            cancel,
            secrets,
            folder,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Every failure is made here, so that none holds the value of an environment variable.
    pub(super) fn failure(&self, cause: Cause, what: &str, shown: &str) -> Failure {
        Failure::new(cause, self.secrets.hide(&format!("{what}{shown}")))
    }

    /// Runs a command that must end well. `cause` is what to call a bad end.
    pub(super) fn finish(
        &self,
        words: &[String],
        limit: Duration,
        cause: Cause,
    ) -> Result<Finished, Failure> {
        self.cancel.check()?;
        let mut shown = shown(words);
        let Some((program, arguments)) = words.split_first() else {
            return Err(self.failure(cause, "the command has no words", ""));
        };
        let mut command = Command::new(program);
        command.args(arguments).env("TMPDIR", self.folder());
        let ended = execute(command, limit, &self.cancel, Printed::feed);
        self.cancel.check()?;
        let mut ended =
            ended.map_err(|error| self.failure(cause, &not_started(program, &error), &shown))?;
        for stream in &mut ended.streams {
            stream.end_line();
            shown.extend(stream.tail().lines().flat_map(|line| ["\n  | ", line]));
        }
        let (cause, what) = match ended.status {
            Some(status) if status.success() => {
                let (wall, streams) = (ended.wall, ended.streams);
                return Ok(Finished {
                    shown,
                    wall,
                    streams,
                });
            }
            Some(status) => (cause, format!("it ended with {status}")),
            None => (Cause::Timeout, format!("it was stopped after {limit:.1?}")),
        };
        Err(self.failure(cause, &what, &shown))
    }

    /// Runs a command, and takes the median of the times that it printed, or else its wall time.
    pub(super) fn sample(&self, words: &[String], limit: Duration) -> Result<Sample, Failure> {
        let Finished {
            shown,
            wall,
            streams,
        } = self.finish(words, limit, Cause::Crash)?;
        let wrong = |what: &str| self.failure(Cause::WrongResult, what, &shown);
        let results = printed::results(&streams).map_err(|flaw| wrong(&flaw))?;
        if is_all_nan(&results) {
            return Err(wrong("every number of its result is NaN"));
        }
        let times = printed::times_us(&streams).map_err(|flaw| wrong(&flaw))?;
        let (us, timed_by) = match Summary::new(&times).map(|summary| summary.median().value()) {
            Some(us) if us > 0.0 => (us, TimedBy::Program),
            Some(_) => return Err(wrong("its time is 0; time more work, or use a finer clock")),
            None => (wall.as_secs_f64() * 1e6, TimedBy::Clock),
        };
        Ok(Sample {
            us,
            timed_by,
            results,
            shown,
        })
    }

    /// Runs a reference, and takes its results.
    pub(super) fn results(&self, words: &[String], limit: Duration) -> Result<String, Failure> {
        let Finished { shown, streams, .. } = self.finish(words, limit, Cause::Crash)?;
        let flaw = match printed::results(&streams) {
            Ok(results) if results.is_empty() => "it printed no `result=` line".to_owned(),
            Ok(results) if is_all_nan(&results) => "every number of its result is NaN".to_owned(),
            Ok(results) => return Ok(results),
            Err(flaw) => flaw,
        };
        Err(self.failure(Cause::WrongResult, &flaw, &shown))
    }
}

impl Finished {
    pub(super) fn into_shown(self) -> String {
        self.shown
    }
}

/// A command as a line of a failure.
pub(super) fn shown(words: &[String]) -> String {
    format!("\n  $ {}", shell_words::join(words))
}

fn not_started(program: &str, error: &io::Error) -> String {
    if error.kind() == io::ErrorKind::NotFound
        && program.contains('/')
        && Path::new(program).exists()
    {
        return "its interpreter was not found; check its #! line, which must not end in CRLF"
            .into();
    }
    format!("it could not be started: {error}")
}
