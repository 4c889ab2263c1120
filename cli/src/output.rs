//! Results on standard output, and messages on standard error. Unlike `println!`, a closed pipe is no panic.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use console::Style;
use serde::Serialize;

use crate::error::{Error, Result};

/// Prints a line of results.
pub(crate) fn line(text: impl Display) -> Result<()> {
    raw(format!("{text}\n").as_bytes())
}

/// Prints a value as one line of JSON.
pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value)?)
}

/// Prints a line of CSV. A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe.
pub(crate) fn csv<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(|cell| {
        let cell = cell.as_ref();
        let is_formula =
            cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.parse::<f64>().is_err();
        format!("{}{cell}", if is_formula { "'" } else { "" })
    }))?;
    raw(&writer.into_inner()?)
}

fn raw(bytes: &[u8]) -> Result<()> {
    io::stdout()
        .write_all(bytes)
        .map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => Error::ClosedPipe,
            _ => Error::new(format_args!("cannot write to standard output: {error}")),
        })
}

/// Tells the user something that is not a result.
pub(crate) fn note(message: impl Display) {
    // With standard error gone, there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{message}");
}

pub(crate) fn warn(message: impl Display) {
    labelled("warning:", Style::new().yellow(), message);
}

pub(crate) fn error(message: impl Display) {
    labelled("error:", Style::new().red(), message);
}

fn labelled(label: &str, style: Style, message: impl Display) {
    note(format_args!(
        "{} {message}",
        style.bold().for_stderr().apply_to(label)
    ));
}

/// A time in microseconds, to three digits and in the unit that suits it.
pub(crate) fn micros(us: f64) -> String {
    let (value, unit) = match us {
        ..0.9995 => (us * 1e3, "ns"),
        ..999.5 => (us, "µs"),
        ..999_500.0 => (us / 1e3, "ms"),
        _ => (us / 1e6, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// An interval of times, with its unit once where both ends have the same.
pub(crate) fn micros_between((low, high): (f64, f64)) -> String {
    let (low, high) = (micros(low), micros(high));
    let shared = low
        .split_once(' ')
        .filter(|(_, unit)| high.ends_with(&format!(" {unit}")));
    format!("{}–{high}", shared.map_or(&*low, |(number, _)| number))
}

/// The wider side of an interval, in percent of the figure in its middle.
pub(crate) fn margin(figures: [Option<f64>; 3]) -> String {
    let [Some(low), Some(value), Some(high)] = figures else {
        return String::new();
    };
    let percent = 100.0 * (value - low).max(high - value) / value;
    format!("±{percent:.*}%", usize::from(percent < 9.95))
}

/// A count and its noun, such as `1 record` or `2 records`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::micros;

    #[test]
    fn times_keep_three_digits_across_units() {
        let shown = [0.0204, 0.9996, 12.34, 99.96, 999.6, 2_500_000.0].map(micros);
        assert_eq!(
            shown,
            [
                "20.4 ns", "1.00 µs", "12.3 µs", "100 µs", "1.00 ms", "2.50 s"
            ]
        );
    }
}
