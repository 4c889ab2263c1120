//! Reads a line that is exactly as we write it, several times as fast as a parser of all RON.
//!
//! It gives up on anything else, such as an escape, a space or an error, and leaves that to `ron`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::read::Reader;
use super::{estimate, workload};
use crate::definition::Kept;
use crate::{Estimate, Record};

/// The rest of a line.
struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    /// The text between `start`, which must come next, and the next `end`, which stays.
    fn take(&mut self, start: &str, end: &[char]) -> Option<&'t str> {
        let rest = self.0.strip_prefix(start)?;
        let value;
        (value, self.0) = rest.split_at(rest.bytes().position(|byte| end.contains(&byte.into()))?);
        Some(value)
    }

    fn string(&mut self, start: &str) -> Option<&'t str> {
        let text = self.take(start, &['"', '\\'])?;
        self.0 = self.0.strip_prefix('"')?;
        Some(text)
    }

    fn plain<T: std::str::FromStr>(&mut self, start: &str) -> Option<T> {
        self.take(start, &[',', ')'])?.parse().ok()
    }

    fn figures(&mut self, start: &str) -> Option<Option<Estimate>> {
        let list = self.take(start, &[']'])?;
        self.0 = &self.0[1..];
        let (mut numbers, mut count) = ([0.0; 3], 0);
        for text in list.split_terminator(',') {
            *numbers.get_mut(count)? = text.parse().ok()?;
            count += 1;
        }
        estimate(start, &numbers[..count]).ok()
    }
}

fn shared<'t, T>(
    known: &mut HashMap<&'t str, Arc<T>>,
    text: &'t str,
    read: impl Fn(&str) -> Option<T>,
) -> Option<Arc<T>> {
    Some(Arc::clone(match known.entry(text) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Arc::new(read(text)?)),
    }))
}

impl<'t> Reader<'t> {
    pub(super) fn as_written(&mut self, text: &'t str) -> Option<Record> {
        let mut line = Cursor(text);
        let (workload_line, schedule) =
            (line.string("(workload:\"")?, line.string(",schedule:\"")?);
        let (target, rest) = line
            .0
            .strip_prefix(",target:")?
            .split_once(",rule_version:")?;
        line.0 = rest;
        let rule_version = line.plain("")?;
        let mut record = Record {
            workload: workload(workload_line, rule_version).ok()?,
            schedule: shared(&mut self.schedules, schedule, |text| text.parse().ok())?,
            target: shared(&mut self.targets, target, |text| ron::from_str(text).ok())?,
            rule_version,
            time_us: line.figures(",time_us:[")?,
            default_us: line.figures(",default_us:[")?.map(Estimate::value),
            gain: line.figures(",gain:[")?,
            confirmed: line.plain(",confirmed:")?,
            races: line.plain(",races:")?,
            date: line.plain(",date:")?,
            seed: line.plain(",seed:")?,
            log: None,
            definition: None,
        };
        if line.0.starts_with(",log:") {
            record.log = Some(line.string(",log:Some(\"")?.to_owned());
            line.0 = line.0.strip_prefix(')')?;
        }
        if line.0 != ")" {
            record.definition = Some(
                self.definition(
                    line.0
                        .strip_prefix(",definition:Some(")?
                        .strip_suffix("))")?,
                )?,
            );
        }
        Some(record)
    }

    /// Building a space costs more than all else in a line. So a definition that differs from a
    /// good one only in its numbers, as those of one rule do, is read when it is first needed.
    fn definition(&mut self, text: &str) -> Option<Arc<Kept>> {
        let (kept, outline) = (
            Kept::unread(text),
            text.replace(|c: char| c.is_ascii_digit(), ""),
        );
        if !self.definitions.contains(&outline) {
            kept.get()?;
            self.definitions.insert(outline);
        }
        Some(Arc::new(kept))
    }
}
