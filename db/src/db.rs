//! Opening a database and storing into it.

use std::path::{Path, PathBuf};
use std::slice;
use std::str::FromStr;

use crate::file::{self, Locked};
use crate::format::{self, Contents};
use crate::index::Index;
use crate::misses::Misses;
use crate::{Damage, DbError, Record};

/// The records of a database file, in memory. Threads may share one.
///
/// [`Db::default`] is empty, and [`str::parse`] reads text such as that of `include_str!`.
/// Neither has a file, so what they store stays in memory.
#[derive(Debug, Default)]
pub struct Db {
    pub(crate) path: Option<PathBuf>,
    pub(crate) index: Index,
    pub(crate) damage: Vec<Damage>,
    pub(crate) misses: Misses,
}

impl Db {
    /// Reads a database. It creates and writes nothing: a file that doesn't exist is an empty database.
    ///
    /// A damaged line is left out and listed by [`damage`](Self::damage).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, DbError> {
        let path = path.as_ref();
        Ok(Self::from_contents(
            file::read(path)?,
            Some(path.to_owned()),
        ))
    }

    pub(crate) fn from_contents(contents: Contents, path: Option<PathBuf>) -> Self {
        let mut index = Index::with_capacity(contents.records.len());
        for (_, record) in contents.records {
            index.insert(record);
        }
        Self {
            path,
            index,
            damage: contents.damage,
            misses: Misses::default(),
        }
    }

    /// The file that it was opened from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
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
    #[doc(hidden)]
    pub fn ensure_writable(&self) -> Result<(), DbError> {
        self.append(&[])
    }

    /// Stores a record, in the place of any with its key.
    ///
    /// It appends one line, under a lock, and returns once that is on the disk.
    pub fn store(&mut self, mut record: Record) -> Result<(), DbError> {
        if let Some(definition) = record.definition().cloned() {
            record = record.with_definition(definition.beside(self.path()));
        }
        self.append(slice::from_ref(&record))?;
        self.index.insert(record);
        Ok(())
    }

    fn append(&self, records: &[Record]) -> Result<(), DbError> {
        self.path()
            .map_or(Ok(()), |path| Locked::exclusive(path)?.append(records))
    }
}

impl FromStr for Db {
    type Err = DbError;

    fn from_str(text: &str) -> Result<Self, DbError> {
        Ok(Self::from_contents(
            format::parse(text.as_bytes(), Path::new("the text"))?,
            None,
        ))
    }
}
