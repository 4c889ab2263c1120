//! The command line inside another program, such as a Python interpreter.
//!
//! A host has its own signals and streams, and is not its own worker. It gives each command a
//! thread, and what the command would print there goes to the host as [`Event`]s.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indicatif::{ProgressBar, ProgressDrawTarget, TermLike};
use kerntune_measure::Cancel;
use serde::Serialize;

/// How often a second the host hears of a progress bar, at most.
const DRAWS: u8 = 5;

static OWN_COMMAND: OnceLock<Vec<OsString>> = OnceLock::new();

thread_local! {
    static HOST: RefCell<Option<Host>> = const { RefCell::new(None) };
}

/// What a command has to say.
#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// Text for standard output.
    Output(String),
    /// Something that is not a result.
    Note(String),
    /// A warning, without its label.
    Warning(String),
    /// An error, without its label.
    Error(String),
    /// The progress bar as it now stands.
    Progress(String),
    /// The log that the run writes.
    Log(#[serde(serialize_with = "lossy")] PathBuf),
}

fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// What stands in for the process around one command.
#[derive(Clone)]
pub struct Host {
    /// It stops the command, as a signal would.
    pub cancel: Cancel,
    /// It hears all that the command says.
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
    /// The columns that a progress bar has.
    pub width: u16,
}

impl Host {
    /// Takes over this thread's commands.
    pub(crate) fn enter(self) {
        HOST.set(Some(self));
    }

    pub(crate) fn current() -> Option<Self> {
        HOST.with_borrow(Clone::clone)
    }
}

/// Hands an event to the host, and returns whether there is one.
pub(crate) fn tell(event: impl FnOnce() -> Event) -> bool {
    let host = Host::current();
    host.map(|host| (host.listener)(event())).is_some()
}

/// Says which words start `kerntune`, where this process's executable doesn't. The first call counts.
pub fn set_own_command(program: OsString, args: Vec<OsString>) {
    OWN_COMMAND.get_or_init(|| [vec![program], args].concat());
}

/// The words that start another `kerntune`. There is at least one.
pub(crate) fn own_command() -> io::Result<Vec<OsString>> {
    match OWN_COMMAND.get() {
        Some(words) => Ok(words.clone()),
        None => Ok(vec![std::env::current_exe()?.into()]),
    }
}

/// A bar that shows on a terminal, or goes to the host.
pub(crate) fn progress_bar(length: u64) -> ProgressBar {
    let target = Host::current().map_or_else(ProgressDrawTarget::stderr, |host| {
        ProgressDrawTarget::term_like_with_hz(Box::new(host), DRAWS)
    });
    ProgressBar::with_draw_target(Some(length), target)
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

/// A bar is one line, which the host draws over the last, so there is no cursor to move.
impl TermLike for Host {
    fn width(&self) -> u16 {
        self.width
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        let text = console::strip_ansi_codes(text);
        if !text.trim().is_empty() {
            (self.listener)(Event::Progress(text.trim_end().to_owned()));
        }
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
