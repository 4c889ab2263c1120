//! The part of JSONPath that picks a number from a benchmark's output.

use serde_json::{Deserializer, Value as Json};

#[derive(Clone, Debug)]
pub(super) struct JsonPath(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Key(String),
    /// A negative one counts from the end.
    Index(isize),
    All,
    /// The members that have this value under this key.
    Having(String, Json),
}

/// A text in quotes at the start of `text`, and what follows it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|quote| "'\"".contains(*quote))?;
    text[1..].split_once(quote)
}

/// The step at the start of `text`, and what follows it.
fn step(text: &str) -> Option<(Step, &str)> {
    let Some(inner) = text.trim_start_matches('.').strip_prefix('[') else {
        let text = text.strip_prefix('.')?;
        return match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
            ("", _) => None,
            ("*", rest) => Some((Step::All, rest)),
            (key, rest) => Some((Step::Key(key.to_owned()), rest)),
        };
    };
    if let Some((key, rest)) = quoted(inner) {
        return Some((Step::Key(key.to_owned()), rest.strip_prefix(']')?));
    }
    if let Some(filter) = inner.strip_prefix('?') {
        let (key, rest) = filter
            .trim_start_matches('(')
            .strip_prefix("@.")?
            .split_once("==")?;
        let rest = rest.trim_start();
        let (value, rest) = quoted(rest)
            .map(|(text, rest)| (text.into(), rest))
            .or_else(|| {
                let (value, rest) = rest.split_at(rest.find([')', ']'])?);
                Some((serde_json::from_str(value).ok()?, rest))
            })?;
        let rest = rest.trim_start_matches([')', ' ']).strip_prefix(']')?;
        return Some((Step::Having(key.trim().to_owned(), value), rest));
    }
    match inner.split_once(']')? {
        ("*" | "", rest) => Some((Step::All, rest)),
        (index, rest) => Some((Step::Index(index.trim().parse().ok()?), rest)),
    }
}

impl JsonPath {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (mut steps, mut rest) = (Vec::new(), text.trim().trim_start_matches('$'));
        while !rest.is_empty() {
            let (next, after) = step(rest).ok_or_else(|| {
                format!("cannot read `{rest}`; a path has .key, ['key'], [0], [-1], [*] and [?(@.key=='text')]")
            })?;
            steps.push(next);
            rest = after;
        }
        Ok(Self(steps))
    }

    pub(super) fn select<'a>(&self, document: &'a Json) -> Vec<&'a Json> {
        let take = |values: Vec<&'a Json>, step: &Step| {
            values
                .into_iter()
                .flat_map(|value| step.select(value))
                .collect()
        };
        self.0.iter().fold(vec![document], take)
    }
}

impl Step {
    fn select<'a>(&self, value: &'a Json) -> Vec<&'a Json> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let members = items.iter().chain(
            value
                .as_object()
                .into_iter()
                .flat_map(|object| object.values()),
        );
        match self {
            Self::Key(key) => value.get(key).into_iter().collect(),
            Self::Index(index) => {
                let place = usize::try_from(*index)
                    .ok()
                    .or(items.len().checked_add_signed(*index));
                place
                    .and_then(|place| items.get(place))
                    .into_iter()
                    .collect()
            }
            Self::All => members.collect(),
            Self::Having(key, wanted) => members
                .filter(|member| member.get(key) == Some(wanted))
                .collect(),
        }
    }
}

/// The objects and arrays in a program's output that start a line.
pub(super) fn documents(mut text: &str) -> Vec<Json> {
    let mut documents = Vec::new();
    while !text.is_empty() {
        text = text.trim_start();
        let mut lines = 1;
        if text.starts_with(['{', '[']) {
            let mut stream = Deserializer::from_str(text).into_iter();
            match stream.next() {
                Some(Ok(document)) => {
                    documents.push(document);
                    text = &text[stream.byte_offset()..];
                    continue;
                }
                // Going on from the fault, and not from the next line, keeps the work linear.
                Some(Err(error)) => lines = error.line().saturating_sub(1).max(1),
                None => {}
            }
        }
        text = text.splitn(lines + 1, '\n').nth(lines).unwrap_or_default();
    }
    documents
}
