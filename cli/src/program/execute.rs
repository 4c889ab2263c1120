//! Runs one command to its end, or to its limit.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use kerntune_tuner::{Cause, Failure, Summary};

use super::printed::Printed;
use crate::signals;

/// A command that ended well.
pub(super) struct Finished {
    command: String,
    wall: Duration,
    streams: [Printed; 2],
}

/// `cause` is what to call a bad end. `scratch` is where the command should put temporary files,
/// which it can't remove if it is killed.
pub(super) fn execute(
    words: &[String],
    limit: Duration,
    cause: Cause,
    scratch: &Path,
) -> Result<Finished, Failure> {
    signals::token().check()?;
    let mut finished = Finished {
        command: shell_words::join(words),
        wall: Duration::ZERO,
        streams: Default::default(),
    };
    let end = finished.run(words, limit, scratch);
    signals::token().check()?;
    match end {
        Ok(Some(status)) if status.success() => Ok(finished),
        Ok(Some(status)) => Err(finished.failure(cause, &format!("it ended with {status}"))),
        Ok(None) => {
            Err(finished.failure(Cause::Timeout, &format!("it was stopped after {limit:.1?}")))
        }
        Err(error)
            if error.kind() == io::ErrorKind::NotFound
                && words[0].contains('/')
                && Path::new(&words[0]).exists() =>
        {
            let what =
                "its interpreter was not found; check its #! line, which must not end in CRLF";
            Err(finished.failure(cause, what))
        }
        Err(error) => Err(finished.failure(cause, &format!("it could not be started: {error}"))),
    }
}

impl Finished {
    /// Gives no status where the command had to be stopped.
    fn run(
        &mut self,
        words: &[String],
        limit: Duration,
        scratch: &Path,
    ) -> io::Result<Option<ExitStatus>> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("TMPDIR", scratch);
        let ended =
            kerntune_measure::internal::execute(command, limit, &signals::token(), Printed::feed)?;
        (self.wall, self.streams) = (ended.wall, ended.streams);
        self.streams.iter_mut().for_each(Printed::end_line);
        Ok(ended.status)
    }

    /// A failure that shows the command and the end of its output.
    pub(super) fn failure(&mut self, cause: Cause, what: &str) -> Failure {
        let mut detail = format!("{what}\n  $ {}", self.command);
        for tail in self.streams.iter_mut().map(Printed::tail) {
            detail.extend(tail.lines().flat_map(|line| ["\n  | ", line]));
        }
        Failure::new(cause, detail)
    }

    pub(super) fn times_itself(&self) -> bool {
        self.streams.iter().any(|stream| !stream.times.is_empty())
    }

    pub(super) fn results(&self) -> String {
        self.streams
            .iter()
            .map(|stream| stream.results.as_str())
            .collect()
    }

    /// The median of the times that it printed, or else its wall time.
    pub(super) fn time_us(&mut self) -> Result<f64, Failure> {
        if let Some(flaw) = self.streams.iter().find_map(|stream| stream.flaw.clone()) {
            return Err(self.failure(Cause::WrongResult, &flaw));
        }
        let times: Vec<f64> = self
            .streams
            .iter()
            .flat_map(|stream| &stream.times)
            .copied()
            .collect();
        match Summary::new(&times).map(|summary| summary.median().value()) {
            Some(us) if us > 0.0 => Ok(us),
            Some(_) => Err(self.failure(
                Cause::WrongResult,
                "its time is 0; time more work, or use a finer clock",
            )),
            None => Ok(self.wall.as_secs_f64() * 1e6),
        }
    }
}
