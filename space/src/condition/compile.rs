//! Turns the trees of a space's conditions into one circuit.

use super::circuit::{Circuit, Gate};
use super::evaluate::{Evaluator, NO_ARGUMENTS, NO_SUCH_PART, NOT_A_LIST, fold_operator, part_of};
use super::parse::{Form, Relation, Tree, parse};
use super::scalar::{Operator, Words};
use super::{Constants, ExpressionError, Fault, Scalar, constant, fault};
use crate::hint::hint;
use crate::knob::Knob;

const MAX_LENGTH: usize = 4096;
/// The longest list after `in`, each member of which becomes a comparison.
const MAX_MEMBERS: usize = 4096;

pub(crate) fn compile(
    conditions: &[String],
    knobs: &[Knob],
    constants: &Constants,
) -> Result<Circuit, ExpressionError> {
    let circuit = Circuit::default();
    let mut compiler = Compiler {
        knobs,
        constants,
        circuit,
        words: Words::default(),
        inputs: vec![None; knobs.len()],
        is_guarded: false,
    };
    for (condition, text) in conditions.iter().enumerate() {
        let wire = parse(text, MAX_LENGTH)
            .and_then(|tree| compiler.wire(&tree))
            .map_err(|fault| ExpressionError::new(text, fault))?;
        compiler.circuit.require(wire, condition);
    }
    Ok(compiler.circuit)
}

struct Compiler<'a> {
    knobs: &'a [Knob],
    constants: &'a Constants,
    circuit: Circuit,
    words: Words,
    /// The wire of each knob that has been named so far.
    inputs: Vec<Option<usize>>,
    is_guarded: bool,
}

impl Compiler<'_> {
    fn wire(&mut self, tree: &Tree) -> Result<usize, Fault> {
        let gate = match &tree.form {
            Form::Number(number) => Gate::Constant(*number),
            Form::Literal(value) => Gate::Constant(self.words.scalar(value)),
            Form::Name(name) => return self.named(tree.at, name),
            Form::Not(inner) => Gate::Not(self.wire(inner)?),
            Form::Choice(parts) => Gate::Choice([
                self.wire(&parts[0])?,
                self.guarded(&parts[1])?,
                self.guarded(&parts[2])?,
            ]),
            Form::Chain(first, rest) => {
                let mut left = self.wire(first)?;
                for (operator, right) in rest {
                    let is_lazy = matches!(operator, Operator::And | Operator::Or);
                    let wire = if is_lazy {
                        self.guarded(right)?
                    } else {
                        self.wire(right)?
                    };
                    left = self.join(*operator, (first.at, left), (right.at, wire))?;
                }
                return Ok(left);
            }
            Form::Comparison(first, rest) => return self.comparison(first, rest),
            Form::Call(name, arguments) => return self.fold(tree.at, name, arguments),
            Form::Index(parts) => self.part(tree, &parts[0], &parts[1])?,
            Form::List(_) | Form::Comprehension(..) => return fault(tree.at, NOT_A_LIST),
        };
        Ok(self.circuit.add(gate))
    }

    /// A part that Python may never reach, as in `block == 'all' or block > 8`.
    fn guarded(&mut self, tree: &Tree) -> Result<usize, Fault> {
        let outer = std::mem::replace(&mut self.is_guarded, true);
        let wire = self.wire(tree);
        self.is_guarded = outer;
        wire
    }

    fn knob(&self, name: &str) -> Option<usize> {
        self.knobs.iter().position(|knob| knob.name() == name)
    }

    fn named(&mut self, at: usize, name: &str) -> Result<usize, Fault> {
        if let Some(knob) = self.knob(name) {
            return Ok(*self.inputs[knob].get_or_insert_with(|| {
                let table = self.knobs[knob]
                    .values()
                    .iter()
                    .map(|value| self.words.scalar(value));
                self.circuit.add(Gate::Input {
                    knob,
                    table: table.collect(),
                })
            }));
        }
        if let Some(value) = constant(self.constants, name) {
            return Ok(self.circuit.add(Gate::Constant(self.words.scalar(value))));
        }
        let hint = if self
            .knobs
            .iter()
            .any(|knob| knob.values().contains(&name.into()))
        {
            format!("write a word in quotes, as '{name}'")
        } else {
            let names = self.knobs.iter().map(Knob::name);
            let names: Vec<&str> = names
                .chain(self.constants.keys().map(String::as_str))
                .collect();
            hint(name, &names)
        };
        fault(
            at,
            format!("`{name}` is no knob and no key of the workload; {hint}"),
        )
    }

    fn part(&mut self, tree: &Tree, whole: &Tree, index: &Tree) -> Result<Gate, Fault> {
        let mut evaluator = Evaluator::new(self.constants);
        let knob = if let Form::Name(name) = &whole.form {
            self.knob(name)
        } else {
            None
        };
        let Some(knob) = knob else {
            return Ok(Gate::Constant(self.words.scalar(&evaluator.value(tree)?)));
        };
        let position = evaluator.integer(index)?;
        let parts = self.knobs[knob]
            .values()
            .iter()
            .map(|value| part_of(value, position));
        let table: Vec<Scalar> = parts
            .map(|part| part.map_or(Scalar::Undefined, |part| self.words.scalar(&part)))
            .collect();
        if table.iter().all(|part| *part == Scalar::Undefined) {
            return fault(index.at, NO_SUCH_PART);
        }
        Ok(Gate::Input { knob, table })
    }

    /// Each operand is its place in the text and its wire.
    fn join(
        &mut self,
        operator: Operator,
        left: (usize, usize),
        right: (usize, usize),
    ) -> Result<usize, Fault> {
        for (at, wire) in [left, right] {
            if !self.is_guarded && !operator.takes_words() && self.circuit.is_word(wire) {
                return fault(at, "this is a word, which only `==`, `!=` and `in` take");
            }
        }
        Ok(self.circuit.add(Gate::Binary(operator, [left.1, right.1])))
    }

    fn comparison(&mut self, first: &Tree, rest: &[(Relation, Tree)]) -> Result<usize, Fault> {
        let mut left = (first.at, self.wire(first)?);
        let mut links = Vec::new();
        for (step, (relation, right)) in rest.iter().enumerate() {
            links.push(match relation {
                Relation::Order(order) => {
                    let right = (right.at, self.wire(right)?);
                    self.join(*order, std::mem::replace(&mut left, right), right)?
                }
                _ if step + 1 < rest.len() => return fault(right.at, "a list cannot be compared"),
                Relation::In => self.membership(left.1, right)?,
                Relation::NotIn => {
                    let found = self.membership(left.1, right)?;
                    self.circuit.add(Gate::Not(found))
                }
            });
        }
        Ok(self.circuit.reduce(Operator::And, links[0], &links[1..]))
    }

    fn membership(&mut self, item: usize, list: &Tree) -> Result<usize, Fault> {
        let members = self.members(list)?;
        // `Max` has no short circuit: Python evaluates the whole list before it searches.
        let equal = |member| {
            self.circuit
                .add(Gate::Binary(Operator::Equal, [item, member]))
        };
        let matches: Vec<usize> = members.into_iter().map(equal).collect();
        let none = self
            .circuit
            .add(Gate::Binary(Operator::NotEqual, [item, item]));
        Ok(self.circuit.reduce(Operator::Max, none, &matches))
    }

    fn members(&mut self, list: &Tree) -> Result<Vec<usize>, Fault> {
        if let Form::List(items) = &list.form {
            return items.iter().map(|item| self.wire(item)).collect();
        }
        let values = Evaluator::new(self.constants).list(list)?;
        if values.len() > MAX_MEMBERS {
            return fault(
                list.at,
                format!("this list is longer than the limit of {MAX_MEMBERS}"),
            );
        }
        let wire = |value| self.circuit.add(Gate::Constant(self.words.scalar(value)));
        Ok(values.iter().map(wire).collect())
    }

    fn fold(&mut self, at: usize, name: &str, arguments: &[Tree]) -> Result<usize, Fault> {
        let operator = fold_operator(at, name, arguments)?;
        let wires = match arguments {
            [one] if name == "abs" => {
                let (zero, wire) = (
                    self.circuit.add(Gate::Constant(Scalar::Int(0))),
                    self.wire(one)?,
                );
                vec![
                    self.join(Operator::Subtract, (at, zero), (one.at, wire))?,
                    wire,
                ]
            }
            [one] => self.members(one)?,
            _ => arguments
                .iter()
                .map(|item| self.wire(item))
                .collect::<Result<_, _>>()?,
        };
        let Some((first, rest)) = wires.split_first() else {
            return fault(at, NO_ARGUMENTS);
        };
        rest.iter().try_fold(*first, |left, right| {
            self.join(operator, (at, left), (at, *right))
        })
    }
}
