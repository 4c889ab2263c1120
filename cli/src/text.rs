//! Users' text files and tables.

use std::io::Read;

use crate::error::{Error, Result};

/// What may stand between the cells of a table, the likeliest first.
pub(crate) const SEPARATORS: &[u8] = b",;\t| ";
/// How many rows of titles and notes may come before the headings.
pub(crate) const MOST_TITLE_ROWS: usize = 100;

/// The text, with `\n` at the end of each line.
pub(crate) fn read(file: impl Read, most_bytes: u64) -> Result<String> {
    kerntune_space::internal::read_text(file, most_bytes).map_err(Error::new)
}

/// Each row's line number and cells, less the empty ones at its end.
pub(crate) fn rows(text: &str, separator: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // The text is valid and in memory, so no record can fail.
    reader
        .into_records()
        .map_while(Result::ok)
        .map(move |record| {
            let start = record.position().map_or((1, 0), |position| {
                (position.line(), position.byte() as usize)
            });
            let blank_lines = text[start.1..]
                .bytes()
                .take_while(|&byte| byte == b'\n')
                .count();
            let mut cells: Vec<String> = record.iter().map(|cell| cell.trim().to_owned()).collect();
            cells.retain(|cell| separator != b' ' || !cell.is_empty());
            while cells.pop_if(|cell| cell.is_empty()).is_some() {}
            (start.0 + blank_lines as u64, cells)
        })
}
