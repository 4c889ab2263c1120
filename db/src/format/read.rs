//! Reads the lines of a database.

use std::path::Path;
use std::thread;

use kerntune_space::internal::without_bom;
use serde::de::IgnoredAny;

use super::header::{self, NEWEST, OLDEST};
use super::record_line::RecordReader;
use crate::{Damage, DbError, Record};

/// Less text than this is read sooner than a thread starts.
const BYTES_PER_THREAD: usize = 4 << 20;

/// A line of a file, and what it holds.
pub(crate) struct Entry<'t> {
    /// All of its bytes but the line feed.
    pub(crate) bytes: &'t [u8],
    pub(crate) content: Content,
}

#[allow(clippy::large_enum_variant, reason = "nearly every line is a record")]
pub(crate) enum Content {
    Blank,
    Comment,
    Header(u32),
    Record(Record),
    /// Whole RON that this release can't use, as a later one may write. It holds the cause.
    Unknown(String),
    /// Anything else, such as a line that was cut.
    Damaged(String),
}

impl<'t> Entry<'t> {
    fn read(bytes: &'t [u8], records: &mut RecordReader) -> Self {
        let content = content(trimmed(bytes), records);
        Self { bytes, content }
    }

    /// What a rewrite keeps of it.
    pub(crate) fn text(&self) -> &'t [u8] {
        trimmed(self.bytes)
    }

    pub(crate) fn record(&self) -> Option<&Record> {
        match &self.content {
            Content::Record(record) => Some(record),
            _ => None,
        }
    }

    pub(crate) fn format(&self) -> Option<u32> {
        match self.content {
            Content::Header(format) => Some(format),
            _ => None,
        }
    }

    /// Whether it is a header with nothing in it but its format.
    pub(crate) fn is_plain_header(&self) -> bool {
        self.format()
            .is_some_and(|format| self.text() == header::line(format).as_bytes())
    }

    /// What is wrong with it, if it has this number.
    pub(crate) fn damage(&self, line: usize) -> Option<Damage> {
        let (Content::Unknown(cause) | Content::Damaged(cause)) = &self.content else {
            return None;
        };
        Some(Damage {
            line,
            cause: cause.clone(),
            text: String::from_utf8_lossy(self.text()).into_owned(),
            is_whole: matches!(self.content, Content::Unknown(_)),
        })
    }
}

fn trimmed(bytes: &[u8]) -> &[u8] {
    without_bom(bytes).trim_ascii()
}

fn content(bytes: &[u8], records: &mut RecordReader) -> Content {
    if bytes.starts_with(b"//") {
        return Content::Comment;
    }
    let text = match str::from_utf8(bytes).map(str::trim) {
        Ok("") => return Content::Blank,
        Ok(text) => text,
        Err(_) => return Content::Damaged("not UTF-8 text".to_owned()),
    };
    let read = if text.starts_with(header::START) {
        let header = header::parse(text).map(Content::Header);
        header.map_err(|error| format!("bad header: {}", error.code))
    } else {
        records.read(text).map(Content::Record)
    };
    read.unwrap_or_else(|cause| {
        // A bare word is RON too.
        if text.contains('(') && ron::from_str::<IgnoredAny>(text).is_ok() {
            Content::Unknown(cause)
        } else if text.starts_with("/*") && text.ends_with("*/") {
            Content::Comment
        } else {
            Content::Damaged(cause)
        }
    })
}

/// The highest format that a header names.
pub(crate) fn format_of(entries: &[Entry]) -> u32 {
    let formats = entries.iter().filter_map(Entry::format);
    formats.fold(OLDEST, u32::max)
}

pub(crate) fn damage_of(entries: &[Entry]) -> Vec<Damage> {
    let numbered = (1..).zip(entries);
    numbered
        .filter_map(|(line, entry)| entry.damage(line))
        .collect()
}

/// Each line with the place of its first byte.
pub(crate) fn with_offsets<'e, 't>(
    entries: &'e [Entry<'t>],
) -> impl Iterator<Item = (u64, &'e Entry<'t>)> {
    entries.iter().scan(0, |next, entry| {
        let offset = *next;
        *next += entry.bytes.len() as u64 + 1;
        Some((offset, entry))
    })
}

/// Reads every line. A header may repeat, as it does when files are joined, or be damaged like any other line.
pub(crate) fn parse<'t>(bytes: &'t [u8], path: &Path) -> Result<Vec<Entry<'t>>, DbError> {
    let entries = read_in_parts(bytes);
    let (path, format) = (path.to_owned(), format_of(&entries));
    let mut contents = entries.iter().map(|entry| &entry.content);
    if format > NEWEST {
        Err(DbError::NewerFormat { path, format })
    } else if (contents.clone()).any(|it| matches!(it, Content::Header(_) | Content::Record(_)))
        || contents.all(|it| matches!(it, Content::Blank | Content::Comment))
        || header::is_cut(bytes)
    {
        Ok(entries)
    } else {
        Err(DbError::Foreign { path })
    }
}

fn read_part(bytes: &[u8]) -> Vec<Entry<'_>> {
    let mut records = RecordReader::default();
    let lines = bytes.split(|&byte| byte == b'\n');
    lines.map(|line| Entry::read(line, &mut records)).collect()
}

/// A large file is shared among the cores.
fn read_in_parts(bytes: &[u8]) -> Vec<Entry<'_>> {
    let threads = match bytes.len() / BYTES_PER_THREAD {
        ..2 => 1,
        most => thread::available_parallelism().map_or(1, |cores| most.min(cores.get())),
    };
    let (mut rest, size) = (bytes, bytes.len() / threads);
    thread::scope(|scope| {
        let mut started = Vec::new();
        while let Some(to_end) = rest.iter().skip(size).position(|&byte| byte == b'\n') {
            let part = &rest[..size + to_end];
            let Ok(thread) = thread::Builder::new().spawn_scoped(scope, || read_part(part)) else {
                break;
            };
            started.push(thread);
            rest = &rest[part.len() + 1..];
        }
        let last = read_part(rest);
        let joined = started.into_iter().map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let all = joined.chain([last]).reduce(|mut all, part| {
            all.extend(part);
            all
        });
        all.unwrap_or_default()
    })
}
