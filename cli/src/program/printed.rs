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

    /// Reads the `key=value` words that a line starts with. A result takes the rest of the line, unless
    /// it is one word among such others, as in `n=4 result=7 time_us=12.5`.
    fn read(&mut self, line: &str) {
        let is_pair = |word: &&str| word.contains('=');
        let is_one_word = line.split_whitespace().all(|word| is_pair(&word))
            && (!line.starts_with("result=") || line.contains("time_us="));
        let mut rest = line;
        while let Some(word) = rest.split_whitespace().next().filter(is_pair) {
            match word.split('=').next() {
                Some("result") if is_one_word => self.read_field(word),
                Some("result") => return self.read_field(rest),
                Some("time_us") => self.read_field(rest),
                _ => {}
            }
            rest = rest[word.len()..].trim_start();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_found_after_other_words() {
        for (line, times, result) in [
            ("n=4 result=123", 0, "123\n"),
            ("n=4 result=123 tile=8", 0, "123\n"),
            ("n=4 result=1 2 3", 0, "1 2 3\n"),
            ("time_us=5 result=1 2 3", 1, "1 2 3\n"),
            ("result=7 time_us=5", 1, "7\n"),
            ("last_result=7", 0, ""),
        ] {
            let mut printed = Printed::default();
            printed.read(line);
            assert_eq!(
                (printed.times.len(), &*printed.results),
                (times, result),
                "{line}"
            );
        }
    }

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
}
