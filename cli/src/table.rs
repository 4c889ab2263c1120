//! Aligned tables that fit the terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use console::{Term, measure_text_width};

use crate::error::Result;
use crate::output;

const GAP: u16 = 2;
/// A column of text is not squeezed below this.
const NARROWEST: usize = 18;

pub(crate) struct Table {
    /// The headings, then the rows.
    rows: Vec<Vec<String>>,
    is_figure: Vec<bool>,
}

impl Table {
    /// A heading that starts with `>` makes a column of figures, which is aligned right and never wrapped.
    pub(crate) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let (headings, is_figure) = headings
            .into_iter()
            .map(|heading| (heading.replacen('>', "", 1), heading.starts_with('>')))
            .unzip();
        Self {
            rows: vec![headings],
            is_figure,
        }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows
            .push(cells.into_iter().map(output::one_line).collect());
    }

    /// Prints it, if it has any row. Only a terminal limits its width.
    pub(crate) fn print(&self) -> Result<()> {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let lines = self.lines(Term::stdout().size_checked().map(|(_, columns)| columns));
        output::heading(&lines[0])?;
        output::each(&lines[1..], output::line)
    }

    /// A window that is too narrow for the columns gets a line for each cell.
    fn lines(&self, window: Option<u16>) -> Vec<String> {
        let mut table = borderless(self.rows.iter().cloned(), window);
        for (at, column) in table.column_iter_mut().enumerate() {
            if self.is_figure[at] {
                column.set_cell_alignment(CellAlignment::Right);
            }
            let cells = || self.rows.iter().filter_map(|row| row.get(at));
            let width = widest(cells().map(String::as_str));
            let least = widest(cells().flat_map(|cell| cell.split(' '))).max(NARROWEST);
            column.set_constraint(match u16::try_from(least + usize::from(GAP)) {
                Ok(padded) if least < width && !self.is_figure[at] => {
                    ColumnConstraint::LowerBoundary(Width::Fixed(padded))
                }
                _ => ColumnConstraint::ContentWidth,
            });
        }
        let lines = trimmed(&table);
        if window.is_none_or(|window| widest(lines.iter().map(String::as_str)) <= window.into()) {
            return lines;
        }
        let wrapped = |text, window| trimmed(&borderless([vec![text]].into_iter(), window));
        let mut list = Vec::new();
        for row in &self.rows[1..] {
            list.extend(wrapped(row[0].clone(), window));
            let named = self.rows[0].iter().zip(row).skip(1);
            for (heading, cell) in named.filter(|(_, cell)| !cell.is_empty()) {
                let narrower = window.map(|window| window.saturating_sub(GAP));
                let lines = wrapped(format!("{heading}: {cell}"), narrower);
                list.extend(lines.iter().map(|line| format!("  {line}")));
            }
        }
        list
    }
}

fn borderless(rows: impl Iterator<Item = Vec<String>>, window: Option<u16>) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, GAP));
    }
    if let Some(window) = window {
        // The last column's gap is trimmed away.
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(window.saturating_add(GAP));
    }
    table
}

fn trimmed(table: &comfy_table::Table) -> Vec<String> {
    let lines = table.lines();
    lines.map(|line| line.trim_end().to_owned()).collect()
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(measure_text_width).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(window: usize) -> Vec<String> {
        let mut table = Table::new(["workload", ">time"]);
        table.row(["pool_max shape=1x8x8x32 kernel=3x3", "1.20 µs"].map(String::from));
        table.lines(Some(window as u16))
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
