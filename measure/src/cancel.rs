//! Stopping one run, and waiting in a way that notices.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use kerntune_tuner::{Cause, Failure};

/// How often a wait looks at its token.
const TICK: Duration = Duration::from_millis(10);

/// Stops the runs that were given this token or a clone of it, and no others.
///
/// A token stays cancelled, so give the next run a new one.
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub(crate) Arc<AtomicBool>);

impl Cancel {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the trial in progress, and the run. What was stored until now is kept.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails as a [`Measurer`](kerntune_tuner::Measurer) must once it is cancelled.
    pub fn check(&self) -> Result<(), Failure> {
        match self.is_cancelled() {
            true => Err(Failure::new(Cause::Interrupted, "cancelled")),
            false => Ok(()),
        }
    }

    /// Waits for a message. Being cancelled ends the wait as the limit does.
    pub(crate) fn receive<T>(
        &self,
        receiver: &Receiver<T>,
        limit: Duration,
    ) -> Result<T, RecvTimeoutError> {
        let mut waited = Duration::ZERO;
        loop {
            let began = Instant::now();
            match receiver.recv_timeout(TICK) {
                // Time that passes while the whole job is suspended brings no time-out.
                Err(RecvTimeoutError::Timeout) => waited += began.elapsed().min(4 * TICK),
                ended => return ended,
            }
            if waited >= limit || self.is_cancelled() {
                return Err(RecvTimeoutError::Timeout);
            }
        }
    }
}
