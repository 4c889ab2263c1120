//! One value for each knob.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::knob::{MAX_KNOBS, Value};

/// A value for each knob, written as `tile_w=7 block_c=64 order=hwc`.
///
/// A value with spaces or quotes is written in double quotes, with `\` before `"` and `\`. The
/// order of the knobs counts in comparisons; [`Space::validate`](crate::Space::validate) gives a
/// schedule the order of its space.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Schedule {
    pub(crate) values: Vec<Value>,
    /// Shared among the schedules of a space.
    pub(crate) names: Arc<Vec<String>>,
}

/// Leaves out the names, which schedules that meet in one table mostly share.
impl Hash for Schedule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.values.hash(state);
    }
}

/// Why a schedule cannot be read, or is not in a space.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields hold")]
pub enum ScheduleError {
    /// The text is not made of `knob=value` pairs.
    #[error("`{0}` is not a knob=value pair")]
    Syntax(String),
    /// A knob has two values.
    #[error("the knob `{0}` is given twice")]
    Repeated(String),
    /// It has more knobs than any space.
    #[error("there are more than the limit of {MAX_KNOBS} knobs")]
    TooManyKnobs,
    /// The space has no such knob.
    #[error("unknown knob `{knob}`; {hint}")]
    #[non_exhaustive]
    UnknownKnob { knob: String, hint: String },
    /// The knob has no such value.
    #[error("{knob}={value} is outside the space; `{knob}` takes {allowed}")]
    #[non_exhaustive]
    UnknownValue {
        knob: String,
        value: Value,
        allowed: String,
    },
    /// The values break a condition.
    #[error("`{schedule}` is outside the space: it breaks the condition `{condition}`")]
    #[non_exhaustive]
    Condition {
        schedule: Schedule,
        condition: String,
    },
    /// The space is a list of schedules, and this is not on it.
    #[error("`{0}` is not among the schedules that the space lists")]
    Unlisted(Schedule),
}

impl Schedule {
    /// The value of a knob.
    pub fn get(&self, knob: &str) -> Option<&Value> {
        self.iter()
            .find(|(name, _)| *name == knob)
            .map(|(_, value)| value)
    }

    /// The value of a knob that is a size or a count.
    ///
    /// # Panics
    ///
    /// If there is no such knob, or its value is not an integer of 0 or more.
    #[track_caller]
    pub fn size(&self, knob: &str) -> usize {
        let size = self
            .get(knob)
            .and_then(|value| value.as_int()?.try_into().ok());
        size.unwrap_or_else(|| panic!("`{self}` has no size named `{knob}`"))
    }

    /// Each knob's name and value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.names.iter().map(String::as_str).zip(&self.values)
    }

    /// This schedule with a knob changed or added.
    #[must_use]
    pub fn with(mut self, knob: &str, value: impl Into<Value>) -> Self {
        match self.names.iter().position(|name| name == knob) {
            Some(index) => self.values[index] = value.into(),
            None => {
                Arc::make_mut(&mut self.names).push(knob.into());
                self.values.push(value.into());
            }
        }
        self
    }

    /// Adds a knob that was read from text.
    fn add(&mut self, knob: &str, value: Value) -> Result<(), ScheduleError> {
        if self.get(knob).is_some() {
            return Err(ScheduleError::Repeated(knob.into()));
        }
        if self.values.len() == MAX_KNOBS {
            return Err(ScheduleError::TooManyKnobs);
        }
        Arc::make_mut(&mut self.names).push(knob.into());
        self.values.push(value);
        Ok(())
    }
}

impl<K: AsRef<str>, V: Into<Value>> FromIterator<(K, V)> for Schedule {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let add = |schedule: Schedule, (knob, value): (K, V)| schedule.with(knob.as_ref(), value);
        pairs.into_iter().fold(Schedule::default(), add)
    }
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let mut schedule = Schedule::default();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let syntax = || ScheduleError::Syntax(first_word(rest).0.into());
            let (knob, after) = rest.split_once('=').ok_or_else(syntax)?;
            let knob = knob.trim_end();
            if knob.is_empty() || knob.contains(char::is_whitespace) {
                return Err(syntax());
            }
            let (value, after) = read_value(after.trim_start()).ok_or_else(syntax)?;
            schedule.add(knob, value)?;
            rest = after.trim_start();
        }
        Ok(schedule)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

/// The value at the start of the text, and what follows it.
fn read_value(text: &str) -> Option<(Value, &str)> {
    if text.starts_with(['"', '\'']) {
        let (word, rest) = unquote(text)?;
        return Some((word.into(), rest));
    }
    let (word, rest) = first_word(text);
    (!word.is_empty()).then(|| (word.into(), rest))
}

/// The string between the text's first character and the next like it, and what follows.
pub(crate) fn unquote(text: &str) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let quote = letters.next()?;
    let mut word = String::new();
    loop {
        match letters.next()? {
            letter if letter == quote => return Some((word, letters.as_str())),
            '\\' => match letters.next()? {
                'n' => word.push('\n'),
                'r' => word.push('\r'),
                't' => word.push('\t'),
                letter @ ('\\' | '"' | '\'') => word.push(letter),
                letter => word.extend(['\\', letter]),
            },
            letter => word.push(letter),
        }
    }
}

fn write_value(out: &mut String, value: &Value) -> fmt::Result {
    let awkward = |letter: char| letter.is_whitespace() || "\"'".contains(letter);
    let Some(word) = value
        .as_str()
        .filter(|word| word.is_empty() || word.contains(awkward))
    else {
        return write!(out, "{value}");
    };
    out.push('"');
    for letter in word.chars() {
        match letter {
            '\n' | '\r' | '\t' | '\\' | '"' => out.extend(letter.escape_default()),
            _ => out.push(letter),
        }
    }
    out.write_char('"')
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        for (knob, value) in self.iter() {
            let gap = if line.is_empty() { "" } else { " " };
            write!(line, "{gap}{knob}=")?;
            write_value(&mut line, value)?;
        }
        f.pad(&line)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schedule({self})")
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ScheduleVisitor)
    }
}

struct ScheduleVisitor;

impl<'de> de::Visitor<'de> for ScheduleVisitor {
    type Value = Schedule;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of knobs to values")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Schedule, A::Error> {
        let mut schedule = Schedule::default();
        while let Some((knob, value)) = map.next_entry::<String, Value>()? {
            schedule.add(&knob, value).map_err(de::Error::custom)?;
        }
        Ok(schedule)
    }
}
