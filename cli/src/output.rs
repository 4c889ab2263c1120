//! Results on standard output, and messages on standard error.
//!
//! All text passes through here, so that a closed pipe changes no exit status, and no control
//! character of a user's text commands the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use console::Style;
pub(crate) use kerntune_report::internal::{counted, metric, micros};
use kerntune_space::Objective;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::host::{self, Event};

/// Whether the reader of standard output has gone.
static CLOSED: AtomicBool = AtomicBool::new(false);

/// Prints a line of results.
pub(crate) fn line(text: impl Display) -> Result<()> {
    raw(&(printable(text) + "\n"))
}

/// Prints lines that [`json_line`] or [`csv_line`] has made, or any other text as it stands.
pub(crate) fn text(text: &str) -> Result<()> {
    raw(&printable(text))
}

/// Prints a line of results in bold.
pub(crate) fn heading(text: impl Display) -> Result<()> {
    raw(&format!("{}\n", console::style(printable(text)).bold()))
}

/// Prints a value as one line of JSON.
pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    raw(&json_line(value)?)
}

/// Prints a line of CSV.
pub(crate) fn csv<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Result<()> {
    raw(&csv_line(cells)?)
}

/// Prints items until the reader has gone, for a list that has no bearing on the exit status.
pub(crate) fn each<T>(
    items: impl IntoIterator<Item = T>,
    print: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    items
        .into_iter()
        .take_while(|_| !CLOSED.load(Ordering::Relaxed))
        .try_for_each(print)
}

pub(crate) fn json_line(value: &impl Serialize) -> Result<String> {
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        // `serde_json` escapes only the control characters below the space.
        if c.is_control() {
            write!(line, "\\u{:04x}", u32::from(c))?;
        } else {
            line.push(c);
        }
    }
    Ok(line + "\n")
}

/// A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe.
pub(crate) fn csv_line<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(|cell| {
        let cell = printable(cell.as_ref());
        let is_formula =
            cell.starts_with(['=', '+', '-', '@', '\t']) && cell.parse::<f64>().is_err();
        format!("{}{cell}", if is_formula { "'" } else { "" })
    }))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Once the reader has gone, the text is dropped and the command goes on to its own status.
fn raw(text: &str) -> Result<()> {
    if host::tell(|| Event::Output(text.to_owned())) || CLOSED.load(Ordering::Relaxed) {
        return Ok(());
    }
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written
            .map_err(|error| Error::new(format_args!("cannot write to standard output: {error}"))),
    }
}

/// The text with an escape such as `\u{1b}` for each control character but line breaks and tabs.
fn printable(text: impl Display) -> String {
    escaped(&text.to_string().replace("\r\n", "\n"), &['\n', '\t'])
}

/// The text with an escape for every control character, for a table's cell or a progress bar.
pub(crate) fn one_line(text: impl Display) -> String {
    escaped(&text.to_string(), &[])
}

fn escaped(text: &str, spared: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !spared.contains(&c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Tells the user something that is not a result.
pub(crate) fn note(message: impl Display) {
    say(Event::Note, "", message);
}

pub(crate) fn warn(message: impl Display) {
    say(
        Event::Warning,
        label("warning:", Style::new().yellow()),
        message,
    );
}

pub(crate) fn error(message: impl Display) {
    say(Event::Error, label("error:", Style::new().red()), message);
}

fn label(word: &str, style: Style) -> String {
    format!("{} ", style.bold().for_stderr().apply_to(word))
}

fn say(kind: fn(String) -> Event, label: impl Display, message: impl Display) {
    if host::tell(|| kind(printable(&message))) {
        return;
    }
    // With standard error gone, there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{label}{}", printable(message));
}

/// Prints the help or the usage error that `clap` has made, and ends the process.
pub(crate) fn usage(usage: clap::Error) -> ! {
    // An error quotes the arguments, which `clap` would print as they are.
    match usage.to_string().strip_prefix("error: ") {
        Some(message) => error(message.trim_end()),
        None => usage.exit(),
    }
    std::process::exit(usage.exit_code())
}

/// The wider side of an interval, in percent of the figure in its middle.
pub(crate) fn margin(figures: [Option<f64>; 3]) -> String {
    let [Some(low), Some(value), Some(high)] = figures else {
        return String::new();
    };
    let percent = 100.0 * (value - low).max(high - value) / value.abs();
    if !percent.is_finite() {
        return String::new();
    }
    format!("±{percent:.*}%", usize::from(percent < 9.95))
}

/// The heading of a table's column with an objective's values.
pub(crate) fn heading_of(objective: &Objective) -> String {
    match objective.metric() {
        Objective::TIME => ">time".to_owned(),
        other => format!(">{}", one_line(other)),
    }
}
