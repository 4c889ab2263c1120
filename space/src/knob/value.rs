//! One value of a knob.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A knob's value: an integer, a decimal, `true` or `false`, or a word.
///
/// A value prints as it was typed, and its text alone decides its kind: `Value::from("8")` is an
/// integer. Values are equal when their texts are. Numbers sort by size, and before words.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value(Repr);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Int(i64),
    Bool(bool),
    /// A decimal, or an integer with a spelling of its own, such as `08`.
    Numeral(Arc<str>),
    Word(Arc<str>),
}

impl Value {
    /// The integer, if it is one.
    pub fn as_int(&self) -> Option<i64> {
        match &self.0 {
            Repr::Int(int) => Some(*int),
            Repr::Numeral(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// The number, if it is an integer or a decimal.
    pub fn as_float(&self) -> Option<f64> {
        match &self.0 {
            Repr::Int(int) => Some(*int as f64),
            Repr::Numeral(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// The boolean, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self.0 {
            Repr::Bool(flag) => Some(flag),
            _ => None,
        }
    }

    /// The word, if it is neither a number nor a boolean.
    pub fn as_str(&self) -> Option<&str> {
        match &self.0 {
            Repr::Word(word) => Some(word),
            _ => None,
        }
    }

    /// The factors of a word such as `4x8x2`, as [`Knob::splits`](crate::Knob::splits) makes them.
    pub fn factors(&self) -> Option<Vec<usize>> {
        self.to_string()
            .split('x')
            .map(|part| part.parse().ok())
            .collect()
    }

    /// Whether both mean the same, as `8` and `08` or `true` and `True` do.
    pub(crate) fn means(&self, other: &Value) -> bool {
        match (self.as_float(), other.as_float()) {
            (Some(a), Some(b)) => a == b,
            _ => self.to_string().eq_ignore_ascii_case(&other.to_string()),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
        Value(match (text.parse::<i64>(), text.parse::<bool>()) {
            (Ok(int), _) if int.to_string() == text => Repr::Int(int),
            (_, Ok(flag)) => Repr::Bool(flag),
            _ if is_number() => Repr::Numeral(text.into()),
            _ => Repr::Word(text.into()),
        })
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Value(Repr::Bool(flag))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        format!("{number:?}").into()
    }
}

macro_rules! from_integers {
    ($($int:ty),*) => {$(
        impl From<$int> for Value {
            fn from(int: $int) -> Self {
                match i64::try_from(int as i128) {
                    Ok(int) => Value(Repr::Int(int)),
                    Err(_) => int.to_string().into(),
                }
            }
        }
    )*};
}
from_integers!(i32, i64, u32, u64, usize);

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Int(a), Repr::Int(b)) => a.cmp(b),
            (Repr::Word(a), Repr::Word(b)) => a.cmp(b),
            _ => {
                let size = |value: &Value| value.as_float().unwrap_or(f64::INFINITY);
                let is_word = |value: &Value| value.as_str().is_some();
                size(self)
                    .total_cmp(&size(other))
                    .then_with(|| is_word(self).cmp(&is_word(other)))
                    .then_with(|| self.as_int().cmp(&other.as_int()))
                    .then_with(|| self.to_string().cmp(&other.to_string()))
            }
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Int(int) => int.fmt(f),
            Repr::Bool(flag) => flag.fmt(f),
            Repr::Numeral(text) | Repr::Word(text) => text.fmt(f),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Repr::Int(int) => serializer.serialize_i64(*int),
            Repr::Bool(flag) => serializer.serialize_bool(*flag),
            Repr::Numeral(text) | Repr::Word(text) => match self.as_float() {
                // Formats differ in how they write an exponent.
                Some(number) if Value::from(number) == *self && !text.contains('e') => {
                    serializer.serialize_f64(number)
                }
                _ => serializer.serialize_str(text),
            },
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl de::Visitor<'_> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a boolean or a string")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(int.into())
    }

    fn visit_u64<E>(self, int: u64) -> Result<Value, E> {
        Ok(int.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }
}
