//! The times that a program prints, however it spells them.

use std::collections::BTreeMap;

use super::fields::Field;

const MOST_TIMES: usize = 1 << 20;

/// The microseconds in each unit, and its names. Of times in several units, the first here counts.
const UNITS: [(f64, &[&str]); 4] = [
    (
        1.0,
        &["us", "µs", "μs", "usec", "usecs", "micros", "microseconds"],
    ),
    (1e-3, &["ns", "nsec", "nsecs", "nanos", "nanoseconds"]),
    (1e3, &["ms", "msec", "msecs", "millis", "milliseconds"]),
    (1e6, &["s", "sec", "secs", "seconds"]),
];

/// How a time is written. A run's time comes from the plainest form that it has, so that
/// `warm-up time_us=9` or a total in `time_s` is not mixed with the kernel's `time_us`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    /// As in `time: 5 ms`.
    is_bare: bool,
    is_labelled: bool,
    has_colon: bool,
    unit: usize,
}

#[derive(Default)]
struct Series {
    us: Vec<f64>,
    /// The letters before the first of them in its line.
    label: Option<String>,
    /// Why they can't be used.
    flaw: Option<String>,
}

#[derive(Default)]
pub(super) struct Times(BTreeMap<Form, Series>);

fn unit(name: &str) -> Option<usize> {
    let is_it = |own: &&str| own.eq_ignore_ascii_case(name);
    UNITS.iter().position(|(_, names)| names.iter().any(is_it))
}

fn form(field: &Field) -> Option<Form> {
    let (start, rest) = field.name.split_at_checked("time".len())?;
    if !start.eq_ignore_ascii_case("time") || rest.eq_ignore_ascii_case("s") {
        return None;
    }
    // Prose, as in a usage text or `compile time: 3 ms`.
    let is_prose = (field.has_colon && field.number().is_none() && !starts_with_digit(field))
        || (!field.is_leading && !field.is_quoted && !rest.starts_with('_'));
    let unit = match rest {
        "" => (field.number()).and_then(|(_, letters)| unit(letters).or(unit(field.next_word()))),
        _ => unit(rest.trim_matches(|letter| "_- ()[]".contains(letter))),
    };
    Some(Form {
        is_bare: rest.is_empty(),
        is_labelled: !field.is_leading,
        has_colon: field.has_colon,
        unit: unit.filter(|_| !is_prose)?,
    })
}

fn starts_with_digit(field: &Field) -> bool {
    field
        .word()
        .starts_with(|first: char| first.is_ascii_digit())
}

/// The microseconds in the unit of a metric such as `time_ms`, if it is a time.
pub(super) fn micros_in(metric: &str) -> Option<f64> {
    Some(UNITS[unit(metric.strip_prefix("time_")?)?].0)
}

pub(super) fn is_time(field: &Field) -> bool {
    form(field).is_some()
}

impl Times {
    /// Takes the field, if it is a time.
    pub(super) fn read(&mut self, field: &Field) {
        let Some(form) = form(field) else { return };
        let series = self.0.entry(form).or_default();
        let is_sound = |&(number, letters): &(f64, &str)| {
            (0.0..f64::INFINITY).contains(&(number * UNITS[form.unit].0))
                && (letters.is_empty() || unit(letters) == Some(form.unit))
        };
        let Some((number, _)) = field.number().filter(is_sound) else {
            let (name, word) = (field.name, field.word());
            let word = if word.len() > 40 { "…" } else { word };
            let flaw = || format!("`{name}={word}` is not a time");
            series.flaw.get_or_insert_with(flaw);
            return;
        };
        if form.is_labelled && !field.is_quoted {
            let words = field.before.split_whitespace().take(8);
            let label: String =
                (words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()))).collect();
            if *series.label.get_or_insert_with(|| label.clone()) != label {
                let flaw = "it prints times under several labels; start the line of the one that counts with `time_us=`";
                series.flaw.get_or_insert_with(|| flaw.to_owned());
            }
        }
        if series.us.len() < MOST_TIMES {
            // A division is exact where a product with 1e-3 is not.
            let scale = UNITS[form.unit].0;
            let us = if scale < 1.0 {
                number / 1e3
            } else {
                number * scale
            };
            series.us.push(us);
        }
    }

    /// The times of a run's streams, in microseconds, or why they can't be used.
    pub(super) fn of(streams: [&Self; 2]) -> Result<Vec<f64>, String> {
        let Some(plainest) = streams.iter().flat_map(|times| times.0.keys()).min() else {
            return Ok(Vec::new());
        };
        let mut all = Vec::new();
        for series in streams.iter().filter_map(|times| times.0.get(plainest)) {
            series.flaw.clone().map_or(Ok(()), Err)?;
            all.extend(&series.us);
        }
        Ok(all)
    }
}
