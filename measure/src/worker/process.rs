//! The worker process, from outside.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use kerntune_tuner::{Cause, Failure, TuneError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{MARK, Reply, Request, VERSION};
use crate::cancel::Cancel;
use crate::error::MeasureError;
use crate::os::Tether;

/// The longest that a worker may take to greet: an interpreter, from a cold network disk.
const STARTING: Duration = Duration::from_secs(60);

/// How to start a worker, and what stops the wait for it.
#[derive(Clone, Debug)]
pub(super) struct Launch {
    pub(super) program: OsString,
    pub(super) args: Vec<OsString>,
    pub(super) cancel: Cancel,
}

impl Launch {
    /// Starts a worker and shakes hands with it.
    pub(super) fn start(&self) -> Result<Process, MeasureError> {
        let unfit = |cause| {
            let words = [&self.program].into_iter().chain(&self.args);
            let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
            let command = words.join(" ");
            MeasureError::Worker { command, cause }
        };
        let mut process =
            (self.spawn()).map_err(|error| unfit(format!("could not be started: {error}")))?;
        match process.exchange::<String>(&VERSION, STARTING) {
            Ok(theirs) if theirs == VERSION => Ok(process),
            Ok(theirs) => Err(unfit(format!(
                "is {theirs:.100}, and this program needs {VERSION}"
            ))),
            Err(failure) if failure.cause() == Cause::Interrupted => {
                Err(TuneError::Interrupted.into())
            }
            Err(failure) => Err(unfit(format!(
                "did not greet as {VERSION} does: {}",
                failure.detail()
            ))),
        }
    }

    fn spawn(&self) -> io::Result<Process> {
        let ((input, requests), (output, their_output)) = (io::pipe()?, io::pipe()?);
        let mut command = Command::new(&self.program);
        command.args(&self.args).stdout(their_output);
        let ((started, start), (replied, replies)) = (mpsc::channel(), mpsc::channel());
        // This thread lives as long as the worker does, whichever thread of the host asked for it.
        let keeper = thread::Builder::new().name("kerntune-worker".into());
        keeper.spawn(move || {
            let _ = started.send(Tether::spawn(command, input));
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                if let Some((_, reply)) = String::from_utf8_lossy(&line).split_once(MARK)
                    && replied.send(reply.to_owned()).is_err()
                {
                    break;
                }
            }
        })?;
        let (child, tether) = start.recv().map_err(io::Error::other)??;
        Ok(Process {
            child,
            _tether: tether,
            requests,
            replies,
            cancel: self.cancel.clone(),
        })
    }
}

/// Dropping it ends the worker.
pub(super) struct Process {
    child: Child,
    _tether: Tether,
    requests: PipeWriter,
    replies: Receiver<String>,
    cancel: Cancel,
}

impl Process {
    pub(super) fn ask(&mut self, request: &Request, limit: Duration) -> Reply {
        self.exchange(request, limit)?
    }

    fn exchange<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        limit: Duration,
    ) -> Result<T, Failure> {
        self.cancel.check()?;
        let line = serde_json::to_string(request).expect("a request is plain data") + "\n";
        if self.requests.write_all(line.as_bytes()).is_err() {
            return Err(self.crash_report());
        }
        match self.cancel.receive(&self.replies, limit) {
            Ok(reply) => serde_json::from_str(&reply).map_err(|_| self.crash_report()),
            Err(RecvTimeoutError::Disconnected) => Err(self.crash_report()),
            Err(RecvTimeoutError::Timeout) => {
                self.cancel.check()?;
                let detail = format!("no answer within {limit:.1?}");
                Err(Failure::new(Cause::Timeout, detail))
            }
        }
    }

    fn crash_report(&mut self) -> Failure {
        let _ = self.child.kill();
        let end = (self.child.wait()).map_or_else(|error| error.to_string(), |end| end.to_string());
        // A signal to the whole job reaches the worker too, and is no fault of the schedule.
        (self.cancel.check().err())
            .unwrap_or_else(|| Failure::new(Cause::Crash, format!("the worker ended with {end}")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only where it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
