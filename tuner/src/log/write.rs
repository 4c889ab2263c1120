//! Writes a log.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::format::{self, Event, Start, Task, header};
use super::read::{Log, read_header};
use crate::error::TuneError;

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

    /// Starts a new log. That of a finished run is replaced, but no other file.
    pub(crate) fn begin(&mut self, start: &Start, tasks: &[Task]) -> Result<(), TuneError> {
        if self
            .file
            .metadata()
            .map_err(TuneError::log_io(&self.path))?
            .len()
            > 0
        {
            let mut reader = BufReader::new(&self.file);
            read_header(&mut reader, &self.path)?;
            if is_unfinished(reader).map_err(TuneError::log_io(&self.path))? {
                let path = self.path.clone();
                return Err(TuneError::UnfinishedLog { path });
            }
            self.file
                .set_len(0)
                .map_err(TuneError::log_io(&self.path))?;
        }
        self.write_text(&header(start.version()))?;
        self.write(&Event::Start(Box::new(start.clone())))?;
        let mut before: &[_] = &[];
        for task in tasks {
            let mut written = task.clone();
            if !before.is_empty() && task.priors == before {
                (written.priors, written.same_priors) = (Vec::new(), true);
            }
            self.write(&Event::Task(Box::new(written)))?;
            before = &task.priors;
        }
        Ok(())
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

/// Whether a log has a trial after its last end. It goes by how lines start, so damage hides none.
fn is_unfinished(reader: impl BufRead) -> io::Result<bool> {
    reader.split(b'\n').try_fold(false, |unfinished, line| {
        let line = line?;
        let line = line.trim_ascii();
        let is_trial = line.starts_with(b"Propose") || line.starts_with(b"Sample");
        Ok(line != b"End" && (unfinished || is_trial))
    })
}
