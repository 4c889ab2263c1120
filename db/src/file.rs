//! A database on disk, shared among processes that may be killed at any moment.
//!
//! A writer holds an exclusive lock on the file itself, and appends whole lines or replaces them all.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::format::header::{self, OLDEST};
use crate::format::read::{self, Entry};
use crate::lock::{self, Access, Held, LockWait};
use crate::replace::{replace, sync_folder};
use crate::{DbError, Record};

/// How much of a file is searched for a header or a record before it is called foreign.
const PROBE_BYTES: u64 = 1 << 20;
/// Enough for the header that we write.
const HEADER_BYTES: u64 = 64;

/// The file of a database, which need not exist yet.
#[derive(Clone, Debug)]
pub struct DbFile {
    path: PathBuf,
    wait: Option<LockWait>,
}

impl DbFile {
    /// Names the file. Nothing is read yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            wait: None,
        }
    }

    /// Has a long wait for the lock announced, also by the `Db` that is opened from this.
    #[must_use]
    pub fn with_wait(mut self, wait: LockWait) -> Self {
        self.wait = Some(wait);
        self
    }

    /// Its path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the file holds. One that doesn't exist holds nothing.
    pub(crate) fn read(&self) -> Result<Vec<u8>, DbError> {
        match self.lock(Access::Read) {
            Ok(file) => file.contents(),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(DbError::reading(&self.path)(error)),
        }
    }

    pub(crate) fn lock_to_write(&self) -> Result<Locked<'_>, DbError> {
        self.lock(Access::Write)
            .map_err(DbError::writing(&self.path))
    }

    fn lock(&self, access: Access) -> io::Result<Locked<'_>> {
        let path = &self.path;
        lock::open(path, access, self.wait).map(|held| Locked { held, path })
    }

    /// Appends lines that need `format`, and first raises the file to that if it has an older one.
    pub(crate) fn append(&self, lines: &[&[u8]], format: u32) -> Result<(), DbError> {
        let writing = DbError::writing(&self.path);
        let mut file = self.lock(Access::Append).map_err(&writing)?;
        let mut mending = file.mending(format)?;
        if mending.overwrites() {
            // Others may write before the lock is back, so the header is read again.
            drop(file);
            file = self.lock_to_write()?;
            mending = file.mending(format)?;
        }
        file.append(&mending, lines).map_err(writing)
    }

    /// Blanks the lines of these records where they stand, which needs no working lock.
    pub(crate) fn erase(&self, is_meant: impl Fn(&Record) -> bool) -> Result<(), DbError> {
        let file = self.lock_to_write()?;
        let bytes = file.contents()?;
        let entries = read::parse(&bytes, &self.path)?;
        // The oldest goes first, so that a kill brings back none that was superseded.
        read::with_offsets(&entries)
            .filter(|(_, entry)| entry.record().is_some_and(&is_meant))
            .try_for_each(|(at, entry)| file.write_at(at, &vec![b' '; entry.bytes.len()]))
            .map_err(DbError::writing(&self.path))
    }
}

/// What a file's header lacks to take some lines.
enum Mending {
    Nothing,
    /// The file holds nothing, or a header that was cut.
    Start {
        format: u32,
        is_empty: bool,
    },
    /// One digit raises the format.
    Digit {
        at: u64,
        old: u8,
        new: u8,
    },
    /// There is no header to raise. One further down has the same effect.
    Repeat {
        format: u32,
    },
}

impl Mending {
    fn overwrites(&self) -> bool {
        matches!(
            self,
            Self::Digit { .. }
                | Self::Start {
                    is_empty: false,
                    ..
                }
        )
    }
}

/// A database file, held until this is dropped.
pub(crate) struct Locked<'a> {
    held: Held,
    path: &'a Path,
}

impl Locked<'_> {
    /// Whether the file system gave the lock.
    pub(crate) fn is_locked(&self) -> bool {
        self.held.lock.is_ok()
    }

    /// All of its bytes, once the first have shown it to be a database of a known format.
    pub(crate) fn contents(&self) -> Result<Vec<u8>, DbError> {
        self.mending(OLDEST)?;
        self.start(u64::MAX)
    }

    /// Replaces the whole file. Without the lock, that could lose what others append meanwhile.
    pub(crate) fn replace(self, lines: &[&[u8]]) -> Result<(), DbError> {
        let locked = self.held.lock.map_err(|cause| {
            io::Error::new(
                cause.kind(),
                format!("it can't be locked ({cause}), and a rewrite could lose another process's records; work on a copy on a local disk"),
            )
        });
        locked
            .and_then(|()| replace(&self.held.file, self.path, &joined(lines)))
            .map_err(DbError::writing(self.path))
    }

    /// Fails for a foreign file or a newer format.
    fn mending(&self, format: u32) -> Result<Mending, DbError> {
        let mut start = self.start(HEADER_BYTES)?;
        if header::is_cut(&start) {
            let is_empty = start.is_empty();
            return Ok(Mending::Start { format, is_empty });
        }
        let first = start.split(|&byte| byte == b'\n').next();
        let first = first.and_then(|line| str::from_utf8(line).ok());
        match first.filter(|line| header::parse(line).is_ok()) {
            Some(header) => start.truncate(header.len()),
            None => start = self.start(PROBE_BYTES)?,
        }
        let entries = read::parse(&start, self.path)?;
        if read::format_of(&entries) >= format {
            return Ok(Mending::Nothing);
        }
        let raised = |(offset, entry): (u64, &Entry)| {
            entry.format()?;
            let (at, new) = header::raise(entry.bytes, format)?;
            let (at, old) = (offset + at as u64, entry.bytes[at]);
            Some(Mending::Digit { at, old, new })
        };
        let digit = read::with_offsets(&entries).find_map(raised);
        Ok(digit.unwrap_or(Mending::Repeat { format }))
    }

    fn start(&self, limit: u64) -> Result<Vec<u8>, DbError> {
        let (mut file, mut bytes) = (&self.held.file, Vec::new());
        file.rewind()
            .and_then(|()| file.take(limit).read_to_end(&mut bytes))
            .map_err(DbError::reading(self.path))?;
        Ok(bytes)
    }

    fn append(&self, mending: &Mending, lines: &[&[u8]]) -> io::Result<()> {
        let mut file = &self.held.file;
        let (mut end, mut text) = (file.metadata()?.len(), Vec::new());
        if let Mending::Start { .. } = mending {
            // The whole header is longer than the cut one that it covers.
            end = 0;
        } else {
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            text.extend((last != *b"\n").then_some(b'\n'));
        }
        match *mending {
            Mending::Start { format, .. } | Mending::Repeat { format } => {
                text.extend(joined(&[header::line(format).as_bytes()]));
            }
            // It is on the disk before the record is, so no older release ever sees that.
            Mending::Digit { at, new, .. } => self.write_at(at, &[new])?,
            Mending::Nothing => {}
        }
        text.extend(joined(lines));
        let written = self.write_at(end, &text);
        match (&written, mending) {
            (Ok(()), Mending::Start { .. }) => sync_folder(&fs::canonicalize(self.path)?),
            (Ok(()), _) => {}
            // A full disk takes part of a line. If that can't be taken back, the next append ends it.
            (Err(_), &Mending::Digit { at, old, .. }) => {
                drop(file.set_len(end).and_then(|()| self.write_at(at, &[old])));
            }
            (Err(_), _) => drop(file.set_len(end)),
        }
        written
    }

    fn write_at(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = &self.held.file;
        file.seek(SeekFrom::Start(at))?;
        file.write_all(bytes)?;
        file.sync_data()
    }
}

fn joined(lines: &[&[u8]]) -> Vec<u8> {
    let ended: Vec<&[u8]> = lines.iter().flat_map(|&line| [line, b"\n"]).collect();
    ended.concat()
}
