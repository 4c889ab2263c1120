//! A condition on figures that are known only once a schedule has run.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::constants::Constants;
use super::error::ExpressionError;
use super::evaluate::Evaluator;
use super::operator::Operator;
use super::parse::parse;
use super::tree::{Form, Relation, Tree};
use crate::knob::Value;

const MAX_LENGTH: usize = 4096;

/// A condition such as `size < 150000`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Requirement {
    text: String,
    tree: Arc<Tree>,
}

impl Requirement {
    /// The names that it reads, each once.
    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.tree.free_names(&mut names);
        names.sort_unstable();
        names.dedup();
        names
    }

    /// By how much it holds, which is above zero, or fails, which is below. One that can't be
    /// evaluated, as where it divides by zero, is an error.
    pub fn margin(&self, value_of: impl Fn(&str) -> Option<Value>) -> Result<f64, ExpressionError> {
        let named = |name: &str| Some((name.to_owned(), value_of(name)?));
        let constants: Constants = self.names().into_iter().filter_map(named).collect();
        let mut evaluator = Evaluator::new(&constants);
        let holds = evaluator.holds(&self.tree);
        let holds = holds.map_err(|fault| ExpressionError::new(&self.text, fault))?;
        let distance = slack(&mut evaluator, &self.tree).map_or(1.0, f64::abs);
        Ok(distance.max(f64::MIN_POSITIVE) * if holds { 1.0 } else { -1.0 })
    }
}

/// How far the sides of its comparisons are apart, where it consists of those.
fn slack<'a>(evaluator: &mut Evaluator<'a>, tree: &'a Tree) -> Option<f64> {
    match &tree.form {
        Form::Not(inner) => Some(-slack(evaluator, inner)?),
        Form::Chain(first, rest) => {
            let first = slack(evaluator, first)?;
            rest.iter().try_fold(first, |all, (operator, next)| {
                let next = slack(evaluator, next)?;
                match operator {
                    Operator::And => Some(all.min(next)),
                    Operator::Or => Some(all.max(next)),
                    _ => None,
                }
            })
        }
        Form::Comparison(first, rest) => {
            let mut left = evaluator.value(first).ok()?.as_float()?;
            rest.iter().try_fold(f64::MAX, |least, (relation, right)| {
                let right = evaluator.value(right).ok()?.as_float()?;
                let rise = right - std::mem::replace(&mut left, right);
                Some(least.min(match relation {
                    Relation::Order(Operator::Less | Operator::LessOrEqual) => rise,
                    Relation::Order(Operator::Greater | Operator::GreaterOrEqual) => -rise,
                    Relation::Order(Operator::Equal) => -rise.abs(),
                    _ => rise.abs(),
                }))
            })
        }
        _ => None,
    }
}

impl TryFrom<String> for Requirement {
    type Error = ExpressionError;

    fn try_from(text: String) -> Result<Self, ExpressionError> {
        let text = text.trim().to_owned();
        let tree = parse(&text, MAX_LENGTH).map_err(|fault| ExpressionError::new(&text, fault))?;
        let tree = Arc::new(tree);
        Ok(Self { text, tree })
    }
}

impl From<Requirement> for String {
    fn from(requirement: Requirement) -> Self {
        requirement.text
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_has_the_sign_of_the_truth_and_the_size_of_the_gap() {
        for (text, expected) in [
            ("size < 150", 50.0),
            ("size >= 150", -50.0),
            ("size < 100", -f64::MIN_POSITIVE),
            ("size <= 100", f64::MIN_POSITIVE),
            ("90 < size < 120", 10.0),
            ("size < 150 and size > 130", -30.0),
            ("size > 150 or not size > 120", 20.0),
            ("size in [1, 100]", 1.0),
        ] {
            let requirement = Requirement::try_from(text.to_owned()).unwrap();
            assert_eq!(
                requirement.margin(|_| Some(100.0.into())),
                Ok(expected),
                "{text}"
            );
        }
    }
}
