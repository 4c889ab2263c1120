//! Python's arithmetic on two values.

use std::cmp::Ordering;

use super::scalar::Scalar::{self, Float, Int, Undefined};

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
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Gcd,
    Lcm,
    /// `log(a, base)`
    Logarithm,
    /// `round(a, digits)`
    RoundTo,
}

impl Operator {
    pub(super) fn takes_words(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::And | Self::Or)
    }

    pub(super) fn needs_integers(self) -> bool {
        use Operator::{BitAnd, BitOr, BitXor, Gcd, Lcm, ShiftLeft, ShiftRight};
        matches!(
            self,
            BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight | Gcd | Lcm
        )
    }

    pub(super) fn compares(self) -> bool {
        use Operator::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        matches!(
            self,
            Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual
        )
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
            Self::Divide | Self::Logarithm => None,
            Self::FloorDivide => divide(a, b).map(|(quotient, _)| quotient),
            Self::Modulo => divide(a, b).map(|(_, remainder)| remainder),
            Self::Power => a.checked_pow(b.try_into().ok()?),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::ShiftLeft if a == 0 && b >= 0 => Some(0),
            Self::ShiftLeft => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
            Self::ShiftRight => (b >= 0).then(|| a >> b.min(127)),
            Self::Gcd => gcd(a, b),
            Self::Lcm => (a / gcd(a, b)?.max(1)).checked_mul(b)?.checked_abs(),
            Self::RoundTo => round_integer(a, b),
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
            Self::ShiftLeft if matches!((left, right), (Int(_), Int(0..))) => Float(a * b.exp2()),
            _ if self.needs_integers() => Undefined,
            Self::Logarithm if a > 0.0 && b > 0.0 && b != 1.0 => Float(a.ln() / b.ln()),
            Self::RoundTo if matches!(right, Int(_)) => Float(round_float(a, b)),
            Self::Logarithm | Self::RoundTo => Undefined,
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

fn gcd(a: i128, b: i128) -> Option<i128> {
    let (mut divisor, mut rest) = (a.checked_abs()?, b.checked_abs()?);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    Some(divisor)
}

/// A half goes to the even neighbour.
fn round_integer(number: i128, digits: i128) -> Option<i128> {
    let unit = 10i128.checked_pow(digits.min(0).unsigned_abs().try_into().ok()?)?;
    let (units, rest) = divide(number, unit)?;
    let goes_up = rest > unit - rest || rest == unit - rest && units % 2 != 0;
    (units + i128::from(goes_up)).checked_mul(unit)
}

/// Printing rounds the exact value, as Python does; scaling by a power of ten would not.
fn round_float(number: f64, digits: f64) -> f64 {
    if digits < 0.0 {
        let unit = 10f64.powf((-digits).min(300.0));
        return (number / unit).round_ties_even() * unit;
    }
    let text = format!("{number:.*}", digits.min(400.0) as usize);
    text.parse().unwrap_or(number)
}
