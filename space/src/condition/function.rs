//! Python's functions of numbers, and those of its `math` module.

use super::error::{Fault, fault};
use super::operator::Operator;
use super::scalar::Scalar::{self, Float, Int, Undefined};
use crate::hint::hint;

pub(super) const NO_ARGUMENTS: &str = "this needs at least one value";

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unary {
    Not,
    Truth,
    Abs,
    ToFloat,
    Truncate,
    Floor,
    Ceiling,
    Round,
    IsWhole,
    WholeRoot,
    BitLength,
    BitCount,
    Root,
    Exp,
    Log,
    Log2,
    Log10,
}

/// What a call does with its arguments.
#[derive(Clone, Copy)]
pub(super) enum Function {
    Unary(Unary),
    Binary(Operator),
    Fold(Fold),
}

/// Joins any number of values to one.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    pub(super) operator: Operator,
    /// The result for no values.
    pub(super) start: Option<Scalar>,
    /// What is taken of each value.
    pub(super) item: Item,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    Itself,
    Truth,
    One,
}

const NAMES: [&str; 26] = [
    "min", "max", "abs", "sum", "len", "any", "all", "int", "float", "bool", "round", "pow",
    "divmod", "floor", "ceil", "trunc", "fabs", "sqrt", "isqrt", "exp", "log", "log2", "log10",
    "gcd", "lcm", "prod",
];

impl Function {
    pub(super) fn find(at: usize, name: &str, arguments: usize) -> Result<Self, Fault> {
        let fold = |operator, start: Option<i128>, item| {
            Self::Fold(Fold {
                operator,
                start: start.map(Int),
                item,
            })
        };
        Ok(match (name, arguments) {
            ("min", _) => fold(Operator::Min, None, Item::Itself),
            ("max", _) => fold(Operator::Max, None, Item::Itself),
            ("gcd", 2..) => fold(Operator::Gcd, Some(0), Item::Itself),
            ("lcm", 2..) => fold(Operator::Lcm, Some(1), Item::Itself),
            ("sum", 1) => fold(Operator::Add, Some(0), Item::Itself),
            ("prod", 1) => fold(Operator::Multiply, Some(1), Item::Itself),
            ("len", 1) => fold(Operator::Add, Some(0), Item::One),
            ("any", 1) => fold(Operator::Or, Some(0), Item::Truth),
            ("all", 1) => fold(Operator::And, Some(1), Item::Truth),
            ("pow", 2) => Self::Binary(Operator::Power),
            ("log", 2) => Self::Binary(Operator::Logarithm),
            ("round", 2) => Self::Binary(Operator::RoundTo),
            _ => match Unary::named(name).filter(|_| arguments == 1) {
                Some(unary) => Self::Unary(unary),
                None => return fault(at, refusal(name, arguments)),
            },
        })
    }
}

fn refusal(name: &str, arguments: usize) -> String {
    match name.strip_prefix('.') {
        Some(method) => format!(
            "unknown method `{method}`; there are bit_length(), bit_count(), is_integer(), \
             index(X), count(X), startswith(X) and endswith(X)"
        ),
        None if name == "divmod" => "expected one of its two values, as in divmod(a, b)[0]".into(),
        None if NAMES.contains(&name) => {
            let plural = if arguments == 1 { "" } else { "s" };
            format!("`{name}` does not take {arguments} argument{plural} here")
        }
        None => format!("unknown function `{name}`; {}", hint(name, &NAMES)),
    }
}

impl Unary {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Truth,
            "abs" | "fabs" => Self::Abs,
            "float" => Self::ToFloat,
            "int" | "trunc" => Self::Truncate,
            "floor" => Self::Floor,
            "ceil" => Self::Ceiling,
            "round" => Self::Round,
            "isqrt" => Self::WholeRoot,
            "sqrt" => Self::Root,
            "exp" => Self::Exp,
            "log" => Self::Log,
            "log2" => Self::Log2,
            "log10" => Self::Log10,
            ".is_integer" => Self::IsWhole,
            ".bit_length" => Self::BitLength,
            ".bit_count" => Self::BitCount,
            _ => return None,
        })
    }

    pub(super) fn takes_words(self) -> bool {
        matches!(self, Self::Not | Self::Truth)
    }

    pub(super) fn needs_integer(self) -> bool {
        matches!(self, Self::WholeRoot | Self::BitLength | Self::BitCount)
    }

    pub(super) fn gives_bool(self) -> bool {
        matches!(self, Self::Not | Self::Truth | Self::IsWhole)
    }

    pub(super) fn gives_float(self) -> bool {
        use Unary::{Exp, Log, Log2, Log10, Root, ToFloat};
        matches!(self, ToFloat | Root | Exp | Log | Log2 | Log10)
    }

    #[inline]
    pub(super) fn apply(self, value: Scalar) -> Scalar {
        match self {
            Self::Not => value.choose(Int(0), Int(1)),
            Self::Truth => value.choose(Int(1), Int(0)),
            _ => self.on_number(value).unwrap_or(Undefined),
        }
    }

    fn on_number(self, value: Scalar) -> Option<Scalar> {
        let number = value.float()?;
        let real = |result: f64| result.is_finite().then_some(Float(result));
        Some(match (self, value) {
            (Self::Abs, Int(int)) => int.checked_abs().map_or(Float(number.abs()), Int),
            (Self::Abs, _) => Float(number.abs()),
            (Self::ToFloat, _) => Float(number),
            (Self::Truncate | Self::Floor | Self::Ceiling | Self::Round, Int(_)) => value,
            (Self::Truncate, _) => Scalar::whole(number.trunc()),
            (Self::Floor, _) => Scalar::whole(number.floor()),
            (Self::Ceiling, _) => Scalar::whole(number.ceil()),
            (Self::Round, _) => Scalar::whole(number.round_ties_even()),
            (Self::IsWhole, _) => Scalar::from_bool(number.fract() == 0.0),
            (Self::WholeRoot, Int(int)) => Int(int.checked_isqrt()?),
            (Self::BitLength, Int(int)) => Int((128 - int.unsigned_abs().leading_zeros()).into()),
            (Self::BitCount, Int(int)) => Int(int.unsigned_abs().count_ones().into()),
            (Self::Root, _) => real(number.sqrt())?,
            (Self::Exp, _) => real(number.exp())?,
            (Self::Log, _) => real(number.ln())?,
            (Self::Log2, _) => real(number.log2())?,
            (Self::Log10, _) => real(number.log10())?,
            (Self::Not | Self::Truth | Self::WholeRoot | Self::BitLength | Self::BitCount, _) => {
                return None;
            }
        })
    }
}
