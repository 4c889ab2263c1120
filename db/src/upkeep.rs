//! Looking after a database file: verify, merge and prune.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use kerntune_space::Target;

use crate::file::{self, Locked};
use crate::format::{self, Contents};
use crate::{Damage, Db, DbError, Record};

/// What [`Db::merge`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Merged {
    /// How many records the database now has.
    pub records: usize,
    /// How many of their keys it lacked before.
    pub added: usize,
    /// The keys that had different records, as the record kept and one passed over.
    pub choices: Vec<(Record, Record)>,
    /// The database's own damaged lines, which are still in it.
    pub damage: Vec<Damage>,
}

/// What [`Db::prune`] did.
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
}

impl Db {
    /// Every bad line of a file: the damaged ones, and records whose schedule is not in their space.
    #[doc(hidden)]
    pub fn verify(path: impl AsRef<Path>) -> Result<Vec<Damage>, DbError> {
        Ok(without_invalid(file::read(path.as_ref())?).damage)
    }

    /// Merges records into the file at `path`, creating it if need be.
    ///
    /// Of two with one key, a confirmed record wins, then the one with more races, then the newer,
    /// then the smaller text. Where a user's rule has changed, only the records of its newest form
    /// compete. The file is written in order of key, so the order of the records makes no difference.
    #[doc(hidden)]
    pub fn merge<'r>(
        path: impl AsRef<Path>,
        records: impl IntoIterator<Item = &'r Record>,
    ) -> Result<Merged, DbError> {
        let file = Locked::exclusive(path.as_ref())?;
        let own = Db::from_contents(file.contents()?, None);
        let mut rivals = BTreeMap::<_, Vec<&Record>>::new();
        let others: Vec<&Record> = records.into_iter().collect();
        for record in own.records().chain(others) {
            rivals.entry(key(record)).or_default().push(record);
        }

        let mut merged = Merged {
            records: rivals.len(),
            added: rivals.len() - own.records().len(),
            ..Merged::default()
        };
        let mut winners = Vec::new();
        for mut rivals in rivals.into_values() {
            rivals.sort_by(|a, b| b.precedence(a));
            rivals.dedup();
            // Of equal dates, `max_by_key` takes the last.
            let newest = rivals.iter().rev().max_by_key(|record| record.date);
            let rule = |record: &Record| record.definition().map(crate::Definition::form);
            let current = newest.and_then(|record| rule(record));
            rivals.sort_by_cached_key(|record| rule(record) != current);
            merged.choices.extend(
                rivals[1..]
                    .iter()
                    .map(|&loser| (rivals[0].clone(), loser.clone())),
            );
            winners.push(rivals[0].clone());
        }
        file.replace(&winners, own.damage.iter().map(Damage::text))?;
        merged.damage = own.damage;
        Ok(merged)
    }

    /// Rewrites the file at `path` without its superseded, stale and bad lines. It is safe beside running tuners.
    ///
    /// A record of a later version of its rule is kept, for the release that wrote it.
    #[doc(hidden)]
    pub fn prune(path: impl AsRef<Path>) -> Result<Pruned, DbError> {
        let path = path.as_ref();
        let folder = path.parent().unwrap_or(Path::new(""));
        let file = Locked::exclusive(path)?;
        let Contents {
            records: lines,
            damage,
        } = without_invalid(file.contents()?);

        let mut keys = HashSet::new();
        let latest = lines
            .iter()
            .rev()
            .map(|(_, record)| record)
            .filter(|record| keys.insert(key(record)));
        let (mut stale, mut kept): (Vec<Record>, Vec<Record>) =
            latest.cloned().partition(|record| {
                record.rule_version < record.workload.rule_version()
                    || record
                        .definition()
                        .is_some_and(|rule| rule.source_surely_changed(folder))
            });
        kept.sort_by(|a, b| key(a).cmp(&key(b)));
        stale.reverse();
        file.replace(&kept, [].into_iter())?;
        Ok(Pruned {
            records: kept.len(),
            superseded: lines.len() - keys.len(),
            stale,
            damage,
        })
    }
}

fn key(record: &Record) -> (&str, &Target, u32) {
    (record.workload.key(), &record.target, record.rule_version)
}

/// Moves each record whose schedule is not in its space to the damaged lines.
fn without_invalid(mut contents: Contents) -> Contents {
    contents.records.retain(|(line, record)| {
        let space = record.space().filter(|_| record.has_current_version());
        let cause = match space.map(|space| space.validate(&record.schedule)) {
            Some(Err(error)) => format!("bad schedule: {error}"),
            None if record.definition.is_some() && record.definition().is_none() => {
                "bad definition".to_owned()
            }
            _ => return true,
        };
        let text = format::record_line(record).trim_end().to_owned();
        contents.damage.push(Damage {
            line: *line,
            cause,
            text,
        });
        false
    });
    contents.damage.sort_by_key(Damage::line);
    contents
}
