//! Turns the lists within a condition into gates, a member at a time.

use super::circuit::Gate;
use super::compile::{Binding, Compiler};
use super::error::{Fault, fault};
use super::function::{Fold, Item, NO_ARGUMENTS, Unary};
use super::operator::Operator;
use super::scalar::Scalar;
use super::tree::{Clause, Form, Tree};
use crate::knob::Value;

/// The longest list in a condition, each member of which becomes a gate or more.
const MAX_MEMBERS: usize = 4096;

pub(super) struct Member {
    pub(super) wire: usize,
    /// The wire that says whether it is in the list, where that depends on a knob.
    pub(super) guard: Option<usize>,
    /// Its value, where that doesn't.
    value: Option<Value>,
}

impl<'a> Compiler<'a> {
    pub(super) fn members(&mut self, list: &'a Tree) -> Result<Vec<Member>, Fault> {
        let mut members = Vec::new();
        match &list.form {
            Form::List(items) => {
                for item in items {
                    members.push(self.member(item, None)?);
                }
            }
            Form::Comprehension(item, clauses) => match self.fixed_members(list) {
                Ok(fixed) => members = fixed,
                // It depends on a knob, or has a member that Python may never reach.
                Err(_) => self.unroll(item, clauses, None, &mut members)?,
            },
            Form::Call(name, arguments) if self.varies(list) => match (&**name, &arguments[..]) {
                ("list" | "tuple", [inner]) => return self.members(inner),
                ("set", [inner]) => return self.distinct(inner),
                ("divmod", [a, b]) => {
                    let (a, b) = ((a.at, self.wire(a)?), (b.at, self.wire(b)?));
                    for operator in [Operator::FloorDivide, Operator::Modulo] {
                        let wire = self.join(operator, a, b)?;
                        members.push(Member {
                            wire,
                            guard: None,
                            value: None,
                        });
                    }
                }
                _ => return fault(list.at, "this list cannot depend on a knob"),
            },
            _ => members = self.fixed_members(list)?,
        }
        check_length(list, &members)?;
        Ok(members)
    }

    fn fixed_members(&mut self, list: &'a Tree) -> Result<Vec<Member>, Fault> {
        let values = self.evaluate(|evaluator| evaluator.list(list))?;
        let member = |value| Member {
            wire: self.constant(&value),
            guard: None,
            value: Some(value),
        };
        Ok(values
            .into_iter()
            .take(MAX_MEMBERS + 1)
            .map(member)
            .collect())
    }

    fn member(&mut self, item: &'a Tree, guard: Option<usize>) -> Result<Member, Fault> {
        let wire = match guard {
            Some(_) => self.guarded(item)?,
            None => self.wire(item)?,
        };
        let value = self.evaluate(|evaluator| evaluator.value(item)).ok();
        Ok(Member { wire, guard, value })
    }

    fn unroll(
        &mut self,
        item: &'a Tree,
        clauses: &'a [Clause],
        guard: Option<usize>,
        members: &mut Vec<Member>,
    ) -> Result<(), Fault> {
        match clauses.split_first() {
            None => members.push(self.member(item, guard)?),
            Some((Clause::If(test), rest)) if self.varies(test) => {
                let test = self.wire(test)?;
                let guard = self.both(guard, Some(test));
                self.unroll(item, rest, guard, members)?;
            }
            Some((Clause::If(test), rest)) => {
                if self.evaluate(|evaluator| evaluator.holds(test))? {
                    self.unroll(item, rest, guard, members)?;
                }
            }
            Some((Clause::For(name, source), rest)) => {
                for member in self.members(source)? {
                    let guard = self.both(guard, member.guard);
                    let (wire, value) = (member.wire, member.value);
                    self.locals.push(Binding { name, wire, value });
                    self.unroll(item, rest, guard, members)?;
                    self.locals.pop();
                }
            }
        }
        self.check_size(item)?;
        check_length(item, members)
    }

    fn both(&mut self, first: Option<usize>, second: Option<usize>) -> Option<usize> {
        let and = |(first, second)| {
            self.circuit
                .add(Gate::Binary(Operator::And, [first, second]))
        };
        first.zip(second).map(and).or(first).or(second)
    }

    /// A member of a set counts only where no earlier one equals it.
    fn distinct(&mut self, list: &'a Tree) -> Result<Vec<Member>, Fault> {
        let mut members = self.members(list)?;
        for last in (1..members.len()).rev() {
            let is_repeat = self.contains(&members[..last], members[last].wire);
            let is_new = self.circuit.add(Gate::Unary(Unary::Not, is_repeat));
            members[last].guard = self.both(members[last].guard, Some(is_new));
            self.check_size(list)?;
        }
        Ok(members)
    }

    pub(super) fn contains(&mut self, members: &[Member], item: usize) -> usize {
        let none = self
            .circuit
            .add(Gate::Binary(Operator::NotEqual, [item, item]));
        members.iter().fold(none, |found, member| {
            let equal = self
                .circuit
                .add(Gate::Binary(Operator::Equal, [item, member.wire]));
            // `Max` has no short circuit: Python evaluates the whole list before it searches.
            let either = self
                .circuit
                .add(Gate::Binary(Operator::Max, [found, equal]));
            self.unless_absent(member, either, found)
        })
    }

    fn unless_absent(&mut self, member: &Member, with: usize, without: usize) -> usize {
        let choice = |guard| self.circuit.add(Gate::Choice([guard, with, without]));
        member.guard.map_or(with, choice)
    }

    pub(super) fn fold(
        &mut self,
        at: usize,
        fold: Fold,
        arguments: &'a [Tree],
    ) -> Result<usize, Fault> {
        let members = match arguments {
            [list] => self.members(list)?,
            _ => {
                (arguments.iter().map(|item| self.member(item, None))).collect::<Result<_, _>>()?
            }
        };
        // `any` and `all` stop early only in a generator. A list is evaluated whole.
        let is_generator = matches!(
            arguments,
            [Tree {
                form: Form::Comprehension(..),
                ..
            }]
        );
        let operator = match fold.operator {
            Operator::Or if !is_generator => Operator::Max,
            Operator::And if !is_generator => Operator::Min,
            operator => operator,
        };
        let (mut result, rest) = match (fold.start, members.split_first()) {
            (Some(start), _) => (self.circuit.add(Gate::Constant(start)), &members[..]),
            (None, Some((first, rest))) if first.guard.is_none() => (first.wire, rest),
            (None, Some(_)) => return fault(at, "a knob may leave this list empty"),
            (None, None) => return fault(at, NO_ARGUMENTS),
        };
        for member in rest {
            let item = match fold.item {
                Item::Itself => member.wire,
                Item::Truth => self.circuit.add(Gate::Unary(Unary::Truth, member.wire)),
                Item::One => {
                    let one = self.circuit.add(Gate::Constant(Scalar::Int(1)));
                    self.circuit.add(Gate::Choice([member.wire, one, one]))
                }
            };
            let joined = self.join(operator, (at, result), (at, item))?;
            result = self.unless_absent(member, joined, result);
        }
        Ok(result)
    }
}

fn check_length(list: &Tree, members: &[Member]) -> Result<(), Fault> {
    if members.len() > MAX_MEMBERS {
        let cause = format!("this list is longer than the limit of {MAX_MEMBERS}");
        return fault(list.at, cause);
    }
    Ok(())
}
