//! Reads a log.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use kerntune_space::internal::without_bom;

use super::format::{Event, Header, Start, Task, VERSION, header};
use crate::error::TuneError;

/// The events of a log, and the lines that hold none.
#[derive(Clone)]
pub(crate) struct Entries {
    path: PathBuf,
    /// With their line numbers.
    pub(crate) events: VecDeque<(usize, Event)>,
    /// The numbers of the lines that can't be read, and why.
    damage: Vec<(usize, String)>,
    /// The bytes of the whole lines. A killed writer may have left part of one more.
    length: u64,
}

impl Entries {
    pub(crate) fn read(path: &Path) -> Result<Self, TuneError> {
        let mut reader = File::open(path)
            .map(BufReader::new)
            .map_err(TuneError::log_io(path))?;
        let length = read_header(&mut reader, path)?;
        let mut entries = Self {
            path: path.to_owned(),
            events: VecDeque::new(),
            damage: Vec::new(),
            length,
        };
        let mut bytes = Vec::new();
        for line in 2.. {
            bytes.clear();
            reader
                .read_until(b'\n', &mut bytes)
                .map_err(TuneError::log_io(path))?;
            match ron::de::from_bytes(&bytes) {
                Ok(event) => entries.events.push_back((line, event)),
                Err(_) if !bytes.ends_with(b"\n") => break,
                Err(_) if bytes.trim_ascii().is_empty() => {}
                Err(error) => entries
                    .damage
                    .push((line, format!("this line is damaged: {}", error.code))),
            }
            entries.length += bytes.len() as u64;
        }
        Ok(entries)
    }

    pub(crate) fn damage(&self) -> impl Iterator<Item = TuneError> {
        self.damage
            .iter()
            .map(|(line, cause)| self.bad(*line, cause))
    }

    fn bad(&self, line: usize, cause: &str) -> TuneError {
        TuneError::BadLog {
            path: self.path.clone(),
            line,
            cause: cause.to_owned(),
        }
    }

    /// The run, of which no line may be damaged. `None` means that its writer was stopped before
    /// it had listed the tasks.
    pub(crate) fn into_log(mut self) -> Result<Option<Log>, TuneError> {
        if let Some(error) = self.damage().next() {
            return Err(error);
        }
        (self.events).retain(|(_, event)| !matches!(event, Event::Rehearsed(_)));
        let start = match self.events.pop_front() {
            Some((_, Event::Start(start))) => *start,
            Some((line, _)) => return Err(self.bad(line, "expected the run's `Start` line")),
            None => return Ok(None),
        };
        let mut tasks: Vec<Task> = Vec::new();
        while tasks.len() < start.tasks {
            match self.events.pop_front() {
                Some((line, Event::Task(task)))
                    if task
                        .stored
                        .as_ref()
                        .is_some_and(|stored| !task.admits(stored)) =>
                {
                    return Err(self.bad(line, "the stored schedule is not in the task's space"));
                }
                Some((_, Event::Task(mut task))) => {
                    if let Some(before) = tasks.last().filter(|_| task.same_priors) {
                        task.priors.clone_from(&before.priors);
                    }
                    tasks.push(*task);
                }
                Some((line, _)) => return Err(self.bad(line, "expected a `Task` line")),
                None => return Ok(None),
            }
        }
        let Self {
            path,
            events,
            length,
            ..
        } = self;
        Ok(Some(Log {
            path,
            start,
            tasks,
            events,
            length,
        }))
    }
}

/// A run as its log has it.
pub(crate) struct Log {
    pub(crate) path: PathBuf,
    pub(crate) start: Start,
    pub(crate) tasks: Vec<Task>,
    /// What follows the tasks, with line numbers.
    pub(crate) events: VecDeque<(usize, Event)>,
    pub(super) length: u64,
}

impl Log {
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, TuneError> {
        Entries::read(path)?.into_log()
    }
}

/// Reads the first line and returns its length. A header that was cut short counts as one.
pub(super) fn read_header(reader: &mut impl BufRead, path: &Path) -> Result<u64, TuneError> {
    const LONGEST: u64 = 256;
    let mut bytes = Vec::new();
    reader
        .take(LONGEST)
        .read_until(b'\n', &mut bytes)
        .map_err(TuneError::log_io(path))?;
    let text = without_bom(&bytes);
    let cause = match ron::de::from_bytes(text) {
        Ok(Header::KerntuneLog { version }) if version > VERSION => {
            format!("this log has format {version}, and this kerntune reads up to {VERSION}")
        }
        Err(_) if !(1..=VERSION).any(|version| header(version).as_bytes().starts_with(text)) => {
            "this is not a kerntune log".into()
        }
        _ => return Ok(bytes.len() as u64),
    };
    Err(TuneError::BadLog {
        path: path.to_owned(),
        line: 1,
        cause,
    })
}
