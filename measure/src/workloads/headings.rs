//! Finds a table's row of headings, and what separates its cells.

use std::cmp::Reverse;

use kerntune_tuner::internal::{SEPARATORS, SheetRow, first_rows};

use super::columns::columns;

/// Looks for headings that name keys. Those of a text that `is_table` may be the user's own.
pub(super) fn find(text: &str, is_table: bool) -> Option<(u8, SheetRow)> {
    let search = |find: fn(&str, u8) -> Option<SheetRow>| {
        (SEPARATORS.iter()).find_map(|&separator| Some((separator, find(text, separator)?)))
    };
    let known = search(known_headings);
    if known.is_some() || !is_table {
        return known;
    }
    search(|text, separator| own_headings(text, separator, 2))
        .or_else(|| Some((b',', own_headings(text, b',', 1)?)))
}

/// The row that names the most keys, if it has one that only a table of workloads has.
fn known_headings(text: &str, separator: u8) -> Option<SheetRow> {
    let candidates = first_rows(text, separator).filter_map(|row| {
        let keys: Vec<_> = columns(&row.cells)
            .iter()
            .filter_map(|column| column.key)
            .collect();
        let has = |key| keys.contains(&key);
        // Words of a title can be taken for headings, unless they are XNNPACK's.
        let by_name = separator != b' '
            && (has("workload") || row.cells.len() > 1 && (has("shape") || has("rule")));
        (by_name || has("kh")).then_some((keys.len(), row))
    });
    candidates
        .min_by_key(|(keys, _)| Reverse(*keys))
        .map(|(_, row)| row)
}

/// The widest row of words before the first with a number, and of those the last.
fn own_headings(text: &str, separator: u8, least: usize) -> Option<SheetRow> {
    let mut found: Option<SheetRow> = None;
    for row in first_rows(text, separator) {
        let is_number = |cell: &String| cell.starts_with(|first: char| first.is_ascii_digit());
        let width = found.as_ref().map_or(least, |found| found.cells.len());
        if !row.cells.iter().any(is_number) {
            let text = row.cells.concat();
            if row.cells.len() >= width && text.contains(char::is_alphabetic) && !text.contains('=')
            {
                found = Some(row);
            }
        } else if found.is_some() && (least..=width).contains(&row.cells.len()) {
            return found;
        }
    }
    None
}
