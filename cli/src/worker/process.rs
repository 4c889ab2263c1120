//! The worker process, from outside.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use kerntune_tuner::{Cause, Failure};

use super::{Reply, Request};
use crate::signals::{self, TICK};

/// Dropping it ends the worker.
pub(super) struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Process {
    pub(super) fn start() -> Result<Self, Failure> {
        let start = || -> io::Result<Self> {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(TICK))?;
            let child = Command::new(std::env::current_exe()?)
                .arg("worker")
                .stdin(OwnedFd::from(theirs.try_clone()?))
                .stdout(OwnedFd::from(theirs))
                .stderr(Stdio::inherit())
                .spawn()?;
            Ok(Self {
                child,
                socket: BufReader::new(ours),
            })
        };
        start().map_err(|error| {
            Failure::new(Cause::Setup, format!("cannot start the worker: {error}"))
        })
    }

    pub(super) fn ask(&mut self, request: &Request, limit: Duration) -> Reply {
        signals::check()?;
        let mut line = serde_json::to_vec(request).expect("a request is plain data");
        line.push(b'\n');
        if self.socket.get_mut().write_all(&line).is_err() {
            return Err(self.obituary());
        }
        line.clear();
        let (mut waited, mut last) = (Duration::ZERO, Instant::now());
        while let Err(error) = self.socket.read_until(b'\n', &mut line) {
            if error.kind() != ErrorKind::WouldBlock {
                break;
            }
            signals::check()?;
            // A socket rounds its time-out up, so a tick is measured.
            waited += last.elapsed().min(4 * TICK);
            last = Instant::now();
            if waited >= limit {
                return Err(Failure::new(
                    Cause::Timeout,
                    format!("no answer within {limit:.1?}"),
                ));
            }
        }
        serde_json::from_slice(&line).unwrap_or_else(|_| Err(self.obituary()))
    }

    fn obituary(&mut self) -> Failure {
        let _ = self.child.kill();
        let end = self
            .child
            .wait()
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        // Ctrl-C reaches the worker too, and is no fault of the schedule.
        signals::check()
            .err()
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
