//! Opening a database and storing into it.

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use kerntune_space::internal::{WorkloadDetails, own_rank};
use kerntune_space::{Target, Workload};

use crate::file::DbFile;
use crate::format::read::{self, Content, Entry};
use crate::format::{header, record_line, version};
use crate::index::Index;
use crate::misses::Misses;
use crate::{Damage, DbError, Record};

/// The records of a database file, in memory. Threads may share one.
///
/// [`Db::default`] is empty, and [`str::parse`] reads text such as that of `include_str!`.
/// Neither has a file, so what they store stays in memory.
#[derive(Debug, Default)]
pub struct Db {
    file: Option<DbFile>,
    pub(crate) index: Index,
    damage: Vec<Damage>,
    pub(crate) misses: Misses,
}

impl Db {
    /// Reads a database. It creates and writes nothing: a file that doesn't exist is an empty database.
    ///
    /// A damaged line is left out and listed by [`damage`](Self::damage).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, DbError> {
        DbFile::new(path.as_ref()).open()
    }

    fn from_entries(entries: Vec<Entry>, file: Option<DbFile>) -> Self {
        let damage = read::damage_of(&entries);
        let mut index = Index::with_capacity(entries.len());
        for entry in entries {
            if let Content::Record(record) = entry.content {
                index.insert(record);
            }
        }
        Self {
            file,
            index,
            damage,
            misses: Misses::default(),
        }
    }

    /// The file that it was opened from.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(DbFile::path)
    }

    /// Where a source file with a relative path may be.
    pub(crate) fn folder(&self) -> &Path {
        self.path().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The lines that could not be read.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// The latest record of each key, in the order in which the keys first appear.
    pub fn records(&self) -> impl ExactSizeIterator<Item = &Record> {
        self.index.records().iter()
    }

    /// Creates the file if it doesn't exist, and fails now if [`store`](Self::store) would later.
    pub fn ensure_writable(&self) -> Result<(), DbError> {
        self.in_file(|file| file.append(&[], header::OLDEST))
    }

    /// Stores a record, in the place of any with its key.
    ///
    /// It appends one line, under a lock, and returns once that is on the disk. The first record
    /// that the file's format can't hold raises the format, so that older releases refuse the file.
    pub fn store(&mut self, mut record: Record) -> Result<(), DbError> {
        if let Some(definition) = record.read_definition().map(|read| read.into_owned()) {
            record = record.with_definition(definition.beside(self.path()));
        }
        self.in_file(|file| {
            let line = record_line::write(&record);
            file.append(&[line.as_bytes()], version::needed_by(&record))
        })?;
        self.index.insert(record);
        Ok(())
    }

    /// Removes the record that [`get`](Self::get) would give, and those that it superseded, from the file too.
    pub fn withdraw(&mut self, workload: &Workload, target: &Target) -> Result<(), DbError> {
        let is_meant = |record: &Record| {
            record.workload.key() == workload.key()
                && record.has_current_version()
                && own_rank(&record.target, target).is_some()
        };
        self.in_file(|file| file.erase(is_meant))?;
        self.index.retain(|record| !is_meant(record));
        Ok(())
    }

    fn in_file(&self, write: impl FnOnce(&DbFile) -> Result<(), DbError>) -> Result<(), DbError> {
        self.file.as_ref().map_or(Ok(()), write)
    }

    /// Writes each workload that got a nearest or default schedule, as a file for `kerntune tune`.
    ///
    /// A comment names the target that the lines below it were asked for. The first 10,000 of each target are kept.
    pub fn write_misses(&self, file: impl Write) -> io::Result<()> {
        self.misses.write(file)
    }
}

impl DbFile {
    /// As [`Db::open`].
    pub fn open(self) -> Result<Db, DbError> {
        let bytes = self.read()?;
        let entries = read::parse(&bytes, self.path())?;
        Ok(Db::from_entries(entries, Some(self)))
    }
}

impl FromStr for Db {
    type Err = DbError;

    fn from_str(text: &str) -> Result<Self, DbError> {
        let entries = read::parse(text.as_bytes(), Path::new("the text"))?;
        Ok(Self::from_entries(entries, None))
    }
}
