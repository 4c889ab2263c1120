//! What counts in a program's output. It is read as it comes, so that its size doesn't matter.

use std::collections::VecDeque;

use kerntune_db::Metrics;

use super::fields::{Field, fields, fields_after};
use super::metrics::Named;
use super::times::{Times, is_time};

/// How much of the end of a stream is kept to explain a failure.
const TAIL_BYTES: usize = 1024;
/// The most that is kept of one line, and of all the results.
const MOST_BYTES: usize = 16 << 20;

/// The most of a stream that a `--metric` is looked for in.
const MOST_KEPT: usize = 64 << 20;

/// One stream of a program.
#[derive(Default)]
pub(super) struct Printed {
    times: Times,
    named: Named,
    /// All of it, where a `--metric` is to be found in it. One byte more shows that it was too long.
    whole: Vec<u8>,
    /// The text of the `result=` fields, each with a line end.
    results: String,
    /// That of looser spellings, which count only where there is no `result=`.
    loose_results: String,
    has_too_many_results: bool,
    /// One byte more than is shown, if the stream had that many.
    tail: VecDeque<u8>,
    line: Vec<u8>,
}

/// The results on both streams of a run, a line each, or why they can't be used.
pub(super) fn results([out, err]: &[Printed; 2]) -> Result<String, String> {
    if out.has_too_many_results || err.has_too_many_results {
        return Err("its results are longer than the limit of 16 MiB".into());
    }
    Ok(match [&*out.results, &*err.results] {
        ["", ""] => [&*out.loose_results, &*err.loose_results].concat(),
        both => both.concat(),
    })
}

/// The times on both streams of a run, or why they can't be used.
pub(super) fn times_us([out, err]: &[Printed; 2]) -> Result<Vec<f64>, String> {
    Times::of([&out.times, &err.times])
}

/// The medians of each `name=NUMBER` on both streams of a run.
pub(super) fn metrics([out, err]: &[Printed; 2]) -> Metrics {
    Named::medians([&out.named, &err.named])
}

/// The streams that were kept whole, or why they can't be used.
pub(super) fn texts(streams: &[Printed; 2]) -> Result<[String; 2], String> {
    if streams.iter().any(|stream| stream.whole.len() > MOST_KEPT) {
        return Err("its output is longer than the 64 MiB that --metric searches".into());
    }
    Ok(streams.each_ref().map(|stream| {
        let text = String::from_utf8_lossy(&stream.whole);
        console::strip_ansi_codes(text.trim_start_matches('\u{feff}')).into_owned()
    }))
}

impl Printed {
    pub(super) fn feed_and_keep(&mut self, bytes: &[u8]) {
        let room = MOST_KEPT + 1 - self.whole.len();
        self.whole.extend(&bytes[..bytes.len().min(room)]);
        self.feed(bytes);
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) {
        let excess = |length: usize| length.saturating_sub(TAIL_BYTES + 1);
        self.tail.extend(&bytes[excess(bytes.len())..]);
        self.tail.drain(..excess(self.tail.len()));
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
        let bytes = std::mem::take(&mut self.line);
        // `sh -x` echoes each command after a plus.
        let is_trace = bytes.starts_with(b"+ ") || bytes.starts_with(b"++ ");
        if !is_trace && (bytes.contains(&b'=') || bytes.contains(&b':')) {
            let line = String::from_utf8_lossy(&bytes);
            let line = console::strip_ansi_codes(&line);
            self.read(line.trim_start_matches('\u{feff}').trim());
        }
        self.line = bytes;
        self.line.clear();
    }

    fn read(&mut self, line: &str) {
        let mut result_end = 0;
        for field in fields(line) {
            self.named.read(&field);
            if field.before.len() < result_end {
                continue;
            }
            self.times.read(&field);
            let results = match field.name {
                "result" if !field.has_colon => &mut self.results,
                "result" if field.is_leading || field.is_quoted => &mut self.loose_results,
                "Result" | "RESULT" if line[field.before.len() + 6..].starts_with('=') => {
                    &mut self.loose_results
                }
                _ => continue,
            };
            let text = result_text(&field);
            result_end = line.len() - field.after.len() + text.len();
            if results.len() + text.len() >= MOST_BYTES {
                self.has_too_many_results = true;
            } else {
                results.extend([text, "\n"]);
            }
        }
    }

    /// The end of the stream, with nothing in it that a terminal would act on.
    pub(super) fn tail(&self) -> String {
        let bytes: Vec<u8> = self.tail.iter().copied().collect();
        let text = String::from_utf8_lossy(&bytes);
        let mut text = text.trim_end();
        if bytes.len() > TAIL_BYTES {
            // What is left of a value that was cut could not be known for a secret.
            let cut = (text.split_once('\n')).or_else(|| text.split_once(char::is_whitespace));
            text = cut.unwrap_or_default().1;
        }
        console::strip_ansi_codes(text)
            .replace(|letter: char| letter.is_control() && letter != '\n', " ")
    }
}

/// A result takes the rest of its line, up to a time. It is one word where it stands among other
/// `key=value` words, as in `n=4 result=7 tile=8`, and one value in JSON.
fn result_text<'a>(field: &Field<'a>) -> &'a str {
    let rest = field.after;
    let ends = |next: &Field| {
        is_time(next) || next.name == "result" || (field.is_quoted && next.is_quoted)
    };
    let next = fields_after(rest, rest.len()).find(ends);
    let mut words = rest.split_whitespace();
    let first = words.next().unwrap_or_default();
    let is_one_word = (next.is_some() || !field.before.is_empty())
        && !field.is_quoted
        && words.take(64).all(|word| word.contains('='));
    let text = match next {
        Some(next) if !is_one_word || next.before.len() < first.len() => next.before,
        _ if is_one_word => first,
        _ if field.is_quoted => rest.strip_suffix('}').unwrap_or(rest),
        _ => return rest,
    };
    let text = text
        .strip_suffix(['"', '\''])
        .filter(|_| next.is_some_and(|next| next.is_quoted))
        .unwrap_or(text);
    text.trim_end().trim_end_matches([',', ';'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Readings {
        times_us: Vec<f64>,
        results: String,
    }

    impl Readings {
        fn of(streams: &[Printed; 2]) -> Result<Self, String> {
            Ok(Self {
                times_us: times_us(streams)?,
                results: results(streams)?,
            })
        }
    }

    fn read(text: &str) -> Result<Readings, String> {
        let mut streams: [Printed; 2] = Default::default();
        streams[0].feed(text.as_bytes());
        streams[0].end_line();
        Readings::of(&streams)
    }

    #[test]
    fn a_time_is_read_in_every_spelling() {
        for text in [
            "time_us=2500",
            "time_us = 2500",
            "time_us: 2500",
            "time_ms=2.5",
            "time_ns=2500000",
            "time_s=2.5e-3",
            "TIME_MS:\t2.5",
            "time_µs=2500",
            "time_sec=0.0025",
            "time_ms=2.5ms",
            "time_ms=   2.5 ms",
            "Time (ms): 2.5",
            "time: 2.5 ms",
            "time=2.5ms",
            "n=4,time_ms=2.5,gflops=7",
            "n: 4, time_us: 2500, gflops: 7",
            "[12:00:01] kernel time_us=2500",
            "\u{1b}[1mtime_us=2500\u{1b}[0m",
            r#"{"n": 4, "time_ms": 2.5}"#,
            "warm-up time_us=9\ntime_us=2500",
            "time_us=2500\ntime_s=60\ntime_ms=none",
            "+ echo time_us=1\ntime_ms=2.5",
            "time_us: is what it prints\ntime_ms=2.5",
        ] {
            assert_eq!(read(text).unwrap().times_us, [2500.0], "{text}");
        }
    }

    #[test]
    fn other_words_are_no_time() {
        for text in [
            "compile_time_ms=5",
            "compile time: 3 ms",
            "times: 5",
            "timeout_s=5",
            "time: 12:30",
            "time=5",
            "--time_us=5",
        ] {
            assert_eq!(read(text).unwrap().times_us, [0.0; 0], "{text}");
        }
    }

    #[test]
    fn a_time_in_doubt_is_refused() {
        for (text, cause) in [
            ("time_ms=2,5", "`time_ms=2,5` is not a time"),
            ("time_ms: 2,5", "not a time"),
            ("time_us=5ms", "not a time"),
            ("time_us=", "not a time"),
            ("time_s=-1", "not a time"),
            ("time_ns: nan", "not a time"),
            ("copy time_us=5\nkernel time_us=6", "several labels"),
        ] {
            assert!(read(text).unwrap_err().contains(cause), "{text}");
        }
        let repeats = read("run 1: time_us=5\nrun 2: time_us=6").unwrap();
        assert_eq!(repeats.times_us, [5.0, 6.0]);
    }

    #[test]
    fn a_result_is_found_among_other_words() {
        for (line, times, result) in [
            ("n=4 result=123", 0, "123\n"),
            ("n=4 result=123 tile=8", 0, "123\n"),
            ("n=4 result=1 2 3", 0, "1 2 3\n"),
            ("time_us=5 result=1 2 3", 1, "1 2 3\n"),
            ("result=7 time_us=5", 1, "7\n"),
            ("result=7 gflops=3 time_ms=5", 1, "7\n"),
            ("result=7,time_us=5", 1, "7\n"),
            ("result=1 2 3, time_ms = 5", 1, "1 2 3\n"),
            ("checksum result=0", 0, "0\n"),
            ("checksum: result=0 tile=8", 0, "0\n"),
            ("result = 7", 0, "7\n"),
            ("result: 7", 0, "7\n"),
            ("result: fast\nresult=7", 0, "7\n"),
            (
                r#"{"result": [1, 2], "gflops": 3, "time_us": 5}"#,
                1,
                "[1, 2]\n",
            ),
            (r#"{"time_us": 5, "result": "ok"}"#, 1, "\"ok\"\n"),
            ("last_result=7", 0, ""),
            ("Result: 12 GFLOPS", 0, ""),
            ("+ echo result=7", 0, ""),
        ] {
            let read = read(line).unwrap();
            assert_eq!(
                (read.times_us.len(), &*read.results),
                (times, result),
                "{line}"
            );
        }
    }

    #[test]
    fn fields_are_found_however_the_output_is_cut() {
        let text = b"warm-up time_us=9\r\n time_us=1.5 \nn=4 time_us=2e1 result=7\n\xff\nresult=a b=c\ntime_us=3";
        for size in 1..text.len() {
            let mut streams: [Printed; 2] = Default::default();
            text.chunks(size).for_each(|chunk| streams[1].feed(chunk));
            streams[1].end_line();
            let read = Readings::of(&streams).unwrap();
            assert_eq!(
                (read.times_us, &*read.results),
                (vec![1.5, 20.0, 3.0], "7\na b=c\n")
            );
        }
    }
}
