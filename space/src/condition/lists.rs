//! The expressions that are lists: written out, comprehended, or given by a function.

use std::collections::HashSet;

use super::constants::Constants;
use super::error::{ExpressionError, Fault, fault};
use super::evaluate::Evaluator;
use super::operator::Operator;
use super::parse::parse;
use super::tree::{Clause, Form, Tree};
use super::words;
use crate::hint::hint;
use crate::knob::{MAX_VALUES, Value, families};

const MAX_LENGTH: usize = 1 << 20;
const LIST_FUNCTIONS: [&str; 10] = [
    "range",
    "list",
    "tuple",
    "set",
    "sorted",
    "reversed",
    "pow2",
    "divisors",
    "splits",
    "permutations",
];

/// Whether a knob's values are written in Python, and not as a plain list.
pub(crate) fn is_list(text: &str) -> bool {
    let calls = |(name, _): (&str, _)| name.is_empty() || LIST_FUNCTIONS.contains(&name.trim_end());
    // `{0},{1}` is two words, for initialisers in C.
    let is_set =
        || text.starts_with('{') && text.contains([',', ' ']) && parse(text, MAX_LENGTH).is_ok();
    text.starts_with('[') || text.split_once('(').is_some_and(calls) || is_set()
}

pub(crate) fn list(text: &str, constants: &Constants) -> Result<Vec<Value>, ExpressionError> {
    parse(text, MAX_LENGTH)
        .and_then(|tree| Evaluator::new(constants).list(&tree))
        .map_err(|fault| ExpressionError::new(text, fault))
}

impl<'a> Evaluator<'a> {
    pub(super) fn list(&mut self, tree: &'a Tree) -> Result<Vec<Value>, Fault> {
        let mut values = Vec::new();
        match &tree.form {
            Form::List(items) => {
                values = items
                    .iter()
                    .map(|item| self.value(item))
                    .collect::<Result<_, _>>()?;
            }
            Form::Comprehension(item, clauses) => self.comprehend(item, clauses, &mut values)?,
            Form::Chain(first, rest) if rest.iter().all(|(sign, _)| *sign == Operator::Add) => {
                values = self.list(first)?;
                for (_, part) in rest {
                    values.extend(self.list(part)?);
                    self.spend(part.at, 0, &values)?;
                }
            }
            Form::Call(name, arguments) => values = self.call(tree.at, name, arguments)?,
            _ => match self.word(tree)? {
                Some(word) => values = words::parts(&word),
                None => return fault(tree.at, "expected a list, such as [1, 2, 4] or range(1, 9)"),
            },
        }
        self.spend(tree.at, values.len(), &values)?;
        Ok(values)
    }

    fn comprehend(
        &mut self,
        item: &'a Tree,
        clauses: &'a [Clause],
        values: &mut Vec<Value>,
    ) -> Result<(), Fault> {
        match clauses.split_first() {
            None => values.push(self.value(item)?),
            Some((Clause::If(test), rest)) => {
                if self.holds(test)? {
                    self.comprehend(item, rest, values)?;
                }
            }
            Some((Clause::For(name, source), rest)) => {
                for value in self.list(source)? {
                    self.locals.push((name, Some(value)));
                    self.comprehend(item, rest, values)?;
                    self.locals.pop();
                }
            }
        }
        self.spend(item.at, 0, values)
    }

    fn call(&mut self, at: usize, name: &str, arguments: &'a [Tree]) -> Result<Vec<Value>, Fault> {
        match (name, arguments) {
            ("list" | "tuple" | "set" | "sorted" | "reversed", [inner]) => {
                let (mut values, mut seen) = (self.list(inner)?, HashSet::new());
                match name {
                    "set" => values.retain(|value| seen.insert(self.identity(value))),
                    "sorted" => values.sort(),
                    "reversed" => values.reverse(),
                    _ => {}
                }
                return Ok(values);
            }
            ("divmod", [a, b]) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                let both = [Operator::FloorDivide, Operator::Modulo].into_iter();
                return both.map(|part| self.apply(at, part, &a, &b)).collect();
            }
            ("permutations", [letters]) => {
                let letters = match &letters.form {
                    Form::Name(bare) => bare.clone(),
                    _ => self.value(letters)?.to_string(),
                };
                return families::permutations(&letters).or_else(|cause| fault(at, cause));
            }
            _ if !LIST_FUNCTIONS.contains(&name) => {
                let hint = hint(name, &LIST_FUNCTIONS);
                return fault(
                    at,
                    format!("`{name}` is no function that gives a list; {hint}"),
                );
            }
            _ => {}
        }
        let numbers: Vec<i64> = arguments
            .iter()
            .map(|argument| self.integer(argument))
            .collect::<Result<_, _>>()?;
        if let ("divisors" | "splits", &[extent @ (0..), ..]) = (name, &numbers[..]) {
            // Two trial divisions take less than any other step.
            self.spend(
                at,
                extent.min(families::MAX_EXTENT as i64).isqrt() as usize / 2,
                &[],
            )?;
        }
        let values = match (name, &numbers[..]) {
            ("range", &[stop]) => range(0, stop, 1),
            ("range", &[start, stop]) => range(start, stop, 1),
            ("range", &[start, stop, step]) => range(start, stop, step),
            ("pow2", &[low @ (0..), high @ (0..)]) => {
                Ok(families::powers_of_two(low as u64, high as u64))
            }
            ("divisors", &[extent @ (0..)]) => families::divisors(extent as u64)
                .map(|divisors| divisors.into_iter().map(Value::from).collect()),
            ("splits", &[extent @ (0..), parts @ (0..)]) => {
                families::splits(extent as u64, parts as usize)
            }
            _ => Err(
                "expected range(START, STOP, STEP), pow2(LOW, HIGH), divisors(EXTENT), \
                      splits(EXTENT, FACTORS) or permutations(LETTERS)"
                    .into(),
            ),
        };
        values.or_else(|cause| fault(at, cause))
    }
}

fn range(start: i64, stop: i64, step: i64) -> Result<Vec<Value>, String> {
    if step == 0 {
        return Err("the step of a range cannot be 0".into());
    }
    let all = std::iter::successors(Some(start), |value| value.checked_add(step));
    let within = all.take_while(|&value| if step > 0 { value < stop } else { value > stop });
    Ok(within.take(MAX_VALUES + 1).map(Value::from).collect())
}
