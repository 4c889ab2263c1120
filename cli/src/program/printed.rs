//! What counts in a program's output. It is read as it comes, so that its size doesn't matter.

use std::collections::VecDeque;

/// How much of the end of a stream is kept to explain a failure.
const TAIL_BYTES: usize = 1024;
/// The most that is kept of one line, and of all the results.
const MOST_BYTES: usize = 16 << 20;
const MOST_TIMES: usize = 1 << 20;

/// One stream of a program.
#[derive(Default)]
pub(super) struct Printed {
    pub(super) times: Vec<f64>,
    /// The text of the `result=` lines, each with a line end.
    pub(super) results: String,
    /// The first thing printed that makes the run worthless.
    pub(super) flaw: Option<String>,
    tail: VecDeque<u8>,
    line: Vec<u8>,
}

impl Printed {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        self.tail
            .extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail
            .drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        for part in bytes.split_inclusive(|byte| b"\r\n".contains(byte)) {
            if self.line.len() <= MOST_BYTES {
                self.line.extend(part);
            }
            if part.ends_with(b"\n") || part.ends_with(b"\r") {
                self.end_line();
            }
        }
    }

    pub(super) fn end_line(&mut self) {
        if self.line.contains(&b'=') {
            let line = String::from_utf8_lossy(&self.line).into_owned();
            self.read(line.trim());
        }
        self.line.clear();
    }

    /// A line is one field, or else nothing but `key=value` words, as in `n=4 time_us=12.5`.
    fn read(&mut self, line: &str) {
        let is_field = |word: &str| word.starts_with("time_us=") || word.starts_with("result=");
        if line.split_whitespace().all(|word| word.contains('=')) && line.contains("time_us=") {
            line.split_whitespace()
                .filter(|word| is_field(word))
                .for_each(|word| self.read_field(word));
        } else if is_field(line) {
            self.read_field(line);
        }
    }

    fn read_field(&mut self, field: &str) {
        let (name, text) = field.split_once('=').unwrap_or_default();
        if name == "result" {
            if self.results.len() + field.len() > MOST_BYTES {
                self.flaw.get_or_insert_with(|| {
                    "its results are longer than the limit of 16 MiB".into()
                });
            } else {
                self.results.extend([text.trim(), "\n"]);
            }
            return;
        }
        match text
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .parse::<f64>()
        {
            Ok(us) if us.is_finite() && us >= 0.0 => self
                .times
                .extend((self.times.len() < MOST_TIMES).then_some(us)),
            _ => drop(
                self.flaw
                    .get_or_insert_with(|| format!("`{field:.60}` is not a time")),
            ),
        }
    }

    /// The end of the stream, with nothing in it that a terminal would act on.
    pub(super) fn tail(&mut self) -> String {
        let text = String::from_utf8_lossy(self.tail.make_contiguous());
        console::strip_ansi_codes(text.trim_end())
            .replace(|letter: char| letter.is_control() && letter != '\n', " ")
    }
}

/// The relative difference that decimals may have where no tolerance is given.
const DEFAULT_TOLERANCE: f64 = 1e-6;

/// How results differ from the expected ones, if they do. Without a tolerance, integers must be
/// equal, as they are often checksums.
pub(super) fn difference(results: &str, expected: &str, tolerance: Option<f64>) -> Option<String> {
    let agree = |(got, wanted): (&str, &str)| {
        let whole = |text: &str| text.parse::<i128>().ok();
        if let (None, Some(got), Some(wanted)) = (
            tolerance.filter(|tolerance| *tolerance > 0.0),
            whole(got),
            whole(wanted),
        ) {
            return got == wanted;
        }
        let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
        number(got)
            .zip(number(wanted))
            .map_or(got == wanted, |(got, wanted)| {
                let scale = if wanted == 0.0 { 1.0 } else { wanted.abs() };
                (got - wanted).abs() <= scale * tolerance.unwrap_or(DEFAULT_TOLERANCE)
            })
    };
    let (count, wanted) = (results.lines().count(), expected.lines().count());
    if count != wanted {
        return Some(format!("it printed {count} result lines, not {wanted}"));
    }
    results
        .lines()
        .zip(expected.lines())
        .find_map(|(got, wanted)| {
            if !got.matches(is_separator).eq(wanted.matches(is_separator)) {
                return Some(format!(
                    "it printed `result={got:.80}`, not `result={wanted:.80}`"
                ));
            }
            let (got, wanted) = got
                .split(is_separator)
                .zip(wanted.split(is_separator))
                .find(|pair| !agree(*pair))?;
            Some(format!(
                "its result has `{got:.80}` in the place of `{wanted:.80}`"
            ))
        })
}

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || ",;:=()[]{}".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_however_the_output_is_cut() {
        let text = b"warm-up time_us=9\r\n time_us=1.5 \nn=4 time_us=2e1 result=7\n\xff\nresult=a b=c\ntime_us=3";
        for size in 1..text.len() {
            let mut printed = Printed::default();
            text.chunks(size).for_each(|chunk| printed.feed(chunk));
            printed.end_line();
            assert_eq!(
                (printed.times, &*printed.results, printed.flaw),
                (vec![1.5, 20.0, 3.0], "7\na b=c\n", None)
            );
        }
    }

    #[test]
    fn numbers_match_within_the_tolerance_and_text_exactly() {
        for (got, wanted, tolerance, matches) in [
            ("[1.0000001, 2] ok", "[1.0, 2.0] ok", None, true),
            ("1.001", "1.0", None, false),
            ("1.001", "1.0", Some(0.01), true),
            ("2e-9", "1e-9", Some(0.01), false),
            ("1e-9", "0", None, true),
            ("18446744073709551615", "18446744073709551614", None, false),
            ("1001", "1000", Some(0.01), true),
            ("nan", "1.0", Some(1e9), false),
            ("1 OK", "1 ok", None, false),
            ("1 2", "1", None, false),
            ("", "1", None, false),
        ] {
            assert_eq!(
                difference(got, wanted, tolerance).is_none(),
                matches,
                "{got} against {wanted}"
            );
        }
    }
}
