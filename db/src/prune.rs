//! Finding a file's bad lines, and removing those that are of no use to any release.

use std::collections::HashSet;
use std::path::Path;

use crate::file::DbFile;
use crate::format::read::{self, Content, Entry};
use crate::format::{header, version};
use crate::{Damage, DbError, Record};
use kerntune_space::internal::WorkloadDetails;

/// What [`DbFile::prune`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Pruned {
    /// How many records the database now has.
    pub records: usize,
    /// How many lines went because a later one had their key.
    pub superseded: usize,
    /// The records that went because they were stale.
    pub stale: Vec<Record>,
    /// The lines that went because they were damaged.
    pub damage: Vec<Damage>,
    /// How many lines stayed that this release can't use, and a later one may.
    pub unknown: usize,
}

impl DbFile {
    /// Every line that can't be used: those that can't be read, and records whose schedule is not in their space.
    pub fn verify(&self) -> Result<Vec<Damage>, DbError> {
        let bytes = self.read()?;
        Ok(read::damage_of(&checked(&bytes, self.path())?))
    }

    /// Rewrites the file without its superseded, stale and damaged lines. All others stay as they
    /// are written, in their order. It is safe beside running tuners.
    pub fn prune(&self) -> Result<Pruned, DbError> {
        let folder = self.path().parent().unwrap_or(Path::new(""));
        let file = self.lock_to_write()?;
        let bytes = file.contents()?;
        let entries = checked(&bytes, self.path())?;

        let (mut pruned, mut keys) = (Pruned::default(), HashSet::new());
        let (mut kept, mut format) = (Vec::new(), read::format_of(&entries));
        for (at, entry) in entries.iter().enumerate().rev() {
            match &entry.content {
                Content::Record(record) if !keys.insert(record.key()) => pruned.superseded += 1,
                Content::Record(record) if is_stale(record, folder) => {
                    pruned.stale.push(record.clone());
                }
                Content::Record(record) => {
                    pruned.records += 1;
                    format = format.max(version::needed_by(record));
                    kept.push(entry.text());
                }
                Content::Unknown(_) => {
                    pruned.unknown += 1;
                    kept.push(entry.text());
                }
                Content::Damaged(_) => pruned.damage.extend(entry.damage(at + 1)),
                Content::Header(_) if entry.is_plain_header() => {}
                // One blank line sets lines apart as well as several.
                Content::Blank if kept.last().is_none_or(|next| next.is_empty()) => {}
                Content::Blank | Content::Comment | Content::Header(_) => kept.push(entry.text()),
            }
        }
        let header = header::line(format);
        kept.push(header.as_bytes());
        kept.reverse();
        pruned.stale.reverse();
        pruned.damage.reverse();
        file.replace(&kept)?;
        Ok(pruned)
    }
}

/// A record of a later version of its rule is kept, for the release that wrote it.
fn is_stale(record: &Record, folder: &Path) -> bool {
    record.rule_version < record.workload.rule_version()
        || record
            .read_definition()
            .is_some_and(|rule| rule.source_surely_changed(folder))
}

/// The lines, in which a record counts as one only if its schedule is in its space.
fn checked<'t>(bytes: &'t [u8], path: &Path) -> Result<Vec<Entry<'t>>, DbError> {
    let mut entries = read::parse(bytes, path)?;
    for entry in &mut entries {
        if let Some(fault) = entry.record().and_then(fault) {
            entry.content = fault;
        }
    }
    Ok(entries)
}

fn fault(record: &Record) -> Option<Content> {
    if !record.has_current_version() {
        return None;
    }
    let Some(space) = record.space() else {
        let cause = record.definition.as_ref()?.fault()?;
        return Some(Content::Unknown(format!("bad definition: {cause}")));
    };
    let cause = format!("bad schedule: {}", space.validate(&record.schedule).err()?);
    // A later release may give a built-in rule more schedules. A user's rule has its space in the line.
    Some(if record.workload.is_builtin() {
        Content::Unknown(cause)
    } else {
        Content::Damaged(cause)
    })
}
