//! A database on disk, shared among processes that may be killed at any moment.
//!
//! Writers hold an exclusive lock on the file itself. They either append whole lines, or rename a
//! finished copy over it. Whoever gets the lock therefore checks that the file is still the one
//! that the path names.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::format::{self, Contents};
use crate::{DbError, Record};

/// How much of a file is searched for a header or a record before it is called foreign.
const PROBE_BYTES: u64 = 1 << 20;
/// Enough for any header line.
const HEADER_BYTES: u64 = 256;

/// Reads the file at `path`. One that doesn't exist holds nothing.
pub(crate) fn read(path: &Path) -> Result<Contents, DbError> {
    match open_locked(path, OpenOptions::new().read(true), File::lock_shared) {
        Ok(file) => Locked { file, path }.contents(),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Contents::default()),
        Err(error) => Err(DbError::reading(path)(error)),
    }
}

/// A database file, held until this is dropped.
pub(crate) struct Locked<'a> {
    file: File,
    path: &'a Path,
}

impl<'a> Locked<'a> {
    /// Opens the file for writing, and creates it if need be.
    pub(crate) fn exclusive(path: &'a Path) -> Result<Self, DbError> {
        let file = open_locked(
            path,
            OpenOptions::new().read(true).append(true).create(true),
            File::lock,
        );
        Ok(Self {
            file: file.map_err(DbError::writing(path))?,
            path,
        })
    }

    pub(crate) fn contents(&self) -> Result<Contents, DbError> {
        self.checked_start()?;
        format::parse(&self.start(u64::MAX)?, self.path)
    }

    /// Appends records, after whatever the file lacks to take them: its header, or the end of a cut line.
    pub(crate) fn append(&self, records: &[Record]) -> Result<(), DbError> {
        let start = self.checked_start()?;
        self.write_at_end(format::is_cut_header(&start), records)
            .map_err(DbError::writing(self.path))
    }

    /// Replaces the whole file, all at once. `damaged` lines are carried over as they are.
    pub(crate) fn replace<'t>(
        self,
        records: &[Record],
        damaged: impl Iterator<Item = &'t str>,
    ) -> Result<(), DbError> {
        let mut text = format::header_line();
        text.extend(records.iter().map(format::record_line));
        text.extend(damaged.flat_map(|line| [line, "\n"]));
        self.rename_over(&text).map_err(DbError::writing(self.path))
    }

    /// The first bytes of the file, once they have shown it to be a database of a known format.
    fn checked_start(&self) -> Result<Vec<u8>, DbError> {
        let start = self.start(HEADER_BYTES)?;
        if !format::starts_with_header(&start) {
            format::parse(&self.start(PROBE_BYTES)?, self.path)?;
        }
        Ok(start)
    }

    fn start(&self, limit: u64) -> Result<Vec<u8>, DbError> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        file.rewind()
            .and_then(|()| file.take(limit).read_to_end(&mut bytes))
            .map_err(DbError::reading(self.path))?;
        Ok(bytes)
    }

    fn write_at_end(&self, lacks_header: bool, records: &[Record]) -> io::Result<()> {
        let mut file = &self.file;
        let length = file.metadata()?.len();
        let mut text = if lacks_header {
            format::header_line().split_off(length as usize)
        } else {
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            String::from(if last == *b"\n" { "" } else { "\n" })
        };
        text.extend(records.iter().map(format::record_line));
        let written = file
            .write_all(text.as_bytes())
            .and_then(|()| file.sync_data());
        if written.is_err() {
            // A full disk takes part of a line. If that can't be taken back, the next append ends it.
            let _ = file.set_len(length);
        } else if lacks_header {
            sync_folder(&fs::canonicalize(self.path)?);
        }
        written
    }

    fn rename_over(&self, text: &str) -> io::Result<()> {
        // A link stays a link. The copy's name is fixed, so a killed writer leaves one at most.
        let path = fs::canonicalize(self.path)?;
        let mut copy = path.clone().into_os_string();
        copy.push(".kerntune-new");
        let copy = PathBuf::from(copy);
        let _ = fs::remove_file(&copy);
        let renamed = File::create_new(&copy).and_then(|mut file| {
            file.set_permissions(self.file.metadata()?.permissions())?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&copy, &path)
        });
        match renamed {
            Ok(()) => sync_folder(&path),
            Err(_) => drop(fs::remove_file(&copy)),
        }
        renamed
    }
}

/// Makes a new name last through a power cut, where the system allows a folder to be synced.
fn sync_folder(path: &Path) {
    if let Some(folder) = path.parent().and_then(|folder| File::open(folder).ok()) {
        let _ = folder.sync_all();
    }
}

fn open_locked(
    path: &Path,
    options: &OpenOptions,
    lock: fn(&File) -> io::Result<()>,
) -> io::Result<File> {
    loop {
        // Opening a pipe would block, and a device has no end.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = options.open(path)?;
        match lock(&file) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // Some cluster file systems have no locks. Each task has its own database there.
            Err(_) => return Ok(file),
            Ok(()) if is_named_by(&file, path)? => return Ok(file),
            Ok(()) => {}
        }
    }
}

#[cfg(unix)]
fn is_named_by(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let held = file.metadata()?;
    Ok(
        fs::metadata(path)
            .is_ok_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())),
    )
}

#[cfg(not(unix))]
fn is_named_by(file: &File, path: &Path) -> io::Result<bool> {
    let held = file.metadata()?;
    Ok(fs::metadata(path).is_ok_and(|named| named.created().ok() == held.created().ok()))
}
