//! The signals that ask a program to stop. A library leaves them to its host, so only `main` uses this.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::flag;

use crate::cancel::Cancel;
use crate::os;

/// Turns SIGINT, SIGTERM and SIGHUP into a cancellation.
#[derive(Debug, Default)]
pub struct Signals {
    token: Cancel,
    received: Arc<AtomicUsize>,
}

impl Signals {
    /// From now on the signals cancel the [token](Self::token), and don't end the process.
    pub fn catch(&self) -> io::Result<()> {
        for signal in os::terminal_signals().chain([signal_hook::consts::SIGTERM]) {
            flag::register_usize(signal, Arc::clone(&self.received), signal as usize)?;
            flag::register(signal, Arc::clone(&self.token.0))?;
        }
        Ok(())
    }

    /// The token that the signals cancel.
    pub fn token(&self) -> Cancel {
        self.token.clone()
    }

    /// The number of the latest signal, if one has come.
    pub fn received(&self) -> Option<i32> {
        Some(self.received.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
    }
}
