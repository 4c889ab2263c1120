//! A record names its sources from its database's folder, so a merge into another folder renames them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kerntune_space::internal::without_bom;
use ron::value::RawValue;
use serde::Deserialize;

use crate::source::home_from;

/// The parts of a record's line that say where its sources are.
#[derive(Deserialize)]
struct StoredRecord<'a> {
    #[serde(borrow)]
    definition: Option<StoredDefinition<'a>>,
}

#[derive(Deserialize)]
struct StoredDefinition<'a> {
    #[serde(borrow, default)]
    sources: Vec<StoredSource<'a>>,
}

#[derive(Deserialize)]
struct StoredSource<'a> {
    path: PathBuf,
    #[serde(borrow, default, deserialize_with = "whole_field")]
    home: Option<&'a RawValue>,
}

/// With its `Some(…)`.
fn whole_field<'de, D: serde::Deserializer<'de>>(
    field: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}

/// The text of the database at `from`, as it would read at `to`. No byte changes but those of each `home`.
pub(crate) fn rehome(text: Vec<u8>, from: &Path, to: &Path) -> Vec<u8> {
    let [from, to] = [from, to].map(|file| file.parent().unwrap_or(file));
    if from == to {
        return text;
    }
    let mut moved = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let (line, mut done) = (without_bom(line), 0);
        for (place, home) in new_homes(line, from, to).unwrap_or_default() {
            moved.extend([&line[done..place.start], home.as_bytes()].concat());
            done = place.end;
        }
        moved.extend(&line[done..]);
    }
    moved
}

/// A source that is not at its home keeps that: its database was brought here without it.
fn new_homes(line: &[u8], from: &Path, to: &Path) -> Option<Vec<(Range<usize>, String)>> {
    let line = str::from_utf8(line).ok().filter(|it| it.contains("home"))?;
    let record: StoredRecord = ron::from_str(line).ok()?;
    let new_home = |source: StoredSource| {
        let field = source.home?;
        let home = from.join(field.into_rust::<Option<PathBuf>>().ok()??);
        home.join(source.path).is_file().then_some(())?;
        let start = field.get_ron().as_ptr().addr() - line.as_ptr().addr();
        let new = ron::to_string(&home_from(to, &home)).ok()?;
        Some((start..start + field.get_ron().len(), new))
    };
    Some(
        record
            .definition?
            .sources
            .into_iter()
            .filter_map(new_home)
            .collect(),
    )
}
