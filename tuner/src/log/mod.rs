//! Reads and writes the tuning log: a header, then one event a line.

pub(crate) mod format;

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use self::format::{Event, Header, Start, Task, VERSION};
use crate::TuneError;

/// The lines of a log.
#[derive(Clone)]
pub(crate) struct Lines {
    path: PathBuf,
    /// With their line numbers.
    pub(crate) events: VecDeque<(usize, Event)>,
    /// The numbers of the lines that can't be read, and why.
    damage: Vec<(usize, String)>,
    /// The bytes of the whole lines. A killed writer may have left part of one more.
    length: u64,
}

impl Lines {
    pub(crate) fn read(path: &Path) -> Result<Self, TuneError> {
        let mut reader = File::open(path)
            .map(BufReader::new)
            .map_err(TuneError::log_io(path))?;
        let length = read_header(&mut reader, path)?;
        let mut lines = Self {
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
                Ok(event) => lines.events.push_back((line, event)),
                Err(_) if !bytes.ends_with(b"\n") => break,
                Err(_) if bytes.trim_ascii().is_empty() => {}
                Err(error) => lines
                    .damage
                    .push((line, format!("this line is damaged: {}", error.code))),
            }
            lines.length += bytes.len() as u64;
        }
        Ok(lines)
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
        let start = match self.events.pop_front() {
            Some((_, Event::Start(start))) => *start,
            Some((line, _)) => return Err(self.bad(line, "expected the run's `Start` line")),
            None => return Ok(None),
        };
        let mut tasks = Vec::new();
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
                Some((_, Event::Task(task))) => tasks.push(*task),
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
    length: u64,
}

impl Log {
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, TuneError> {
        Lines::read(path)?.into_log()
    }
}

/// Reads the first line and returns its length. A header that was cut short counts as one.
fn read_header(reader: &mut impl BufRead, path: &Path) -> Result<u64, TuneError> {
    const LONGEST: u64 = 256;
    let mut bytes = Vec::new();
    reader
        .take(LONGEST)
        .read_until(b'\n', &mut bytes)
        .map_err(TuneError::log_io(path))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let cause = match ron::de::from_bytes(text) {
        Ok(Header::KerntuneLog { version }) if version > VERSION => {
            format!("this log has format {version}, and this kerntune reads up to {VERSION}")
        }
        Err(_) if !header().as_bytes().starts_with(text) => "this is not a kerntune log".into(),
        _ => return Ok(bytes.len() as u64),
    };
    Err(TuneError::BadLog {
        path: path.to_owned(),
        line: 1,
        cause,
    })
}

fn header() -> String {
    format::line(&Header::KerntuneLog { version: VERSION }) + "\n"
}

/// Appends events. Each is handed to the system at once, so a killed run loses none.
pub(crate) struct Writer {
    path: PathBuf,
    file: File,
}

impl Writer {
    /// Opens the file, or creates it and its folder, and keeps other runs out of it.
    pub(crate) fn open(path: &Path) -> Result<Self, TuneError> {
        let open = || {
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            let file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            // A file system without locks is no reason not to tune, and all may write to /dev/null.
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if file.metadata()?.is_file() => {
                    Err(io::Error::other("another run is writing it"))
                }
                _ => Ok(file),
            }
        };
        Ok(Self {
            path: path.to_owned(),
            file: open().map_err(TuneError::log_io(path))?,
        })
    }

    /// Starts a new log. An earlier log is replaced, but no other kind of file.
    pub(crate) fn begin(&mut self, start: &Start, tasks: &[Task]) -> Result<(), TuneError> {
        if self
            .file
            .metadata()
            .map_err(TuneError::log_io(&self.path))?
            .len()
            > 0
        {
            read_header(&mut BufReader::new(&self.file), &self.path)?;
            self.file
                .set_len(0)
                .map_err(TuneError::log_io(&self.path))?;
        }
        self.write_text(&header())?;
        self.write(&Event::Start(Box::new(start.clone())))?;
        tasks
            .iter()
            .try_for_each(|task| self.write(&Event::Task(Box::new(task.clone()))))
    }

    /// Goes on after the last whole line of `log`, which was read from this file.
    pub(crate) fn continue_after(&mut self, log: &Log) -> Result<(), TuneError> {
        let mut last = [0];
        (self.file.set_len(log.length))
            .and_then(|()| self.file.seek(SeekFrom::End(-1)))
            .and_then(|_| self.file.read_exact(&mut last))
            .map_err(TuneError::log_io(&self.path))?;
        self.write_text(if last == *b"\n" { "" } else { "\n" })
    }

    pub(crate) fn write(&mut self, event: &Event) -> Result<(), TuneError> {
        self.write_text(&(format::line(event) + "\n"))
    }

    fn write_text(&mut self, text: &str) -> Result<(), TuneError> {
        self.file
            .write_all(text.as_bytes())
            .map_err(TuneError::log_io(&self.path))
    }
}
