//! Runs one command, reads what it gave, and words its failure.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use kerntune_db::Metrics;
use kerntune_tuner::internal::Summary;
use kerntune_tuner::{Cause, Failure, TimedBy};
use tempfile::TempDir;

use super::commands::Commands;
use super::configs::{self, Saved};
use super::error::ProgramError;
use super::metrics::Metric;
use super::output::{Awaited, Output};
use super::printed::{self, Printed};
use super::secrets::Secrets;
use super::template::Invocation;
use super::times::micros_in;
use crate::cancel::Cancel;
use crate::execute::execute;
use crate::os;

/// What all the commands of a program share.
pub(super) struct Launcher {
    pub(super) cancel: Cancel,
    secrets: Secrets,
    metrics: Vec<Metric>,
    /// Whether `result=` lines are passed over.
    no_check: bool,
    /// For builds, and for temporary files, which a command can't remove if it is killed.
    folder: TempDir,
    _saved: Vec<Saved>,
}

/// A command that has ended well.
struct Finished {
    /// The command and the end of its output.
    shown: String,
    wall: Duration,
    usage: Option<[f64; 2]>,
    streams: [Printed; 2],
}

/// A run that gave a time.
pub(super) struct Sample {
    pub(super) us: f64,
    pub(super) timed_by: TimedBy,
    pub(super) metrics: Metrics,
    pub(super) results: Output,
    /// The command and the end of its output.
    pub(super) shown: String,
}

impl Launcher {
    /// Gives the commands its folder.
    pub(super) fn new(
        commands: &mut Commands,
        secrets: Secrets,
        cancel: Cancel,
    ) -> Result<Self, ProgramError> {
        let folder = TempDir::with_prefix("kerntune-").map_err(ProgramError::TemporaryFolder)?;
        commands.use_folder(folder.path());
        let saved = commands.environment.places().map(|place| Saved::new(place));
        Ok(Self {
            cancel,
            secrets,
            metrics: commands.metrics.clone(),
            no_check: commands.spec.no_check,
            folder,
            _saved: saved.collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Every failure is made here, so that none holds the value of an environment variable.
    pub(super) fn failure(&self, cause: Cause, what: &str, shown: &str) -> Failure {
        Failure::new(cause, self.secrets.hide(&format!("{what}{shown}")))
    }

    fn cannot_write(&self, path: &Path, error: io::Error) -> Failure {
        self.failure(
            Cause::Fatal,
            &format!("cannot write {}: {error}", path.display()),
            "",
        )
    }

    /// Runs a command that must end well. `cause` is what to call a bad end.
    fn finish(
        &self,
        invocation: &Invocation,
        limit: Duration,
        cause: Cause,
    ) -> Result<Finished, Failure> {
        self.cancel.check()?;
        let mut shown = shown(invocation);
        let Some((program, arguments)) = invocation.words.split_first() else {
            return Err(self.failure(cause, "the command has no words", ""));
        };
        for (path, text) in &invocation.files {
            configs::write(path, text).map_err(|error| self.cannot_write(path, error))?;
        }
        let mut command = Command::new(program);
        command.args(arguments).env("TMPDIR", self.folder());
        command.envs(invocation.variables.iter().cloned());
        let is_run = cause != Cause::Build;
        if is_run {
            os::count_memory_afresh(&mut command);
        }
        let feed = if is_run && !self.metrics.is_empty() {
            Printed::feed_and_keep
        } else {
            Printed::feed
        };
        let ended = execute(command, limit, &self.cancel, feed);
        self.cancel.check()?;
        let mut ended =
            ended.map_err(|error| self.failure(cause, &not_started(program, &error), &shown))?;
        for stream in &mut ended.streams {
            stream.end_line();
            shown.extend(stream.tail().lines().flat_map(|line| ["\n  | ", line]));
        }
        let (cause, what) = match ended.status {
            Some(status) if status.success() => {
                return Ok(Finished {
                    shown,
                    wall: ended.wall,
                    usage: ended.usage,
                    streams: ended.streams,
                });
            }
            Some(status) => (cause, format!("it ended with {status}")),
            None => (Cause::Timeout, format!("it was stopped after {limit:.1?}")),
        };
        Err(self.failure(cause, &what, &shown))
    }

    /// Runs a build, and gives the command and the end of its output.
    pub(super) fn build(
        &self,
        invocation: &Invocation,
        limit: Duration,
    ) -> Result<String, Failure> {
        Ok(self.finish(invocation, limit, Cause::Build)?.shown)
    }

    fn run(&self, invocation: &Invocation, limit: Duration) -> Result<(Finished, Output), Failure> {
        let awaited = |path| Awaited::new(path).map_err(|error| self.cannot_write(path, error));
        let file = invocation.result.as_deref().map(awaited).transpose()?;
        let finished = self.finish(invocation, limit, Cause::Crash)?;
        let wrong = |what: String| self.failure(Cause::WrongResult, &what, &finished.shown);
        let lines = (!self.no_check).then(|| printed::results(&finished.streams));
        let output = Output {
            lines: lines.transpose().map_err(wrong)?.unwrap_or_default(),
            file: file.map(Awaited::read).transpose().map_err(wrong)?,
        };
        if output.is_all_nan() {
            return Err(wrong("every number of its result is NaN".into()));
        }
        Ok((finished, output))
    }

    /// Runs a command, and takes the median of the times that it printed, or else its wall time.
    /// `exe` is what was built for it.
    pub(super) fn sample(
        &self,
        invocation: &Invocation,
        exe: &Path,
        limit: Duration,
    ) -> Result<Sample, Failure> {
        let (finished, results) = self.run(invocation, limit)?;
        let Finished {
            shown,
            wall,
            usage,
            streams,
        } = finished;
        let wrong = |what: &str| self.failure(Cause::WrongResult, what, &shown);
        let wall_us = wall.as_micros().max(1) as f64;
        let mut metrics = Metrics::from([("wall_us".to_owned(), wall_us)]);
        metrics.extend(
            ["cpu_us", "peak_bytes"]
                .map(String::from)
                .into_iter()
                .zip(usage.into_iter().flatten()),
        );
        metrics.extend(
            exe_bytes(exe, &invocation.words[0])
                .map(|bytes| ("exe_bytes".to_owned(), bytes as f64)),
        );
        let is_metric =
            |name: &str| (name != "result" || self.no_check) && !self.secrets.has_variable(name);
        metrics.extend(
            printed::metrics(&streams)
                .into_iter()
                .filter(|(name, _)| is_metric(name)),
        );

        let mut times = None;
        let texts = printed::texts(&streams).map_err(|flaw| wrong(&flaw))?;
        for (Metric { name, .. }, found) in self
            .metrics
            .iter()
            .zip(Metric::find_all(&self.metrics, &texts))
        {
            metrics.remove(name);
            metrics.extend(found.map(|value| (name.clone(), value)));
            if let Some(unit) = micros_in(name) {
                let what = format!("--metric {name} found no number in its output");
                times = Some(vec![
                    unit * found.ok_or_else(|| self.failure(Cause::NoMetric, &what, &shown))?,
                ]);
            }
        }
        let times = times
            .map_or_else(|| printed::times_us(&streams), Ok)
            .map_err(|flaw| wrong(&flaw))?;
        let (us, timed_by) = match Summary::new(&times).map(|summary| summary.median().value()) {
            Some(us) if us > 0.0 => (us, TimedBy::Program),
            Some(_) => return Err(wrong("its time is 0; time more work, or use a finer clock")),
            None => (wall_us, TimedBy::Clock),
        };
        Ok(Sample {
            us,
            timed_by,
            metrics,
            results,
            shown,
        })
    }

    /// Runs a reference, and takes its results.
    pub(super) fn results(
        &self,
        invocation: &Invocation,
        limit: Duration,
    ) -> Result<Output, Failure> {
        let (Finished { shown, .. }, output) = self.run(invocation, limit)?;
        if output.is_empty() {
            return Err(self.failure(Cause::WrongResult, "it printed no `result=` line", &shown));
        }
        Ok(output)
    }
}

/// The size of what was built, or else of the program that was started.
fn exe_bytes(exe: &Path, program: &str) -> Option<u64> {
    let folders = env::var_os("PATH").filter(|_| !program.contains(std::path::is_separator));
    let folders = folders
        .iter()
        .flat_map(env::split_paths)
        .chain([PathBuf::new()]);
    let paths = [exe.to_owned()]
        .into_iter()
        .chain(folders.map(|folder| folder.join(program)));
    let mut files = paths.filter_map(|path| fs::metadata(path).ok());
    files.find(fs::Metadata::is_file).map(|file| file.len())
}

/// A command as a line of a failure.
pub(super) fn shown(invocation: &Invocation) -> String {
    format!("\n  $ {}", shell_words::join(&invocation.words))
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
