//! A single value, as Python sees it.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::knob::Value;

/// A boolean is the integer 0 or 1, as in Python. An integer past 127 bits becomes a float.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scalar {
    Int(i128),
    Float(f64),
    /// A number given out by [`Words`].
    Word(u32),
    /// Where Python raises an exception. It spreads to every result that Python would not reach.
    Undefined,
}

use Scalar::{Float, Int, Undefined, Word};

impl Scalar {
    pub(super) fn from_bool(flag: bool) -> Self {
        Int(flag.into())
    }

    pub(super) fn truth(self) -> Option<bool> {
        match self {
            Int(int) => Some(int != 0),
            Float(float) => Some(float != 0.0),
            Word(word) => Some(word != Words::EMPTY),
            Undefined => None,
        }
    }

    /// The integer that a float with no fraction stands for.
    pub(super) fn whole(number: f64) -> Self {
        match number {
            _ if number.abs() < i128::MAX as f64 => Int(number as i128),
            _ if number.is_finite() => Float(number),
            _ => Undefined,
        }
    }

    /// `then if self else otherwise`
    pub(super) fn choose(self, then: Scalar, otherwise: Scalar) -> Self {
        self.truth()
            .map_or(Undefined, |truth| if truth { then } else { otherwise })
    }

    pub(super) fn float(self) -> Option<f64> {
        match self {
            Int(int) => Some(int as f64),
            Float(float) => Some(float),
            Word(_) | Undefined => None,
        }
    }

    fn bits(self) -> (u8, i128) {
        match self {
            Int(int) => (0, int),
            Float(float) => (1, float.to_bits().into()),
            Word(word) => (2, word.into()),
            Undefined => (3, 0),
        }
    }
}

/// Identity, by which partial results are remembered. Python's `==` is `Operator::Equal`.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_i64(self.bits().1 as i64);
    }
}

/// Numbers the words, so that a [`Scalar`] is `Copy`.
#[derive(Clone, Default)]
pub(super) struct Words {
    /// The earlier words, in parts that other circuits may share.
    frozen: Vec<Arc<HashMap<String, u32>>>,
    recent: HashMap<String, u32>,
    count: u32,
    /// Of all the words in their order. It holds only within one process.
    pub(super) digest: u64,
}

impl Words {
    const EMPTY: u32 = 0;

    /// Makes a clone cheap.
    pub(super) fn freeze(&mut self) {
        if !self.recent.is_empty() {
            self.frozen.push(Arc::new(std::mem::take(&mut self.recent)));
        }
    }

    fn number(&mut self, word: &str) -> u32 {
        let frozen = self.frozen.iter().find_map(|part| part.get(word));
        if let Some(&number) = frozen.or_else(|| self.recent.get(word)) {
            return number;
        }
        self.count += 1;
        self.digest = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.digest, word));
        self.recent.insert(word.into(), self.count);
        self.count
    }

    pub(super) fn scalar(&mut self, value: &Value) -> Scalar {
        match value.as_str() {
            Some("") => Word(Self::EMPTY),
            Some("True") => Int(1),
            Some("False") => Int(0),
            Some(word) => Word(self.number(word)),
            None => (value.as_int().map(|int| Int(int.into())))
                .or(value.as_bool().map(Scalar::from_bool))
                .or_else(|| value.to_string().parse().ok().map(Int))
                .or_else(|| value.as_float().map(Float))
                .unwrap_or(Undefined),
        }
    }
}
