//! A CSV table with a column for each knob, and the time last.

use kerntune_space::Value;

use super::{Columns, Row};
use crate::error::{At, Error, Result};
use crate::text::{self, MOST_TITLE_ROWS, SEPARATORS};

pub(super) fn rows(text: &str) -> Result<Vec<Row>> {
    let found = SEPARATORS
        .iter()
        .find_map(|&separator| Some((separator, headings(text, separator)?)));
    let Some((separator, (heading_line, headings))) = found else {
        return Err(Error::new(
            "it is neither JSON nor a table with a row of headings: the knobs, and the time last",
        ));
    };
    let time_column = headings.len() - 1;
    if let Some(place) = headings
        .iter()
        .rposition(|heading| is_time(heading))
        .filter(|_| !headings[time_column].to_lowercase().contains("time"))
    {
        return Err(Error::new(format_args!(
            "line {heading_line}: the time must be the last column, but `{}` comes after `{}`",
            headings[time_column], headings[place]
        )));
    }
    // A column with no heading is the row number that pandas writes.
    let knobs: Vec<usize> = (0..time_column)
        .filter(|&column| !headings[column].is_empty())
        .collect();
    let columns = Columns::new(
        knobs
            .iter()
            .map(|&column| headings[column].trim_start_matches(['#', ' '])),
    )?;
    let row = |cells: &[String]| -> Result<Row> {
        if cells.len() > headings.len() {
            return Err(Error::new(format_args!(
                "{} cells under {} headings",
                cells.len(),
                headings.len()
            )));
        }
        let value = |&column: &usize| match cells
            .get(column)
            .filter(|cell| !cell.is_empty() && !is_error(cell))
        {
            Some(cell) => Ok(knob_value(cell)),
            None => Err(Error::new(format_args!(
                "`{}` has no value",
                headings[column]
            ))),
        };
        let schedule = columns.schedule(knobs.iter().map(value).collect::<Result<Vec<_>>>()?);
        Ok((
            schedule,
            cells
                .get(time_column)
                .map_or(Ok(None), |cell| time(cell, separator))?,
        ))
    };
    let is_data = |cells: &Vec<String>| {
        cells
            .first()
            .is_some_and(|first| !first.starts_with('#') || is_error(first))
            && *cells != headings
    };
    let data =
        text::rows(text, separator).filter(|(line, cells)| *line > heading_line && is_data(cells));
    data.map(|(line, cells)| row(&cells).at(format_args!("line {line}")))
        .collect()
}

/// The line and cells of the headings: the last row that is as wide as the first with a time, and
/// has no number. Titles come before it, and may be just as wide.
fn headings(text: &str, separator: u8) -> Option<(u64, Vec<String>)> {
    let is_number = |cell: &String| {
        cell.starts_with(|first: char| first.is_ascii_digit()) && time(cell, b';').is_ok()
    };
    let mut before: Vec<(u64, Vec<String>)> = Vec::new();
    for (line, cells) in text::rows(text, separator).take(MOST_TITLE_ROWS) {
        let starts_as_number =
            |cell: &String| cell.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        let fits =
            |(_, headings): &&(u64, Vec<String>)| headings.len() == cells.len() && cells.len() > 1;
        if let Some(found) = before
            .iter()
            .rfind(fits)
            .filter(|_| cells.last().is_some_and(starts_as_number))
        {
            return Some(found.clone());
        }
        if !cells.iter().any(is_number) {
            before.push((line, cells));
        }
    }
    None
}

/// `time`, perhaps with a unit. A knob may be called `time_tile`.
fn is_time(heading: &str) -> bool {
    let letters = heading
        .to_lowercase()
        .replace(|letter: char| !letter.is_alphabetic(), "");
    letters
        .strip_prefix("time")
        .is_some_and(|unit| ["", "s", "ms", "us", "µs", "ns"].contains(&unit))
}

/// What a spreadsheet leaves of a formula that failed, such as `#DIV/0!`.
fn is_error(cell: &str) -> bool {
    cell == "#N/A" || (cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' '))
}

/// Spreadsheets write booleans in capitals.
fn knob_value(cell: &str) -> Value {
    match cell.to_lowercase().parse::<bool>() {
        Ok(flag) => flag.into(),
        Err(_) => cell.into(),
    }
}

/// A word in the place of the time is a failure. A number that can't be read is an error.
fn time(cell: &str, separator: u8) -> Result<Option<f64>> {
    // Where commas don't separate cells, they are decimal marks.
    let number = if separator == b',' {
        cell.parse()
    } else {
        cell.replace(',', ".").parse()
    };
    match number {
        Ok(time) => Ok(Some(time)),
        Err(_)
            if cell
                .trim_start_matches(|letter: char| !letter.is_alphanumeric())
                .starts_with(|first: char| first.is_ascii_digit()) =>
        {
            Err(Error::new(format_args!(
                "the time `{cell}` is not a plain number; leave out units and thousands separators"
            )))
        }
        Err(_) => Ok(None),
    }
}
