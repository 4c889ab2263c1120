//! Evaluates an expression that names no knob, such as a list of values.

use super::parse::{Clause, Form, Relation, Tree, parse};
use super::scalar::{Operator, Words};
use super::{Constants, ExpressionError, Fault, Scalar, constant, fault};
use crate::hint::hint;
use crate::knob::{MAX_VALUES, Value, families, too_many};

const MAX_LENGTH: usize = 1 << 20;
/// Nested loops that keep nothing would otherwise run for ever.
const MAX_STEPS: usize = 16 * MAX_VALUES;
const LIST_FUNCTIONS: [&str; 6] = [
    "range",
    "list",
    "pow2",
    "divisors",
    "splits",
    "permutations",
];

/// Whether a knob's values are written in Python, and not as a plain list.
pub(crate) fn is_list(text: &str) -> bool {
    let calls = |(name, _): (&str, _)| name.is_empty() || LIST_FUNCTIONS.contains(&name.trim_end());
    text.starts_with('[') || text.split_once('(').is_some_and(calls)
}

pub(crate) fn list(text: &str, constants: &Constants) -> Result<Vec<Value>, ExpressionError> {
    parse(text, MAX_LENGTH)
        .and_then(|tree| Evaluator::new(constants).list(&tree))
        .map_err(|fault| ExpressionError::new(text, fault))
}

pub(super) struct Evaluator<'a> {
    constants: &'a Constants,
    /// The variables of the comprehensions that are running, innermost last.
    locals: Vec<(&'a str, Value)>,
    words: Words,
    steps: usize,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(constants: &'a Constants) -> Self {
        Evaluator {
            constants,
            locals: Vec::new(),
            words: Words::default(),
            steps: 0,
        }
    }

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
            _ => return fault(tree.at, "expected a list, such as [1, 2, 4] or range(1, 9)"),
        }
        self.spend(tree.at, values.len(), &values)?;
        Ok(values)
    }

    fn spend(&mut self, at: usize, steps: usize, values: &[Value]) -> Result<(), Fault> {
        self.steps += steps;
        if values.len() > MAX_VALUES {
            fault(at, too_many())
        } else if self.steps > MAX_STEPS {
            fault(
                at,
                format!("this takes more than the limit of {MAX_STEPS} steps"),
            )
        } else {
            Ok(())
        }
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
                    self.locals.push((name, value));
                    self.comprehend(item, rest, values)?;
                    self.locals.pop();
                }
            }
        }
        self.spend(item.at, 0, values)
    }

    fn call(&mut self, at: usize, name: &str, arguments: &'a [Tree]) -> Result<Vec<Value>, Fault> {
        match (name, arguments) {
            ("list", [inner]) => return self.list(inner),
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

    pub(super) fn integer(&mut self, tree: &'a Tree) -> Result<i64, Fault> {
        self.value(tree)?
            .as_int()
            .map_or_else(|| fault(tree.at, "expected an integer"), Ok)
    }

    fn holds(&mut self, tree: &'a Tree) -> Result<bool, Fault> {
        let value = self.value(tree)?;
        Ok(self.words.scalar(&value).truth() == Some(true))
    }

    pub(super) fn value(&mut self, tree: &'a Tree) -> Result<Value, Fault> {
        self.spend(tree.at, 1, &[])?;
        match &tree.form {
            Form::Number(number) => to_value(tree.at, *number),
            Form::Literal(value) => Ok(value.clone()),
            Form::Name(name) => {
                let local = self.locals.iter().rfind(|(local, _)| local == name);
                match local
                    .map(|(_, value)| value)
                    .or_else(|| constant(self.constants, name))
                {
                    Some(value) => Ok(value.clone()),
                    None => fault(tree.at, format!("`{name}` is not a key of the workload")),
                }
            }
            Form::Not(inner) => Ok((!self.holds(inner)?).into()),
            Form::Choice(parts) => {
                let [test, then, otherwise] = &**parts;
                if self.holds(test)? {
                    self.value(then)
                } else {
                    self.value(otherwise)
                }
            }
            Form::Chain(first, rest) => {
                let mut left = self.value(first)?;
                for (operator, right) in rest {
                    left = match (operator, self.words.scalar(&left).truth()) {
                        (Operator::And, Some(false)) | (Operator::Or, Some(true)) => break,
                        (Operator::And | Operator::Or, _) => self.value(right)?,
                        _ => {
                            let value = self.value(right)?;
                            self.apply(right.at, *operator, &left, &value)?
                        }
                    };
                }
                Ok(left)
            }
            Form::Comparison(first, rest) => self.compare(first, rest).map(Value::from),
            Form::Call(name, arguments) => self.fold(tree.at, name, arguments),
            Form::Index(parts) => {
                let (whole, index) = (self.value(&parts[0])?, self.integer(&parts[1])?);
                part_of(&whole, index).map_or_else(|| fault(parts[1].at, NO_SUCH_PART), Ok)
            }
            Form::List(_) | Form::Comprehension(..) => fault(tree.at, NOT_A_LIST),
        }
    }

    fn apply(
        &mut self,
        at: usize,
        operator: Operator,
        a: &Value,
        b: &Value,
    ) -> Result<Value, Fault> {
        to_value(
            at,
            operator.apply(self.words.scalar(a), self.words.scalar(b)),
        )
    }

    fn compare(&mut self, first: &'a Tree, rest: &'a [(Relation, Tree)]) -> Result<bool, Fault> {
        let yes = Value::from(1);
        let mut left = self.value(first)?;
        for (relation, right) in rest {
            let holds = if let Relation::Order(order) = relation {
                let value = self.value(right)?;
                let before = std::mem::replace(&mut left, value);
                self.apply(right.at, *order, &before, &left)? == yes
            } else {
                let mut found = false;
                for member in self.list(right)? {
                    found |= self.apply(right.at, Operator::Equal, &left, &member)? == yes;
                }
                found == matches!(relation, Relation::In)
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn fold(&mut self, at: usize, name: &str, arguments: &'a [Tree]) -> Result<Value, Fault> {
        let operator = fold_operator(at, name, arguments)?;
        let values = match arguments {
            [one] if name == "abs" => {
                let value = self.value(one)?;
                vec![
                    self.apply(at, Operator::Subtract, &0.into(), &value)?,
                    value,
                ]
            }
            [one] => self.list(one)?,
            _ => arguments
                .iter()
                .map(|item| self.value(item))
                .collect::<Result<_, _>>()?,
        };
        let Some((first, rest)) = values.split_first() else {
            return fault(at, NO_ARGUMENTS);
        };
        rest.iter().try_fold(first.clone(), |left, right| {
            self.apply(at, operator, &left, right)
        })
    }
}

pub(super) const NO_ARGUMENTS: &str = "this needs at least one value";
pub(super) const NO_SUCH_PART: &str = "the value has no part with this index";
pub(super) const NOT_A_LIST: &str = "expected one value, not a list";

/// The operator that joins a function's arguments. `abs(x)` is `max(-x, x)`.
pub(super) fn fold_operator(at: usize, name: &str, arguments: &[Tree]) -> Result<Operator, Fault> {
    match name {
        "min" => Ok(Operator::Min),
        "max" => Ok(Operator::Max),
        "abs" if arguments.len() == 1 => Ok(Operator::Max),
        "abs" => fault(at, "`abs` takes one number"),
        _ => fault(
            at,
            format!("unknown function `{name}`; there are min, max and abs"),
        ),
    }
}

/// A factor of a split such as `4x8`, or else a letter. A negative index counts from the end.
pub(super) fn part_of(whole: &Value, index: i64) -> Option<Value> {
    let parts: Vec<Value> = match whole.factors() {
        Some(factors) => factors.into_iter().map(Value::from).collect(),
        None => whole
            .to_string()
            .chars()
            .map(|letter| letter.to_string().into())
            .collect(),
    };
    let index = if index < 0 {
        index + parts.len() as i64
    } else {
        index
    };
    parts.get(usize::try_from(index).ok()?).cloned()
}

fn to_value(at: usize, scalar: Scalar) -> Result<Value, Fault> {
    match scalar {
        Scalar::Int(int) => {
            Ok(i64::try_from(int).map_or_else(|_| int.to_string().into(), Value::from))
        }
        Scalar::Float(float) if float.is_finite() => Ok(float.into()),
        _ => fault(
            at,
            "this divides by zero, overflows, or calculates with a word",
        ),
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
