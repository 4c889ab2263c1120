//! Reads a run back from its log, and runs no kernel.

use std::path::Path;

use kerntune_db::{Db, Record};

use crate::error::TuneError;
use crate::log::Entries;
use crate::log::format::Event;
use crate::run::{Run, apply, store_unless_later};
use crate::session::{Halt, Playback, Session};

/// The log of a run.
pub struct Replay(Entries);

impl Replay {
    /// Reads a log. One that was cut short, even within a line, is good up to there.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, TuneError> {
        Entries::read(path.as_ref()).map(Self)
    }

    fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.0.events.iter().map(|(_, event)| event)
    }

    /// The records that the run decided on, in order. They don't depend on today's search.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.events().filter_map(|event| match event {
            Event::Verdict(verdict) => verdict.record.as_ref(),
            Event::Rehearsed(record) => Some(record),
            _ => None,
        })
    }

    /// The lines that can't be read. Each costs at most one record, and fails a verification.
    pub fn damage(&self) -> impl Iterator<Item = TuneError> {
        self.0.damage()
    }

    /// Whether the run came to its end.
    pub fn is_finished(&self) -> bool {
        matches!(
            self.events()
                .rfind(|event| !matches!(event, Event::Resume(_) | Event::Rehearsed(_))),
            Some(Event::End)
        )
    }

    /// Stores the records as the run did.
    pub fn rebuild(&self, db: &mut Db) -> Result<(), TuneError> {
        db.ensure_writable()?;
        self.events().try_for_each(|event| match event {
            Event::Verdict(verdict) => apply(verdict, db),
            Event::Rehearsed(record) => store_unless_later(record, false, db),
            _ => Ok(()),
        })
    }

    /// Runs the search again on the logged samples, and fails at the first line that it would
    /// not have written.
    pub fn verify(&self) -> Result<(), TuneError> {
        let Some(mut log) = self.0.clone().into_log()? else {
            return Ok(());
        };
        let session = Session::new(Playback::of(&mut log), None, None);
        match Run::new(session, &log.start, &log.tasks, None, &mut |_| {}).finish() {
            Err(Halt::Error(error)) => Err(error),
            _ => Ok(()),
        }
    }
}
