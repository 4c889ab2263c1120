//! Aligned tables that fit the terminal.

use console::{Alignment, Term, measure_text_width, pad_str, style};

use crate::error::Result;
use crate::output;

const GAP: &str = "  ";
/// A column of text is not squeezed below this. A window too narrow for that gets a list instead.
const NARROWEST: usize = 18;

pub(crate) struct Table {
    /// The headings, then the rows.
    rows: Vec<Vec<String>>,
    alignments: Vec<Alignment>,
}

impl Table {
    /// A heading that starts with `>` makes a column of figures, which is aligned right and never wrapped.
    pub(crate) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let (headings, alignments) = headings
            .into_iter()
            .map(|heading| match heading.strip_prefix('>') {
                Some(heading) => (heading.to_owned(), Alignment::Right),
                None => (heading.to_owned(), Alignment::Left),
            })
            .unzip();
        Self {
            rows: vec![headings],
            alignments,
        }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        // A control character in a user's text would break the row, or command the terminal.
        self.rows.push(
            cells
                .into_iter()
                .map(|cell| cell.replace(char::is_control, " "))
                .collect(),
        );
    }

    /// Prints it, if it has any row. Only a terminal limits its width.
    pub(crate) fn print(&self) -> Result<()> {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let window = Term::stdout()
            .size_checked()
            .map_or(usize::MAX, |(_, columns)| columns.into());
        self.lines(window).iter().try_for_each(output::line)
    }

    fn lines(&self, window: usize) -> Vec<String> {
        let Some(widths) = self.widths(window) else {
            return self.as_list(window);
        };
        let mut lines = Vec::new();
        for (number, row) in self.rows.iter().enumerate() {
            let cells: Vec<_> = row
                .iter()
                .zip(&widths)
                .map(|(cell, &width)| wrap(cell, width))
                .collect();
            for at in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let parts = cells.iter().zip(&widths).zip(&self.alignments).map(
                    |((cell, &width), &alignment)| {
                        pad_str(
                            cell.get(at).map_or("", String::as_str),
                            width,
                            alignment,
                            None,
                        )
                    },
                );
                let line = parts.collect::<Vec<_>>().join(GAP).trim_end().to_owned();
                lines.push(if number == 0 {
                    style(line).bold().to_string()
                } else {
                    line
                });
            }
        }
        lines
    }

    /// Narrows the widest column of text until the table fits, but never below its longest word.
    fn widths(&self, window: usize) -> Option<Vec<usize>> {
        let columns = 0..self.alignments.len();
        let cells = |column| {
            self.rows
                .iter()
                .filter_map(move |row| row.get(column))
                .map(String::as_str)
        };
        let mut widths: Vec<usize> = columns
            .clone()
            .map(|column| widest(cells(column)))
            .collect();
        let least: Vec<usize> = (columns.clone())
            .map(|column| match self.alignments[column] {
                Alignment::Left => {
                    widest(cells(column).flat_map(|cell| cell.split(' '))).max(NARROWEST)
                }
                _ => widths[column],
            })
            .collect();
        while widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1) > window {
            let column = columns
                .clone()
                .filter(|&c| widths[c] > least[c])
                .max_by_key(|&c| widths[c])?;
            widths[column] -= 1;
        }
        Some(widths)
    }

    /// Each row as its first cell, with the others indented below it.
    fn as_list(&self, window: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for row in &self.rows[1..] {
            lines.extend(wrap(&row[0], window));
            for (heading, cell) in self.rows[0]
                .iter()
                .zip(row)
                .skip(1)
                .filter(|(_, cell)| !cell.is_empty())
            {
                let parts = wrap(
                    &format!("{heading}: {cell}"),
                    window.saturating_sub(GAP.len()),
                );
                lines.extend(parts.iter().map(|part| format!("{GAP}{part}")));
            }
        }
        lines
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(measure_text_width).max().unwrap_or(0)
}

/// Breaks text at its spaces.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + 1 + measure_text_width(word) <= width => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(window: usize) -> Vec<String> {
        let mut table = Table::new(["workload", ">time"]);
        table.row(["pool_max shape=1x8x8x32 kernel=3x3", "1.20 µs"].map(String::from));
        table
            .lines(window)
            .iter()
            .map(|line| console::strip_ansi_codes(line).into_owned())
            .collect()
    }

    #[test]
    fn a_wide_window_has_one_line_a_row() {
        assert_eq!(
            lines(80)[1..],
            ["pool_max shape=1x8x8x32 kernel=3x3  1.20 µs"]
        );
    }

    #[test]
    fn a_narrow_window_wraps_text_and_not_figures() {
        assert_eq!(
            lines(32)[1..],
            ["pool_max shape=1x8x8x32  1.20 µs", "kernel=3x3"]
        );
    }

    #[test]
    fn no_window_loses_a_word_or_is_overrun() {
        for window in 16..50 {
            let lines = lines(window);
            assert!(
                lines.iter().all(|line| measure_text_width(line) <= window),
                "{lines:?}"
            );
            assert!(
                ["shape=1x8x8x32", "kernel=3x3", "1.20 µs"]
                    .iter()
                    .all(|word| lines.join("\n").contains(word))
            );
        }
    }
}
