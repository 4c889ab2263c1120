//! Python's arithmetic on single values.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    Min,
    Max,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
}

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

    pub(super) fn not(self) -> Self {
        self.truth()
            .map_or(Undefined, |truth| Scalar::from_bool(!truth))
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

/// Identity, by which partial results are remembered. Python's `==` is [`Operator::Equal`].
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

impl Operator {
    pub(super) fn takes_words(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::And | Self::Or)
    }

    #[inline]
    pub(super) fn apply(self, left: Scalar, right: Scalar) -> Scalar {
        match (self, left, right) {
            (Self::And, ..) => left.choose(right, left),
            (Self::Or, ..) => left.choose(left, right),
            (_, Int(a), Int(b)) => match self.on_integers(a, b) {
                Some(int) => Int(int),
                None => self.on_others(left, right),
            },
            _ => self.on_others(left, right),
        }
    }

    /// `None` where the result is no integer, or too large for one.
    #[inline]
    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => None,
            Self::FloorDivide => divide(a, b).map(|(quotient, _)| quotient),
            Self::Modulo => divide(a, b).map(|(_, remainder)| remainder),
            Self::Power => a.checked_pow(b.try_into().ok()?),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            _ => Some(self.holds(Some(a.cmp(&b))).into()),
        }
    }

    #[inline(never)]
    fn on_others(self, left: Scalar, right: Scalar) -> Scalar {
        let (Some(a), Some(b)) = (left.float(), right.float()) else {
            let comparable = self.takes_words() && left != Undefined && right != Undefined;
            let same = (left == right).then_some(Ordering::Equal);
            return if comparable {
                Scalar::from_bool(self.holds(same))
            } else {
                Undefined
            };
        };
        let modulo = || match a % b {
            remainder if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) => remainder + b,
            remainder => remainder,
        };
        match self {
            Self::Divide | Self::FloorDivide | Self::Modulo if b == 0.0 => Undefined,
            Self::Add => Float(a + b),
            Self::Subtract => Float(a - b),
            Self::Multiply => Float(a * b),
            Self::Divide => Float(a / b),
            Self::FloorDivide => Float(((a - modulo()) / b).round()),
            Self::Modulo => Float(modulo()),
            Self::Power => match a.powf(b) {
                power if power.is_finite() => Float(power),
                // Python's integers have no bound, so this is only large.
                power if matches!((left, right), (Int(_), Int(1..))) => Float(power),
                _ => Undefined,
            },
            Self::Min => Scalar::from_bool(b < a).choose(right, left),
            Self::Max => Scalar::from_bool(b > a).choose(right, left),
            _ => Scalar::from_bool(self.holds(a.partial_cmp(&b))),
        }
    }

    #[inline]
    fn holds(self, order: Option<Ordering>) -> bool {
        order.map_or(self == Self::NotEqual, |order| match self {
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
            Self::Equal => order.is_eq(),
            _ => order.is_ne(),
        })
    }
}

/// Python's `divmod`: the quotient rounds down, and the remainder has the divisor's sign.
#[inline]
fn divide(a: i128, b: i128) -> Option<(i128, i128)> {
    if let (Ok(a), Ok(b @ 1..)) = (u64::try_from(a), u64::try_from(b)) {
        return Some(((a / b).into(), (a % b).into()));
    }
    let (quotient, remainder) = (a.checked_div(b)?, a % b);
    let rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    Some(if rounded_up {
        (quotient - 1, remainder + b)
    } else {
        (quotient, remainder)
    })
}

/// Numbers the words, so that a [`Scalar`] is `Copy`.
#[derive(Default)]
pub(super) struct Words(HashMap<String, u32>);

impl Words {
    const EMPTY: u32 = 0;

    pub(super) fn scalar(&mut self, value: &Value) -> Scalar {
        match value.as_str() {
            Some("") => Word(Self::EMPTY),
            Some("True") => Int(1),
            Some("False") => Int(0),
            Some(word) => {
                let next = self.0.len() as u32 + 1;
                Word(*self.0.entry(word.into()).or_insert(next))
            }
            None => (value.as_int().map(|int| Int(int.into())))
                .or(value.as_bool().map(Scalar::from_bool))
                .or_else(|| value.to_string().parse().ok().map(Int))
                .or_else(|| value.as_float().map(Float))
                .unwrap_or(Undefined),
        }
    }
}
