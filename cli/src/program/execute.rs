//! Runs one command to its end, or to its limit.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use kerntune_tuner::{Cause, Failure, Summary};

use super::group::Group;
use super::printed::Printed;
use crate::signals;

/// How long the streams may stay open after the program's end, in the hands of a daemon that it started.
const LINGER: Duration = Duration::from_millis(500);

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
    signals::check()?;
    let mut finished = Finished {
        command: shell_words::join(words),
        wall: Duration::ZERO,
        streams: Default::default(),
    };
    let end = finished.run(words, limit, scratch);
    signals::check()?;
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
        let group = Group::new()?;
        let (reading, all_read) = mpsc::channel::<()>();
        let (out, err) = (listen(reading.clone())?, listen(reading)?);
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env("TMPDIR", scratch)
            .process_group(group.id());
        command.stdin(Stdio::null()).stdout(out.0).stderr(err.0);
        let began = Instant::now();
        let mut child = command.spawn()?;
        // It holds our ends of the pipes.
        drop(command);
        let program = child.id() as i32;
        let (sender, ended) = mpsc::channel();
        thread::spawn(move || sender.send((child.wait(), began.elapsed())));

        let mut waited = Duration::ZERO;
        let mut end = None;
        while end.is_none() && waited < limit && signals::pending().is_none() {
            end = ended.recv_timeout(signals::TICK).ok();
            waited += signals::TICK;
        }
        if end.is_none() {
            group.end_descendants(program);
        }
        drop(group);
        // Nothing is ever sent: this returns when both listeners have hung up.
        let _ = all_read.recv_timeout(LINGER);
        self.streams = [out.1, err.1].map(|printed| {
            std::mem::take(&mut *printed.lock().unwrap_or_else(PoisonError::into_inner))
        });
        self.streams.iter_mut().for_each(Printed::end_line);
        let Some((status, wall)) = end else {
            return Ok(None);
        };
        self.wall = wall;
        status.map(Some)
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

/// A pipe, and what has come out of it. `reading` is dropped at the pipe's end.
fn listen(reading: mpsc::Sender<()>) -> io::Result<(io::PipeWriter, Arc<Mutex<Printed>>)> {
    let (mut reader, writer) = io::pipe()?;
    let printed = Arc::<Mutex<Printed>>::default();
    let shared = Arc::clone(&printed);
    thread::spawn(move || {
        let _reading = reading;
        let mut buffer = vec![0; 1 << 16];
        loop {
            match reader.read(&mut buffer) {
                Ok(length @ 1..) => shared
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .feed(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    });
    Ok((writer, printed))
}
