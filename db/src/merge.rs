//! Takes the lines of other databases into one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use crate::file::DbFile;
use crate::format::read::{self, Content, Entry};
use crate::format::{header, record_line, version};
use crate::record::Key;
use crate::rehome::rehome;
use crate::{Damage, DbError, Record};

/// What [`DbFile::merge`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Merged {
    /// How many records the database now has.
    pub records: usize,
    /// How many of their keys it lacked before.
    pub added: usize,
    /// The keys that had different records, as the record kept and one passed over.
    pub choices: Vec<(Record, Record)>,
    /// The lines of each file that could not be read. Only the other files' damaged ones were left out.
    pub damage: Vec<(PathBuf, Vec<Damage>)>,
    /// Whether the new lines were appended, because the file could not be locked for a rewrite.
    pub appended: bool,
}

impl DbFile {
    /// Merges other files into this one, creating it if need be. Each line stays as it is written,
    /// but for the way to its sources.
    ///
    /// Of two records with one key, a confirmed one wins, then the one with more races, then the newer,
    /// then the smaller text. Where a user's rule has changed, only the records of its newest form
    /// compete. The file is written in order of key, so the order of the others makes no difference.
    pub fn merge(&self, others: &[Self]) -> Result<Merged, DbError> {
        let read = |other: &Self| {
            let text = rehome(other.read()?, other.path(), self.path());
            Ok((text, other.path().to_owned()))
        };
        let mut texts = others
            .iter()
            .map(read)
            .collect::<Result<Vec<_>, DbError>>()?;
        // Comments and unknown lines come in the order of their files.
        texts.sort();
        let parsed = texts.iter().map(|(bytes, path)| read::parse(bytes, path));
        let mut files = parsed.collect::<Result<Vec<_>, _>>()?;
        let file = self.lock_to_write()?;
        let own_bytes = file.contents()?;
        files.insert(0, read::parse(&own_bytes, self.path())?);

        let mut union = Union::default();
        union.add(&files[0], true);
        let own_records = union.keys.len();
        files[1..].iter().for_each(|other| union.add(other, false));

        let paths = [self.path().to_owned()].into_iter();
        let paths = paths.chain(texts.iter().map(|(_, path)| path.clone()));
        let damage = files.iter().map(|entries| read::damage_of(entries));
        let mut merged = Merged {
            records: union.keys.len(),
            added: union.keys.len() - own_records,
            choices: union.choose(),
            damage: paths.zip(damage).collect(),
            appended: !file.is_locked(),
        };
        merged.damage.retain(|(_, lines)| !lines.is_empty());

        let (lines, format) = (union.lines(), union.format());
        if merged.appended {
            let new = lines.iter().filter(|line| !line.is_own);
            drop(file);
            self.append(&new.map(|line| line.text).collect::<Vec<_>>(), format)?;
        } else {
            let header = header::line(format);
            let mut all = vec![header.as_bytes()];
            all.extend(lines.iter().map(|line| line.text));
            file.replace(&all)?;
        }
        Ok(merged)
    }
}

/// A line's text, and whether the file that is merged into has it already.
#[derive(Clone, Copy)]
struct Kept<'a> {
    text: &'a [u8],
    is_own: bool,
}

/// All that the files have for one key.
#[derive(Default)]
struct Rivals<'a> {
    /// The comments that stood right above its lines.
    comments: Vec<Kept<'a>>,
    /// The latest record of each file.
    records: Vec<(&'a Record, Kept<'a>)>,
}

#[derive(Default)]
struct Union<'a> {
    /// The comments that stood above no record, and headers that say more than their format.
    notes: Vec<Kept<'a>>,
    keys: BTreeMap<Key<'a>, Rivals<'a>>,
    /// The lines that could not be read, each under its comments.
    unread: Vec<Kept<'a>>,
    unread_texts: HashSet<&'a [u8]>,
    /// What the own file and the unknown lines call for.
    least_format: u32,
}

impl<'a> Union<'a> {
    fn add(&mut self, entries: &'a [Entry], is_own: bool) {
        let is_unknown = |entry: &Entry| matches!(entry.content, Content::Unknown(_));
        let has_more_than_records = |entry: &Entry| {
            is_unknown(entry) || entry.format().is_some() && !entry.is_plain_header()
        };
        if is_own || entries.iter().any(has_more_than_records) {
            self.least_format = self.least_format.max(read::format_of(entries));
        }
        let (mut comments, mut seen) = (Vec::new(), HashSet::new());
        for entry in entries {
            let text = entry.text();
            let kept = Kept { text, is_own };
            match &entry.content {
                Content::Comment => {
                    comments.push(kept);
                    continue;
                }
                Content::Record(record) => {
                    let rivals = self.keys.entry(record.key()).or_default();
                    add_comments(&mut rivals.comments, &comments);
                    if !seen.insert(record.key()) {
                        rivals.records.pop();
                    }
                    rivals.records.push((record, kept));
                }
                Content::Unknown(_) | Content::Damaged(_) if is_own || is_unknown(entry) => {
                    add_comments(&mut self.unread, &comments);
                    if self.unread_texts.insert(text) || is_own {
                        self.unread.push(kept);
                    }
                }
                Content::Header(_) if !entry.is_plain_header() => {
                    add_comments(&mut self.notes, &comments);
                    add_comments(&mut self.notes, &[kept]);
                }
                _ => add_comments(&mut self.notes, &comments),
            }
            comments.clear();
        }
        add_comments(&mut self.notes, &comments);
    }

    /// Leaves each key its winner, and gives that with each other record that it beat.
    fn choose(&mut self) -> Vec<(Record, Record)> {
        let mut choices = Vec::new();
        let contested = self.keys.values_mut().map(|rivals| &mut rivals.records);
        for rivals in contested.filter(|rivals| rivals.len() > 1) {
            // Of two lines with one record, the longer has the unknown fields.
            rivals.sort_by_cached_key(|&(record, Kept { text, .. })| {
                let evidence = Reverse((record.confirmed, record.races, record.date));
                (
                    evidence,
                    record_line::write(record),
                    Reverse(text.len()),
                    text,
                )
            });
            rivals.dedup_by(|a, b| a.0 == b.0);
            let form = |record: &Record| record.read_definition().map(|rule| rule.form());
            // Of equal dates, `max_by_key` takes the last.
            let newest = rivals.iter().rev().max_by_key(|(record, _)| record.date);
            let current = newest.and_then(|(record, _)| form(record));
            rivals.sort_by_cached_key(|(record, _)| form(record) != current);
            let winner = rivals[0].0;
            let losers = rivals.drain(1..);
            choices.extend(losers.map(|(loser, _)| (winner.clone(), loser.clone())));
        }
        choices
    }

    fn format(&self) -> u32 {
        let records = self.keys.values().flat_map(|rivals| &rivals.records);
        let needed = records.map(|(record, _)| version::needed_by(record));
        needed.fold(self.least_format, u32::max)
    }

    fn lines(&self) -> Vec<Kept<'a>> {
        let mut lines = self.notes.clone();
        // Without the blank line, the next merge would take them for the first record's.
        lines.extend(self.notes.last().map(|last| Kept { text: b"", ..*last }));
        for rivals in self.keys.values() {
            lines.extend(&rivals.comments);
            lines.extend(rivals.records.iter().map(|(_, kept)| kept));
        }
        lines.extend(&self.unread);
        lines
    }
}

/// Adds a run of comment lines, unless it is there already, as it is where files began as copies.
fn add_comments<'a>(lines: &mut Vec<Kept<'a>>, comments: &[Kept<'a>]) {
    let is_same = |run: &[Kept]| run.iter().zip(comments).all(|(a, b)| a.text == b.text);
    let is_foreign = comments.first().is_some_and(|first| !first.is_own);
    if !(is_foreign && lines.windows(comments.len()).any(is_same)) {
        lines.extend(comments);
    }
}
