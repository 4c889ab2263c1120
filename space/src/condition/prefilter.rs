//! Rules out invalid points many at a time, where a space has to be sampled by trial and error.
//!
//! Each gate runs on a row of floats, which hold integers exactly while they are small. A check
//! that might leave that range is skipped, so what passes must still be checked exactly.
//! Where Python would raise an exception any value will do: it is unused, or the point is invalid.

use super::circuit::{Circuit, Gate};
use super::function::Unary;
use super::operator::Operator;
use super::scalar::Scalar;

pub(crate) const LANES: usize = 128;
type Row = [f64; LANES];

/// Below this, even the rounded quotient of two integers has the right floor.
const EXACT: f64 = (1u64 << 51) as f64;

/// What a wire is known to hold in every schedule.
#[derive(Clone, Copy)]
struct Range {
    magnitude: f64,
    is_whole: bool,
}

impl Range {
    const TRUTH: Self = Range {
        magnitude: 1.0,
        is_whole: true,
    };

    fn of(scalar: &Scalar) -> Option<Self> {
        Some(Range {
            magnitude: scalar.float()?.abs(),
            is_whole: matches!(scalar, Scalar::Int(_)),
        })
    }

    fn either(self, other: Self) -> Self {
        Range {
            magnitude: self.magnitude.max(other.magnitude),
            is_whole: self.is_whole && other.is_whole,
        }
    }

    fn after(self, operator: Operator, other: Self) -> Option<Self> {
        let both = self.either(other);
        let magnitude = match operator {
            Operator::Add | Operator::Subtract => self.magnitude + other.magnitude,
            Operator::Multiply => self.magnitude * other.magnitude,
            Operator::Divide if other.is_whole => {
                return Some(Range {
                    is_whole: false,
                    ..self
                });
            }
            Operator::FloorDivide if both.is_whole => self.magnitude,
            Operator::Modulo if both.is_whole => other.magnitude,
            Operator::Divide | Operator::FloorDivide | Operator::Modulo => return None,
            // A negative exponent gives a fraction.
            Operator::Power => {
                let magnitude = self.magnitude.max(1.0).powf(other.magnitude);
                return both.is_whole.then_some(Range {
                    magnitude,
                    is_whole: false,
                });
            }
            Operator::Min | Operator::Max | Operator::And | Operator::Or => both.magnitude,
            _ if operator.compares() => return Some(Self::TRUTH),
            _ if !both.is_whole => return None,
            Operator::BitAnd | Operator::BitOr | Operator::BitXor => 2.0 * both.magnitude + 1.0,
            Operator::ShiftLeft => self.magnitude * other.magnitude.exp2(),
            Operator::ShiftRight | Operator::Gcd => both.magnitude,
            Operator::Lcm => self.magnitude * other.magnitude,
            _ => return None,
        };
        Some(Range { magnitude, ..both })
    }

    fn through(self, unary: Unary) -> Option<Self> {
        /// No logarithm of a float is larger.
        const LOGARITHM: f64 = 1075.0;
        let magnitude = match unary {
            _ if unary.gives_bool() => 1.0,
            _ if unary.needs_integer() && !self.is_whole => return None,
            Unary::Abs => return Some(self),
            Unary::Exp => self.magnitude.exp(),
            Unary::Log | Unary::Log2 | Unary::Log10 => LOGARITHM,
            _ => self.magnitude + 1.0,
        };
        let is_whole = !unary.gives_float();
        Some(Range {
            magnitude,
            is_whole,
        })
    }
}

pub(crate) struct Prefilter<'a> {
    /// The gates that run on floats, each with its wire, and its table if it is an input.
    gates: Vec<(usize, &'a Gate, Vec<f64>)>,
    checks: Vec<usize>,
    rows: Vec<Row>,
}

impl<'a> Prefilter<'a> {
    pub(crate) fn new(circuit: &'a Circuit) -> Self {
        let mut prefilter = Prefilter {
            gates: Vec::new(),
            checks: Vec::new(),
            rows: vec![[0.0; LANES]; circuit.gates.len()],
        };
        let mut ranges: Vec<Option<Range>> = Vec::new();
        for (wire, gate) in circuit.gates.iter().enumerate() {
            let range = || match gate {
                Gate::Constant(scalar) => Range::of(scalar),
                Gate::Input { table, .. } => table
                    .iter()
                    .try_fold(Range::TRUTH, |all, one| Some(all.either(Range::of(one)?))),
                Gate::Unary(unary, inner) => ranges[*inner]?.through(*unary),
                Gate::Binary(Operator::Power, [left, right]) if circuit.is_natural(*right) => {
                    let power = ranges[*left]?.after(Operator::Power, ranges[*right]?)?;
                    Some(Range {
                        is_whole: true,
                        ..power
                    })
                }
                Gate::Binary(operator, [left, right]) => {
                    ranges[*left]?.after(*operator, ranges[*right]?)
                }
                Gate::Choice([test, then, other]) => {
                    ranges[*test].and(Some(ranges[*then]?.either(ranges[*other]?)))
                }
            };
            ranges.push(range().filter(|range| range.magnitude < EXACT));
            match gate {
                _ if ranges[wire].is_none() => {}
                Gate::Constant(scalar) => {
                    prefilter.rows[wire].fill(scalar.float().unwrap_or_default())
                }
                Gate::Input { table, .. } => prefilter.gates.push((
                    wire,
                    gate,
                    table.iter().filter_map(|one| one.float()).collect(),
                )),
                _ => prefilter.gates.push((wire, gate, Vec::new())),
            }
        }
        prefilter.checks.extend(
            circuit
                .checks
                .iter()
                .map(|(wire, _)| *wire)
                .filter(|wire| ranges[*wire].is_some()),
        );
        prefilter
    }

    /// Takes a row of positions for each knob, and gives the lanes whose points may be valid.
    pub(crate) fn survivors(&mut self, positions: &[[u32; LANES]]) -> impl Iterator<Item = usize> {
        for (wire, gate, table) in &self.gates {
            let (earlier, later) = self.rows.split_at_mut(*wire);
            let row = &mut later[0];
            match **gate {
                Gate::Constant(_) => {}
                Gate::Input { knob, .. } => fill(row, |lane| table[positions[knob][lane] as usize]),
                Gate::Unary(unary, inner) => call(unary, row, &earlier[inner]),
                Gate::Binary(operator, [left, right]) => {
                    apply(operator, row, &earlier[left], &earlier[right])
                }
                Gate::Choice([test, then, other]) => {
                    fill(row, |lane| {
                        earlier[if earlier[test][lane] == 0.0 {
                            other
                        } else {
                            then
                        }][lane]
                    });
                }
            }
        }
        (0..LANES).filter(|&lane| self.checks.iter().all(|&wire| self.rows[wire][lane] != 0.0))
    }
}

fn fill(row: &mut Row, value: impl Fn(usize) -> f64) {
    row.iter_mut()
        .enumerate()
        .for_each(|(lane, slot)| *slot = value(lane));
}

fn truth(holds: bool) -> f64 {
    if holds { 1.0 } else { 0.0 }
}

/// `f64::floor` is a call into the C library on plain x86-64. Adding this much drops the fraction.
fn floor(number: f64) -> f64 {
    let nearest = (number + 3.0 * EXACT) - 3.0 * EXACT;
    nearest - truth(nearest > number)
}

fn call(unary: Unary, row: &mut Row, a: &Row) {
    let exactly = |a: Scalar| unary.apply(a).float().unwrap_or_default();
    match unary {
        Unary::Not => fill(row, |i| truth(a[i] == 0.0)),
        Unary::Abs => fill(row, |i| a[i].abs()),
        _ if unary.needs_integer() => fill(row, |i| exactly(integer(a[i]))),
        _ => fill(row, |i| exactly(Scalar::Float(a[i]))),
    }
}

fn integer(number: f64) -> Scalar {
    Scalar::Int((number as i64).into())
}

fn apply(operator: Operator, row: &mut Row, a: &Row, b: &Row) {
    match operator {
        Operator::Add => fill(row, |i| a[i] + b[i]),
        Operator::Subtract => fill(row, |i| a[i] - b[i]),
        Operator::Multiply => fill(row, |i| a[i] * b[i]),
        Operator::Divide => fill(row, |i| a[i] / b[i]),
        Operator::FloorDivide => fill(row, |i| floor(a[i] / b[i])),
        Operator::Modulo => fill(row, |i| a[i] - floor(a[i] / b[i]) * b[i]),
        Operator::Power => fill(row, |i| {
            if b[i] < 0.0 {
                a[i].powf(b[i])
            } else {
                a[i].powi(b[i] as i32)
            }
        }),
        Operator::Min => fill(row, |i| a[i].min(b[i])),
        Operator::Max => fill(row, |i| a[i].max(b[i])),
        Operator::Less => fill(row, |i| truth(a[i] < b[i])),
        Operator::LessOrEqual => fill(row, |i| truth(a[i] <= b[i])),
        Operator::Greater => fill(row, |i| truth(a[i] > b[i])),
        Operator::GreaterOrEqual => fill(row, |i| truth(a[i] >= b[i])),
        Operator::Equal => fill(row, |i| truth(a[i] == b[i])),
        Operator::NotEqual => fill(row, |i| truth(a[i] != b[i])),
        Operator::And => fill(row, |i| if a[i] == 0.0 { a[i] } else { b[i] }),
        Operator::Or => fill(row, |i| if a[i] == 0.0 { b[i] } else { a[i] }),
        Operator::BitAnd => fill(row, |i| (a[i] as i64 & b[i] as i64) as f64),
        Operator::BitOr => fill(row, |i| (a[i] as i64 | b[i] as i64) as f64),
        Operator::BitXor => fill(row, |i| (a[i] as i64 ^ b[i] as i64) as f64),
        Operator::ShiftLeft | Operator::ShiftRight | Operator::Gcd | Operator::Lcm => {
            fill(row, |i| {
                let exact = operator.apply(integer(a[i]), integer(b[i]));
                exact.float().unwrap_or_default()
            })
        }
        Operator::Logarithm | Operator::RoundTo => unreachable!("these have no known range"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Knob;
    use crate::condition::{Constants, compile};

    #[test]
    fn it_agrees_with_the_exact_check_or_lets_all_pass() {
        let knobs = [Knob::new("a", -8..8), Knob::new("b", -4..4)];
        let positions = [|lane| lane as u32 / 8, |lane| lane as u32 % 8]
            .map(|of: fn(usize) -> u32| std::array::from_fn(of));
        for (condition, is_filtered) in [
            ("b == 0 or a % b == a // b + 1", true),
            (
                "(a / b > 1.5 if b else not a) or min(a, b) ** 2 <= max(a, 3) - 2 != b",
                true,
            ),
            (
                "b != 0 and (2 ** b * a < 1 or (a * 2000000000000 + 1) % 7 >= 3)",
                true,
            ),
            ("(a * 10**3 + b) % 7**2 < 20", true),
            ("a**2 % 5 == b", true),
            ("(a & b | 1) ^ ~a > a >> abs(b) << 1", true),
            (
                "gcd(a, b) + lcm(a, b) > a.bit_length() + b.bit_count()",
                true,
            ),
            (
                "a <= 0 or ceil(log2(a)) + round(a / 2) > isqrt(a) - b",
                true,
            ),
            ("a / 1 & 1 == 0 or True", false),
            ("round(a, b) == a", false),
            ("2**b % 3 == 1", false),
            ("(a + 9007199254740993) % 2", false),
            ("a // 0.1 == 9", false),
            ("(a or 'word') == 'word'", false),
        ] {
            let circuit = compile(&[condition.into()], &knobs, &Constants::new()).unwrap();
            let passes = |&lane: &usize| {
                !is_filtered || circuit.broken(&positions.map(|row| row[lane])).is_none()
            };
            assert!(
                Prefilter::new(&circuit)
                    .survivors(&positions)
                    .eq((0..LANES).filter(passes)),
                "{condition}"
            );
        }
    }
}
