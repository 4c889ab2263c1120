//! Reads the lines of a database.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use kerntune_space::{Schedule, Target};

use super::{HEADER_START, Header, Line, VERSION, is_cut_header};
use crate::{Damage, DbError, Record};

/// Less text than this is read sooner than a thread starts.
const BYTES_PER_THREAD: usize = 4 << 20;

/// What a file holds: its records with their line numbers, and the lines that are none.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) records: Vec<(usize, Record)>,
    pub(crate) damage: Vec<Damage>,
}

enum Content {
    Blank,
    Header(u32),
    Record(Record),
}

/// What earlier lines have shown. Most records repeat a target and a schedule, and share one copy.
#[derive(Default)]
pub(super) struct Reader<'t> {
    pub(super) targets: HashMap<&'t str, Arc<Target>>,
    pub(super) schedules: HashMap<&'t str, Arc<Schedule>>,
    /// The text of each good definition, without its digits.
    pub(super) definitions: HashSet<String>,
}

impl<'t> Reader<'t> {
    fn line(&mut self, bytes: &'t [u8]) -> Result<Content, String> {
        let text = str::from_utf8(bytes).map_err(|_| "not UTF-8 text")?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if let Some(record) = self.as_written(text) {
            Ok(Content::Record(record))
        } else if text.is_empty() || text.starts_with("//") {
            Ok(Content::Blank)
        } else if text.starts_with(HEADER_START) {
            let header: Header =
                ron::from_str(text).map_err(|error| format!("bad header: {}", error.code))?;
            Ok(Content::Header(header.format))
        } else {
            let line: Line = ron::from_str(text).map_err(|error| {
                format!(
                    "not a record (column {}: {})",
                    error.span.start.col, error.code
                )
            })?;
            line.into_record().map(Content::Record)
        }
    }
}

/// Whether the first line is the header of a format that this release reads.
pub(crate) fn starts_with_header(bytes: &[u8]) -> bool {
    let first = lines(bytes).next().unwrap_or_default();
    matches!(
        Reader::default().line(first),
        Ok(Content::Header(..=VERSION))
    )
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n')
}

/// Reads every line. A header may repeat, as it does when files are joined, or be damaged like any other line.
pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Contents, DbError> {
    let mut contents = Contents::default();
    let mut has_header = false;
    for (line, (text, content)) in (1..).zip(read_in_parts(bytes).into_iter().flatten()) {
        match content {
            Ok(Content::Blank) => {}
            Ok(Content::Header(..=VERSION)) => has_header = true,
            Ok(Content::Header(format)) => {
                return Err(DbError::NewerFormat {
                    path: path.to_owned(),
                    format,
                });
            }
            Ok(Content::Record(record)) => contents.records.push((line, record)),
            Err(cause) => {
                let text = String::from_utf8_lossy(text).trim_end().to_owned();
                contents.damage.push(Damage { line, cause, text });
            }
        }
    }
    if has_header
        || !contents.records.is_empty()
        || contents.damage.is_empty()
        || is_cut_header(bytes)
    {
        Ok(contents)
    } else {
        Err(DbError::Foreign {
            path: path.to_owned(),
        })
    }
}

type Part<'t> = Vec<(&'t [u8], Result<Content, String>)>;

fn read_part(bytes: &[u8]) -> Part<'_> {
    let mut reader = Reader::default();
    lines(bytes).map(|text| (text, reader.line(text))).collect()
}

/// Each line and what it holds. A large file is shared among the cores.
fn read_in_parts(bytes: &[u8]) -> Vec<Part<'_>> {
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
        joined.chain([last]).collect()
    })
}
