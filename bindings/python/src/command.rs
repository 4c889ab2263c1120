//! Runs a `kerntune` command on a thread of its own, which never enters the interpreter.
//!
//! Python waits for its messages, and so keeps the signals, and runs a user's function on the user's thread.

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use kerntune_cli::internal::{self as cli, Host, HostRule};
use kerntune_measure::Cancel;
use pyo3::prelude::*;
use serde_json::json;

use crate::error::usage;
use crate::measurer::{Remote, Reply};
use crate::rule::Rule;

/// How often a wait looks for Ctrl-C.
const TICK: Duration = Duration::from_millis(20);
/// That of a main thread, which the commands were written for.
const STACK: usize = 8 << 20;

/// Runs the whole program, with this process's streams and signals.
#[pyfunction]
pub(crate) fn main(py: Python<'_>, args: Vec<OsString>) -> u8 {
    let status = py.detach(|| cli::main(args));
    // Rust's runtime would do this at the end of its own `main`, and ignore a failure too.
    let _ = io::stdout().flush();
    status
}

#[pyfunction]
pub(crate) fn set_own_command(program: OsString, args: Vec<OsString>) {
    cli::set_own_command(program, args);
}

/// A running command. Each message is a JSON object with one key.
#[pyclass(frozen, module = "kerntune._native")]
pub(crate) struct Command {
    messages: Mutex<Receiver<String>>,
    /// `None` stands for a cancellation.
    replies: Sender<Option<Reply>>,
    cancel: Cancel,
}

#[pymethods]
impl Command {
    #[new]
    #[pyo3(signature = (args, width, rule = None, *, reuse = false, jobs = 1, check_digest = 0, deciding_samples = 0))]
    fn new(
        args: Vec<OsString>,
        width: u16,
        rule: Option<Rule>,
        reuse: bool,
        jobs: usize,
        check_digest: u64,
        deciding_samples: u32,
    ) -> PyResult<Self> {
        let ((sender, messages), (replies, replied)) = (mpsc::channel(), mpsc::channel());
        let cancel = Cancel::new();
        let mut remote = Remote::new(sender.clone(), replied, cancel.clone(), jobs, check_digest);
        let events = sender.clone();
        let host = Host {
            cancel: cancel.clone(),
            // A send fails only once nobody listens.
            listener: Arc::new(move |event| drop(events.send(json!(event).to_string()))),
            width,
        };
        let thread = thread::Builder::new().name("kerntune".into());
        thread.stack_size(STACK).spawn(move || {
            let rule = rule.map(|rule| HostRule {
                workload: rule.workload,
                definition: rule.definition,
                space: rule.space,
                measurer: &mut remote,
                reuse,
                deciding_samples,
            });
            let status = cli::run(args, host, rule);
            drop(sender.send(json!({ "status": status }).to_string()));
        })?;
        Ok(Self {
            messages: Mutex::new(messages),
            replies,
            cancel,
        })
    }

    /// Waits for the next message. There is none once the thread has ended.
    fn receive(&self, py: Python<'_>) -> PyResult<Option<String>> {
        loop {
            let received = py.detach(|| {
                let messages = self.messages.lock();
                (messages.unwrap_or_else(PoisonError::into_inner)).recv_timeout(TICK)
            });
            match received {
                Ok(message) => return Ok(Some(message)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            }
        }
    }

    /// Answers the measurer's request.
    fn reply(&self, json: &str) -> PyResult<()> {
        let reply = serde_json::from_str(json).map_err(usage)?;
        drop(self.replies.send(Some(reply)));
        Ok(())
    }

    /// Asks the command to stop, as SIGINT would.
    fn cancel(&self) {
        self.cancel.cancel();
        drop(self.replies.send(None));
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        self.cancel();
    }
}
