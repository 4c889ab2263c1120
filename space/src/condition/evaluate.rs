//! Evaluates an expression in which every name has one value.

use super::constants::{Constants, constant};
use super::error::{Fault, fault};
use super::function::{Fold, Function, Item, NO_ARGUMENTS};
use super::operator::Operator;
use super::scalar::{Scalar, Words};
use super::tree::{Form, Relation, Tree};
use super::words;
use crate::knob::{MAX_VALUES, Value, too_many};

/// Nested loops that keep nothing would otherwise run for ever.
const MAX_STEPS: usize = 16 * MAX_VALUES;
pub(super) const NO_SUCH_PART: &str = "the value has no part with this index";
pub(super) const NOT_A_LIST: &str = "expected one value, not a list";

pub(super) struct Evaluator<'a> {
    constants: &'a Constants,
    /// The variables of comprehensions, innermost last. One that varies, as a knob does, has no value.
    pub(super) locals: Vec<(&'a str, Option<Value>)>,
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

    pub(super) fn spend(&mut self, at: usize, steps: usize, values: &[Value]) -> Result<(), Fault> {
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

    pub(super) fn is_spent(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Gives the next condition its own steps.
    pub(super) fn restart(&mut self) {
        self.steps = 0;
    }

    /// Equal for values that Python takes as equal, such as `1`, `1.0` and `True`.
    pub(super) fn identity(&mut self, value: &Value) -> Scalar {
        match self.words.scalar(value) {
            Scalar::Float(float) if float.fract() == 0.0 => Scalar::whole(float),
            scalar => scalar,
        }
    }

    /// The word that this names or spells, if it does.
    pub(super) fn word(&mut self, tree: &'a Tree) -> Result<Option<Value>, Fault> {
        let value = tree.may_be_word().then(|| self.value(tree)).transpose()?;
        Ok(value.filter(|value| value.as_str().is_some()))
    }

    pub(super) fn integer(&mut self, tree: &'a Tree) -> Result<i64, Fault> {
        self.value(tree)?
            .as_int()
            .map_or_else(|| fault(tree.at, "expected an integer"), Ok)
    }

    pub(super) fn holds(&mut self, tree: &'a Tree) -> Result<bool, Fault> {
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
                match (local, constant(self.constants, name)) {
                    (Some((_, Some(value))), _) | (None, Some(value)) => Ok(value.clone()),
                    (Some(_), _) => fault(tree.at, format!("this cannot depend on `{name}`")),
                    (None, None) => {
                        fault(tree.at, format!("`{name}` is not a key of the workload"))
                    }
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
            Form::Call(name, arguments) => self.function(tree.at, name, arguments),
            Form::Index(parts) => {
                let [whole, index] = &**parts;
                let all = match whole.may_be_word() {
                    true => words::parts(&self.value(whole)?),
                    false => self.list(whole)?,
                };
                let part = indexed(&all, self.integer(index)?).cloned();
                part.map_or_else(|| fault(index.at, NO_SUCH_PART), Ok)
            }
            Form::List(_) | Form::Comprehension(..) => fault(tree.at, NOT_A_LIST),
        }
    }

    pub(super) fn apply(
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
            } else if let Some(word) = self.word(right)? {
                let is_absent = words::method(".count", &word, &left) == Some(0.into());
                is_absent != matches!(relation, Relation::In)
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

    fn function(&mut self, at: usize, name: &str, arguments: &'a [Tree]) -> Result<Value, Fault> {
        match (name, arguments) {
            (_, [word, argument]) if words::METHODS.contains(&name) => {
                let result = words::method(name, &self.value(word)?, &self.value(argument)?);
                return result.map_or_else(|| fault(at, "this is no word with such a part"), Ok);
            }
            ("bin", [number]) => {
                let number = self.integer(number)?;
                let sign = if number < 0 { "-" } else { "" };
                return Ok(format!("{sign}{:#b}", number.unsigned_abs()).into());
            }
            _ => {}
        }
        match Function::find(at, name, arguments.len())? {
            Function::Unary(unary) => {
                let argument = self.value(&arguments[0])?;
                match unary.apply(self.words.scalar(&argument)) {
                    Scalar::Int(flag) if unary.gives_bool() => Ok((flag == 1).into()),
                    result => to_value(at, result),
                }
            }
            Function::Binary(operator) => {
                let (a, b) = (self.value(&arguments[0])?, self.value(&arguments[1])?);
                self.apply(at, operator, &a, &b)
            }
            Function::Fold(fold) => self.fold(at, fold, arguments),
        }
    }

    fn fold(&mut self, at: usize, fold: Fold, arguments: &'a [Tree]) -> Result<Value, Fault> {
        let values = match arguments {
            [list] => self.list(list)?,
            _ => (arguments.iter().map(|item| self.value(item))).collect::<Result<_, _>>()?,
        };
        let items = values.iter().map(|value| match fold.item {
            Item::Itself | Item::Truth => self.words.scalar(value),
            Item::One => Scalar::Int(1),
        });
        let all = fold.start.into_iter().chain(items);
        match all.reduce(|result, item| fold.operator.apply(result, item)) {
            Some(result) if fold.item == Item::Truth => Ok((result.truth() == Some(true)).into()),
            Some(result) => to_value(at, result),
            None => fault(at, NO_ARGUMENTS),
        }
    }
}

/// A negative index counts from the end.
pub(super) fn indexed<T>(items: &[T], index: i64) -> Option<&T> {
    let from_start = index + if index < 0 { items.len() as i64 } else { 0 };
    items.get(usize::try_from(from_start).ok()?)
}

fn to_value(at: usize, scalar: Scalar) -> Result<Value, Fault> {
    match scalar {
        Scalar::Int(int) => {
            Ok(i64::try_from(int).map_or_else(|_| int.to_string().into(), Value::from))
        }
        Scalar::Float(float) if float.is_finite() => Ok(float.into()),
        _ => fault(
            at,
            "this divides by zero, overflows, or calculates with a value of the wrong kind",
        ),
    }
}
