//! The metrics that a program prints: each `name=NUMBER`, and those that `--metric` finds.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use kerntune_db::Metrics;
use kerntune_tuner::internal::median;
use regex_lite::{Regex, RegexBuilder};
use serde_json::Value as Json;

use super::error::ProgramError;
use super::fields::Field;
use super::json_path::{JsonPath, documents};

/// The most names that are kept of one stream, and the most numbers of each.
const MOST_NAMES: usize = 256;
const MOST_NUMBERS: usize = 1 << 16;
const LONGEST_NAME: usize = 64;

/// The numbers that a stream has under each name.
#[derive(Default)]
pub(super) struct Named(BTreeMap<String, Vec<f64>>);

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.len() <= LONGEST_NAME
        && (name.chars()).all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
}

impl Named {
    /// Takes a field that is `name=NUMBER`, or `"name": NUMBER` in a line of JSON.
    pub(super) fn read(&mut self, field: &Field) {
        let is_json = field.is_quoted && field.before.starts_with('{');
        if (field.has_colon && !is_json) || !is_name(field.name) {
            return;
        }
        let word = field.word();
        let Some(number) = number(word.strip_suffix('%').unwrap_or(word)) else {
            return;
        };
        if let Some(numbers) = self.0.get_mut(field.name) {
            numbers.extend(Some(number).filter(|_| numbers.len() < MOST_NUMBERS));
        } else if self.0.len() < MOST_NAMES {
            self.0.insert(field.name.to_owned(), vec![number]);
        }
    }

    /// The median under each name, over both streams.
    pub(super) fn medians(streams: [&Self; 2]) -> Metrics {
        let mut all = BTreeMap::<&str, Vec<f64>>::new();
        for (name, numbers) in streams.iter().flat_map(|stream| &stream.0) {
            all.entry(name).or_default().extend(numbers);
        }
        let medians = all
            .into_iter()
            .map(|(name, numbers)| Some((name.to_owned(), median(&numbers)?)));
        medians.flatten().collect()
    }
}

/// A finite number, whose thousands may be set apart by commas, as `perf stat` has them.
fn number(text: &str) -> Option<f64> {
    let mut groups = text.split('.').next()?.split(',');
    let first = groups.next()?.trim_start_matches(['-', '+']);
    let is_grouped =
        first.len() <= 3 && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    let number = match is_grouped {
        true => text.replace(',', "").parse::<f64>(),
        false => text.parse(),
    };
    number.ok().filter(|number| number.is_finite())
}

/// A `--metric`.
#[derive(Clone, Debug)]
pub(super) struct Metric {
    pub(super) name: String,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Pattern(Regex),
    Path(JsonPath),
}

impl Metric {
    pub(super) fn parse(text: &str) -> Result<Self, ProgramError> {
        let error = |cause: &str| ProgramError::Command {
            flag: "--metric",
            cause: format!("`{text}`: {cause}"),
        };
        let pair = text
            .split_once('=')
            .filter(|(name, _)| is_name(name.trim()));
        let (name, source) = pair.ok_or_else(|| error("write NAME=REGEX or NAME=$.PATH"))?;
        // Neither form could be a pattern that matches a number.
        let is_path = source.starts_with("$.")
            || source.starts_with("$[")
            || (source.starts_with('.') && !source.contains('('));
        let source = if is_path {
            Source::Path(JsonPath::parse(source).map_err(|cause| error(&cause))?)
        } else {
            let built = RegexBuilder::new(source)
                .multi_line(true)
                .crlf(true)
                .build();
            let pattern = built.map_err(|cause| error(&cause.to_string()))?;
            if pattern.captures_len() < 2 {
                return Err(error(
                    "put brackets around the number, as in `size: ([0-9.]+)`, or start a path into JSON with `$.`",
                ));
            }
            Source::Pattern(pattern)
        };
        Ok(Self {
            name: name.trim().to_owned(),
            source,
        })
    }

    /// The median of what each of `metrics` finds in a run's streams, where it finds anything.
    pub(super) fn find_all(metrics: &[Self], streams: &[String; 2]) -> Vec<Option<f64>> {
        let documents = LazyCell::new(|| {
            streams
                .iter()
                .flat_map(|text| documents(text))
                .collect::<Vec<_>>()
        });
        let find = |metric: &Self| match &metric.source {
            Source::Pattern(pattern) => {
                let found = streams.iter().flat_map(|text| pattern.captures_iter(text));
                let texts = found.filter_map(|groups| groups.get(1));
                median(
                    &texts
                        .filter_map(|text| number(text.as_str().trim()))
                        .collect::<Vec<_>>(),
                )
            }
            Source::Path(path) => {
                let found = documents.iter().flat_map(|document| path.select(document));
                let number = |value: &Json| value.as_f64().or_else(|| number(value.as_str()?));
                median(&found.filter_map(number).collect::<Vec<_>>())
            }
        };
        metrics.iter().map(find).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::fields::fields;

    #[test]
    fn a_name_and_a_number_is_a_metric_and_prose_is_none() {
        let mut named = Named::default();
        for line in [
            "gflops=1 size=-2.5e3, hits = 40% cycles=1,234,567",
            "run 2: gflops=9 (gflops=2)",
            r#"{"loss": 0.25, "name": "x"}"#,
            "cc -DTILE=8 --jobs=2 note: 5 mem=12K bad=nan half=0,500 odd=1,23",
        ] {
            fields(line).for_each(|field| named.read(&field));
        }
        let expected = [
            ("cycles", 1234567.0),
            ("gflops", 2.0),
            ("hits", 40.0),
            ("loss", 0.25),
            ("size", -2500.0),
        ];
        let expected = expected.map(|(name, value)| (name.to_owned(), value));
        assert_eq!(Named::medians([&named, &Named::default()]), expected.into());
    }

    #[test]
    fn a_pattern_or_a_path_finds_its_number_among_other_output() {
        let out = "[warm-up]\r\nRate: 7.5 GF\r\n{\n \"runs\": [\n  {\"name\": \"a/8\", \"t\": 3},\n  {\"name\": \"b\", \"t\": \"5\"}\n ]\n}\ndone";
        let streams = [out.to_owned(), "  1,200  cycles\n{broken\n".to_owned()];
        for (source, expected) in [
            (r"^Rate: (\S+) GF$", Some(7.5)),
            (r"([\d,]+) +cycles", Some(1200.0)),
            (r"Rate: \S+ (\S+)", None),
            ("$.runs[0].t", Some(3.0)),
            (".runs[-1].t", Some(5.0)),
            ("$['runs'][*].t", Some(4.0)),
            ("$.runs[?(@.name == 'a/8')].t", Some(3.0)),
            ("$.runs[2].t", None),
        ] {
            let metric = Metric::parse(&format!("x={source}")).unwrap();
            assert_eq!(
                Metric::find_all(&[metric], &streams),
                [expected],
                "{source}"
            );
        }
        for text in [
            "x",
            "=(1)",
            "x=[0-9]+",
            "x=(",
            "x=$.a[",
            "x=$.a[?(@.b > 1)]",
        ] {
            assert!(Metric::parse(text).is_err(), "{text}");
        }
    }
}
