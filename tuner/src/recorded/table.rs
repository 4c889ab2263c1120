//! A CSV table with a column for each knob, and one for the time.

use std::collections::HashSet;

use kerntune_space::Value;

use super::error::Fault;
use super::meaning::{self, Meaning, meaning};
use super::numbers::{Notation, is_number, starts_as_number};
use super::results::{KnobNames, Results};
use crate::sheet::{self, SEPARATORS, SheetRow, is_among, is_error};

pub(super) fn read(text: &str) -> Result<Results, Fault> {
    let table = Table::find(text)?;
    let time = table.time_column()?;
    let knobs = table.knob_columns(time)?;
    let names = KnobNames::new(knobs.iter().map(|&column| table.name(column)))?;
    let values = knobs.iter().map(|&column| table.values(column));
    let values = values.collect::<Result<Vec<_>, _>>()?;
    let rows = table
        .times(time)?
        .into_iter()
        .enumerate()
        .map(|(row, time)| {
            let values = values.iter().map(|column| column[row].clone());
            (names.schedule(values), time)
        });
    Ok(Results {
        rows: rows.collect(),
        is_rate: meaning(table.name(time)) == Meaning::Rate,
    })
}

struct Table {
    separator: u8,
    headings: SheetRow,
    rows: Vec<SheetRow>,
}

impl Table {
    fn find(text: &str) -> Result<Self, Fault> {
        let (separator, headings) = SEPARATORS
            .iter()
            .find_map(|&separator| Some((separator, headings(text, separator)?)))
            .ok_or(Fault::NoHeadings)?;
        let is_data = |row: &SheetRow| {
            row.line > headings.line && row.cells != headings.cells && !is_comment(row, &headings)
        };
        let mut rows: Vec<_> = sheet::rows(text, separator).filter(is_data).collect();
        // Among words, `sum` may be a knob's value.
        if (rows.iter()).all(|row| is_number(row.cell(0)) || row.is_total()) {
            rows.retain(|row| !row.is_total());
        } else {
            rows.pop_if(|row| row.cell(0).eq_ignore_ascii_case("total"));
        }
        if rows.is_empty() {
            return Err(Fault::NoTimes);
        }
        let width = headings.cells.len();
        if let Some(row) = rows.iter().find(|row| row.cells.len() > width) {
            let cause = format!(
                "{} cells under {width} headings; quote a value that holds the separator",
                row.cells.len()
            );
            return Err(Fault::at(row.line, cause));
        }
        Ok(Self {
            separator,
            headings,
            rows,
        })
    }

    fn columns(&self) -> std::ops::Range<usize> {
        0..self.headings.cells.len()
    }

    fn name(&self, column: usize) -> &str {
        self.headings.cell(column).trim_start_matches(['#', ' '])
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row.cell(column))
    }

    /// How many different rows these columns have.
    fn distinct(&self, columns: &[usize]) -> usize {
        let cells = self.rows.iter().map(|row| {
            let cells = columns.iter().map(|&column| row.cell(column));
            cells.collect::<Vec<_>>()
        });
        cells.collect::<HashSet<_>>().len()
    }

    /// A knob's values come up again and again, and a measurement's hardly ever.
    fn recurs(&self, column: usize) -> bool {
        self.distinct(&[column]) * 3 <= self.rows.len() * 2
    }

    fn looks_measured(&self, column: usize) -> bool {
        let is_fraction = |cell: &str| {
            let readings = [Notation::Point, Notation::Comma].map(|notation| notation.number(cell));
            is_number(cell)
                && readings
                    .iter()
                    .flatten()
                    .all(|number| number.fract() != 0.0)
        };
        self.cells(column).any(is_fraction) && !self.recurs(column)
    }

    fn looks_chosen(&self, column: usize) -> bool {
        self.recurs(column) || column == 0 && !self.looks_measured(column)
    }

    /// The column that is named as the time. Where none is, the last, if no other could be.
    fn time_column(&self) -> Result<usize, Fault> {
        let at_headings = |cause: &dyn ToString| Fault::at(self.headings.line, cause.to_string());
        let numeric: Vec<_> = self
            .columns()
            .filter(|&column| self.cells(column).any(starts_as_number))
            .map(|column| (column, self.name(column)))
            .collect();
        let named = meaning::objective(numeric.iter().copied()).map_err(|two| at_headings(&two))?;
        let (last, name) = (self.columns().end - 1, self.name(self.columns().end - 1));
        let is_plain = |&column: &usize| {
            let is_time = matches!(meaning(self.name(column)), Meaning::Time(0 | 1));
            is_time || column == last || !self.looks_chosen(column)
        };
        if let Some(column) = named.filter(is_plain) {
            return Ok(column);
        }
        if meaning(name) != Meaning::Unknown {
            let cause = format!("the last column, `{name}`, is not the time; name that one `time`");
            return Err(at_headings(&cause));
        }
        let is_rival = |&&(column, other): &&(usize, &str)| {
            let both_mention_time = meaning::mentions_time(other) && meaning::mentions_time(name);
            let is_measured = column > 0 && self.looks_measured(column);
            column != last
                && meaning(other) == Meaning::Unknown
                && (is_measured || both_mention_time)
        };
        match numeric.iter().find(is_rival) {
            Some((_, rival)) => Err(at_headings(&Fault::TwoTimes((*rival).into(), name.into()))),
            None => Ok(last),
        }
    }

    /// Knobs usually come before the time, and further results after it.
    fn knob_columns(&self, time: usize) -> Result<Vec<usize>, Fault> {
        let may_be_knob = |&column: &usize| {
            let name = self.name(column);
            let is_row_number = is_among(&name.to_lowercase(), "id index idx no row number")
                && self.distinct(&[column]) == self.rows.len();
            let is_word = || !self.cells(column).any(is_number);
            // A knob may be `runtime` over `cuda` and `opencl`, or a matrix's `bandwidth`.
            let is_choice = match meaning(name) {
                Meaning::Unknown => true,
                Meaning::Time(0 | 1) => is_word(),
                Meaning::Time(_) | Meaning::Rate | Meaning::Cost => {
                    is_word() || column < time && self.looks_chosen(column)
                }
                Meaning::Outcome | Meaning::Remark => false,
            };
            let is_empty = self.cells(column).all(str::is_empty);
            column != time && is_choice && !is_row_number && !is_empty
        };
        let (mut knobs, mut after): (Vec<_>, Vec<_>) =
            (self.columns().filter(may_be_knob)).partition(|&column| column < time);
        after.sort_by_key(|&column| self.looks_measured(column));
        let has_leading = !knobs.is_empty();
        for column in after {
            let without = self.distinct(&knobs);
            knobs.push(column);
            let tells_apart = self.distinct(&knobs) > without;
            if !tells_apart && (has_leading || self.looks_measured(column)) {
                knobs.pop();
            } else if has_leading && !self.recurs(column) {
                let cause = format!(
                    "`{}` may be a knob or a result; move it before the time, or remove it",
                    self.name(column)
                );
                return Err(Fault::at(self.headings.line, cause));
            }
        }
        if knobs.is_empty() {
            return Err(Fault::at(self.headings.line, "no column is a knob"));
        }
        knobs.sort_unstable();
        Ok(knobs)
    }

    fn notation(&self, column: usize) -> Result<Notation, Fault> {
        let cells: Vec<_> = self.cells(column).collect();
        let others = self.rows.iter().flat_map(|row| &row.cells);
        let by_others = |row| {
            others
                .clone()
                .find_map(|cell| Notation::only_one_of(cell))
                .ok_or(row)
        };
        Notation::of(&cells, self.separator)
            .or_else(by_others)
            .map_err(|row| {
                let cause = format!(
                    "`{}` may have a decimal mark or a thousands separator; leave out thousands \
                 separators, or put commas between the cells and points in the numbers",
                    cells[row]
                );
                Fault::at(self.rows[row].line, cause)
            })
    }

    fn values(&self, column: usize) -> Result<Vec<Value>, Fault> {
        let is_numeric = self.cells(column).all(is_number);
        let notation = is_numeric.then(|| self.notation(column)).transpose()?;
        let value = |row: &SheetRow| {
            let cell = row.cell(column);
            if cell.is_empty() || is_error(cell) {
                let cause = format!("`{}` has no value", self.name(column));
                return Err(Fault::at(row.line, cause));
            }
            // Spreadsheets write booleans in capitals.
            let flag = cell.to_lowercase().parse::<bool>().ok().map(Value::from);
            let number = notation.and_then(|notation| notation.plain(cell));
            Ok(flag.or(number.map(Value::from)).unwrap_or(cell.into()))
        };
        self.rows.iter().map(value).collect()
    }

    /// A word in the place of the time is a failure. A number that can't be read is an error.
    fn times(&self, column: usize) -> Result<Vec<Option<f64>>, Fault> {
        let notation = self.notation(column)?;
        let outcomes: Vec<_> = self
            .columns()
            .filter(|&column| meaning(self.name(column)) == Meaning::Outcome)
            .collect();
        let time = |row: &SheetRow| {
            let cell = row.cell(column);
            let time = notation.number(cell);
            if time.is_none() && (starts_as_number(cell) || hides_number(cell)) {
                let cause = format!("the time `{cell}` is not a plain number like the others");
                return Err(Fault::at(row.line, cause));
            }
            let worked = |&outcome: &usize| worked(self.name(outcome), row.cell(outcome));
            Ok(time.filter(|_| outcomes.iter().all(worked)))
        };
        self.rows.iter().map(time).collect()
    }
}

/// The headings are the last row without a number before the first with one, and no narrower.
/// A row of words may also be a failed schedule, so one that names the time comes first.
fn headings(text: &str, separator: u8) -> Option<SheetRow> {
    let mut before: Vec<SheetRow> = Vec::new();
    let filled = |row: &SheetRow| row.cells.iter().filter(|cell| !cell.is_empty()).count();
    let names_time = |row: &&SheetRow| {
        let is_time = |cell: &String| matches!(meaning(cell), Meaning::Time(_));
        row.cells.iter().any(is_time)
    };
    let rows = sheet::first_rows(text, separator);
    for row in rows.filter(|row| filled(row) > 1) {
        if !row.cells.iter().any(|cell| is_number(cell)) {
            before.push(row);
            continue;
        }
        let width = row.cells.len();
        let found = (before.iter().filter(names_time))
            .rfind(|headings| headings.cells.len() >= width)
            .or_else(|| {
                before
                    .iter()
                    .rfind(|headings| headings.cells.len() == width)
            });
        if found.is_some() {
            return found.cloned();
        }
    }
    before.iter().rfind(names_time).cloned()
}

/// `#1` under a heading such as `run` numbers a row. Under a knob it takes the row out.
fn is_comment(row: &SheetRow, headings: &SheetRow) -> bool {
    let (first, heading) = (row.cell(0), headings.cell(0).to_lowercase());
    let is_label = meaning(&heading) == Meaning::Remark
        || is_among(&heading, "id index idx no row number name config rank");
    first.starts_with('#') && !is_error(first) && !(is_label && starts_as_number(first))
}

/// `about 3` is no time that can be read, but it is no failure either, as `error 139` is.
fn hides_number(cell: &str) -> bool {
    const FAILURES: &str =
        "fail err time crash sig exit invalid kill abort wrong code status memory oom";
    let lower = cell.to_lowercase();
    let names_failure = is_error(cell) || FAILURES.split(' ').any(|word| lower.contains(word));
    cell.contains(char::is_numeric) && !names_failure
}

fn worked(heading: &str, cell: &str) -> bool {
    const GOOD: &str = "ok correct valid success succeeded successful pass passed complete completed \
        done finished true yes good best";
    // An exit status of 0 is good, and a `correct` of 0 is not.
    let good_number = match is_among(&heading.to_lowercase(), "status state invalidity") {
        true => 0.0,
        false => 1.0,
    };
    cell.is_empty() || cell.parse() == Ok(good_number) || is_among(&cell.to_lowercase(), GOOD)
}
