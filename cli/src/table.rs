//! Aligned tables that fit the terminal, or else 100 columns.

use console::{Alignment, Term, measure_text_width, pad_str};

use crate::error::Result;
use crate::output;

/// The width of a table in a pipe or a file.
const WIDTH: usize = 100;
const GAP: &str = "  ";
/// What the further lines of a row's first cell, and of a folded cell, start with.
const HANGING: &str = "    ";
/// A column of text is not squeezed below this.
const NARROWEST: usize = 24;

/// What becomes of a column where the table is too wide.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It wraps.
    Text,
    /// It is aligned right, and stays whole.
    Figure,
    /// It folds into a line under its row.
    Detail,
    /// Where the knobs take much room, they fold into one such line.
    Knob,
}

pub(crate) struct Table {
    /// The headings, then the rows.
    rows: Vec<Vec<String>>,
    kinds: Vec<Kind>,
}

impl Table {
    /// A heading starts with `>` for figures, `+` for a detail such as a schedule, and `=` for a knob.
    pub(crate) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let column = |heading: &str| match heading.split_at_checked(1) {
            Some((">", name)) => (name.to_owned(), Kind::Figure),
            Some(("+", name)) => (name.to_owned(), Kind::Detail),
            Some(("=", name)) => (name.to_owned(), Kind::Knob),
            _ => (heading.to_owned(), Kind::Text),
        };
        let (headings, kinds) = headings.into_iter().map(column).unzip();
        Self {
            rows: vec![headings],
            kinds,
        }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = cells.into_iter().map(output::one_line).collect();
        row.resize(self.kinds.len(), String::new());
        self.rows.push(row);
    }

    /// Prints it, if it has any row.
    pub(crate) fn print(&self) -> Result<()> {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let lines = self.lines(window());
        output::heading(&lines[0])?;
        output::each(&lines[1..], output::line)
    }

    fn lines(&self, window: usize) -> Vec<String> {
        let columns = self.columns(window);
        let mut lines = self.aligned(&self.rows[0], &columns);
        for row in &self.rows[1..] {
            lines.extend(self.aligned(row, &columns));
            lines.extend(self.folded(row, &columns, window));
        }
        lines
    }

    /// The place and the width of each column that stays one. Details and knobs fold first, then
    /// text wraps, and then the last columns fold too.
    fn columns(&self, window: usize) -> Vec<(usize, usize)> {
        let cells = |at: usize| self.rows.iter().map(move |row| row[at].as_str());
        let mut columns = Vec::from_iter((0..self.kinds.len()).map(|at| (at, widest(cells(at)))));
        let excess = |columns: &[(usize, usize)]| {
            let total: usize = columns.iter().map(|(_, width)| width + GAP.len()).sum();
            total.saturating_sub(window + GAP.len())
        };
        if excess(&columns) == 0 {
            return columns;
        }
        let knobs = columns
            .iter()
            .filter(|(at, _)| self.kinds[*at] == Kind::Knob);
        let has_few_knobs = knobs.map(|(_, width)| width + GAP.len()).sum::<usize>() <= window / 4;
        columns.retain(|&(at, _)| match self.kinds[at] {
            Kind::Text | Kind::Figure => true,
            Kind::Detail => false,
            Kind::Knob => has_few_knobs,
        });
        let narrowest = |&(at, width): &(usize, usize)| match self.kinds[at] {
            Kind::Text => {
                let word = widest(cells(at).flat_map(|cell| cell.split(' '))) + HANGING.len();
                (at, width.min(word.max(NARROWEST.min(window))))
            }
            _ => (at, width),
        };
        let mut least: Vec<_> = columns.iter().map(narrowest).collect();
        while least.len() > 1 && excess(&least) > 0 {
            least.pop();
        }
        columns.truncate(least.len());
        for place in 0..columns.len() {
            let narrower = columns[place].1.saturating_sub(excess(&columns));
            columns[place].1 = narrower.max(least[place].1).min(window.max(1));
        }
        columns
    }

    fn aligned(&self, row: &[String], columns: &[(usize, usize)]) -> Vec<String> {
        let cell = |&(at, width): &(usize, usize)| {
            let hanging = if at == 0 { HANGING } else { "" };
            wrapped(row[at].split(' '), width, ["", hanging])
        };
        let cells: Vec<_> = columns.iter().map(cell).collect();
        let line = |number: usize| {
            let padded = columns.iter().zip(&cells).map(|(&(at, width), lines)| {
                let alignment = match self.kinds[at] {
                    Kind::Figure => Alignment::Right,
                    _ => Alignment::Left,
                };
                let text = lines.get(number).map_or("", String::as_str);
                pad_str(text, width, alignment, None)
            });
            Vec::from_iter(padded).join(GAP).trim_end().to_owned()
        };
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        (0..height).map(line).collect()
    }

    /// The lines under a row, with the cells that have no column.
    fn folded(&self, row: &[String], columns: &[(usize, usize)], window: usize) -> Vec<String> {
        let (mut knobs, mut paragraphs, mut figures) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (heading, cell)) in self.rows[0].iter().zip(row).enumerate() {
            if cell.is_empty() || columns.iter().any(|&(own, _)| own == at) {
                continue;
            }
            match self.kinds[at] {
                Kind::Knob => knobs.push(format!("{heading}={cell}")),
                Kind::Figure => figures.push(format!("{heading}: {cell} ")),
                Kind::Text | Kind::Detail => {
                    let words = cell.split(' ').map(String::from);
                    paragraphs.push([format!("{heading}:")].into_iter().chain(words).collect());
                }
            }
        }
        let all = [figures, knobs].into_iter().chain(paragraphs);
        all.filter(|words| !words.is_empty())
            .flat_map(|words| wrapped(words.iter().map(String::as_str), window, [GAP, HANGING]))
            .collect()
    }
}

fn window() -> usize {
    let terminal = Term::stdout().size_checked();
    terminal.map_or(WIDTH, |(_, columns)| columns.into())
}

/// Prints a line that stands beside a table, wrapped as that is.
pub(crate) fn print_wrapped(text: &str) -> Result<()> {
    let lines = wrapped(output::one_line(text).split(' '), window(), ["", HANGING]);
    output::each(lines, output::line)
}

/// Lines of whole words. `indents` are those of the first line and of the others.
fn wrapped<'a>(
    mut words: impl Iterator<Item = &'a str>,
    width: usize,
    indents: [&str; 2],
) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = format!("{}{}", indents[0], words.next().unwrap_or_default());
    for word in words {
        if measure_text_width(&line) + 1 + measure_text_width(word.trim_end()) > width {
            lines.push(std::mem::replace(&mut line, indents[1].to_owned()));
        } else {
            line.push(' ');
        }
        line += word;
    }
    lines.push(line);
    lines.iter().map(|line| line.trim_end().into()).collect()
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(measure_text_width).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(window: usize) -> Vec<String> {
        let mut table = Table::new(["workload", "+schedule", "=a", "=b", ">time"]);
        let workload = "pool_max shape=1x8x8x32 kernel=3x3";
        table.row([workload, "tile=4 order=hwc", "128", "256", "1.20 µs"].map(String::from));
        table.lines(window)
    }

    #[test]
    fn a_wide_window_has_one_line_a_row() {
        assert_eq!(
            lines(80)[1..],
            ["pool_max shape=1x8x8x32 kernel=3x3  tile=4 order=hwc  128  256  1.20 µs"]
        );
    }

    #[test]
    fn a_narrow_window_folds_details_and_wraps_text_but_no_figure() {
        assert_eq!(
            lines(33),
            [
                "workload                     time",
                "pool_max shape=1x8x8x32   1.20 µs",
                "    kernel=3x3",
                "  a=128 b=256",
                "  schedule: tile=4 order=hwc"
            ]
        );
    }

    #[test]
    fn no_window_loses_a_word_or_is_overrun() {
        for window in 18..80 {
            let text = lines(window).join("\n");
            assert!(widest(text.lines()) <= window, "{text}");
            let words = ["shape=1x8x8x32", "kernel=3x3", "order=hwc", "1.20 µs"];
            assert!(words.iter().all(|word| text.contains(word)), "{text}");
        }
    }
}
