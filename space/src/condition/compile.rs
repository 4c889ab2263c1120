//! Turns the trees of a space's conditions into one circuit.

use super::circuit::{Circuit, Gate};
use super::constants::{Constants, constant};
use super::error::{ExpressionError, Fault, fault};
use super::evaluate::{Evaluator, NO_SUCH_PART, NOT_A_LIST, indexed};
use super::function::{Function, Unary};
use super::operator::Operator;
use super::parse::parse;
use super::scalar::{Scalar, Words};
use super::table::{Table, TableKey};
use super::tree::{Form, Relation, Tree};
use super::words;
use crate::hint::hint;
use crate::knob::{Knob, Value};

const MAX_LENGTH: usize = 4096;
/// The most gates that the comprehensions of one condition may unroll to.
const MAX_GATES: usize = 1 << 18;
const IS_A_WORD: &str = "this is a word, which only `==`, `!=` and `in` take";

pub(crate) fn compile(
    conditions: &[String],
    knobs: &[Knob],
    constants: &Constants,
) -> Result<Circuit, ExpressionError> {
    let trees = conditions
        .iter()
        .map(|text| parse(text, MAX_LENGTH).map_err(|fault| ExpressionError::new(text, fault)));
    let trees: Vec<Tree> = trees.collect::<Result<_, _>>()?;
    let mut compiler = Compiler {
        knobs,
        constants,
        circuit: Circuit::default(),
        words: Words::default(),
        evaluator: Evaluator::new(constants),
        inputs: vec![None; knobs.len()],
        locals: Vec::new(),
        is_guarded: false,
        first_gate: 0,
    };
    let varying = knobs.iter().map(|knob| (knob.name(), None));
    compiler.evaluator.locals.extend(varying);
    for (condition, (tree, text)) in trees.iter().zip(conditions).enumerate() {
        compiler.evaluator.restart();
        compiler.first_gate = compiler.circuit.gates.len();
        let wire = (compiler.wire(tree)).map_err(|fault| ExpressionError::new(text, fault))?;
        compiler.circuit.require(wire, condition);
    }
    Ok(compiler.circuit)
}

pub(super) struct Compiler<'a> {
    knobs: &'a [Knob],
    constants: &'a Constants,
    pub(super) circuit: Circuit,
    words: Words,
    /// For the parts that depend on no knob, or that are worked out for each value of one.
    evaluator: Evaluator<'a>,
    /// The wire of each knob that has been named so far.
    inputs: Vec<Option<usize>>,
    /// The variables of the comprehensions that are being unrolled, innermost last.
    pub(super) locals: Vec<Binding<'a>>,
    is_guarded: bool,
    /// Where the gates of the present condition start.
    first_gate: usize,
}

pub(super) struct Binding<'a> {
    pub(super) name: &'a str,
    pub(super) wire: usize,
    /// Where it depends on no knob.
    pub(super) value: Option<Value>,
}

impl<'a> Compiler<'a> {
    pub(super) fn wire(&mut self, tree: &'a Tree) -> Result<usize, Fault> {
        let gate = match &tree.form {
            Form::Number(number) => Gate::Constant(*number),
            Form::Literal(value) => return Ok(self.constant(value)),
            Form::Name(name) => return self.named(tree.at, name),
            Form::Not(inner) => Gate::Unary(Unary::Not, self.wire(inner)?),
            Form::Choice(parts) => Gate::Choice([
                self.wire(&parts[0])?,
                self.guarded(&parts[1])?,
                self.guarded(&parts[2])?,
            ]),
            Form::Chain(first, rest) => {
                let mut left = self.wire(first)?;
                for (operator, right) in rest {
                    let wire = match operator {
                        Operator::And | Operator::Or => self.guarded(right)?,
                        _ => self.wire(right)?,
                    };
                    left = self.join(*operator, (first.at, left), (right.at, wire))?;
                }
                return Ok(left);
            }
            Form::Comparison(first, rest) => match &rest[..] {
                [(Relation::In | Relation::NotIn, word)] if word.may_be_word() => {
                    self.table(tree)?
                }
                _ => return self.comparison(first, rest),
            },
            Form::Call(name, arguments) => return self.call(tree, name, arguments),
            Form::Index(parts) if self.varying(tree).len() > 1 && !parts[0].may_be_word() => {
                let [whole, index] = &**parts;
                let members = self.members(whole)?;
                let place = self.evaluate(|evaluator| evaluator.integer(index))?;
                let is_fixed = members.iter().all(|member| member.guard.is_none());
                let member = indexed(&members, place).filter(|_| is_fixed);
                return member.map_or_else(|| fault(index.at, NO_SUCH_PART), |one| Ok(one.wire));
            }
            Form::Index(_) => self.table(tree)?,
            Form::List(_) | Form::Comprehension(..) => return fault(tree.at, NOT_A_LIST),
        };
        Ok(self.circuit.add(gate))
    }

    fn call(&mut self, call: &'a Tree, name: &str, arguments: &'a [Tree]) -> Result<usize, Fault> {
        if words::METHODS.contains(&name) || name == "bin" {
            let gate = self.table(call)?;
            return Ok(self.circuit.add(gate));
        }
        let gate = match (Function::find(call.at, name, arguments.len())?, arguments) {
            (Function::Unary(unary), _) => {
                let wire = self.wire(&arguments[0])?;
                if !self.is_guarded && !unary.takes_words() && self.circuit.is_word(wire) {
                    return fault(arguments[0].at, IS_A_WORD);
                }
                Gate::Unary(unary, wire)
            }
            (Function::Binary(operator), _) => {
                let (a, b) = (&arguments[0], &arguments[1]);
                let (a, b) = ((a.at, self.wire(a)?), (b.at, self.wire(b)?));
                return self.join(operator, a, b);
            }
            (Function::Fold(_), [word]) if word.may_be_word() => self.table(call)?,
            // A list that only one knob decides may be as long as that makes it.
            (Function::Fold(fold), _) => {
                let (gates, locals) = (self.circuit.gates.len(), self.locals.len());
                return self.fold(call.at, fold, arguments).or_else(|fault| {
                    self.locals.truncate(locals);
                    self.forget_gates_from(gates);
                    let gate = self.table(call).map_err(|_| fault)?;
                    Ok(self.circuit.add(gate))
                });
            }
        };
        Ok(self.circuit.add(gate))
    }

    fn forget_gates_from(&mut self, first: usize) {
        self.circuit.gates.truncate(first);
        for input in &mut self.inputs {
            input.take_if(|wire| *wire >= first);
        }
    }

    pub(super) fn constant(&mut self, value: &Value) -> usize {
        self.circuit.add(Gate::Constant(self.words.scalar(value)))
    }

    pub(super) fn check_size(&self, tree: &Tree) -> Result<(), Fault> {
        if self.circuit.gates.len() - self.first_gate > MAX_GATES {
            let cause = format!("this unrolls to more than the limit of {MAX_GATES} operations");
            return fault(tree.at, cause);
        }
        Ok(())
    }

    /// Lends the evaluator, with the variables of the comprehensions around this place.
    pub(super) fn evaluate<T>(&mut self, task: impl FnOnce(&mut Evaluator<'a>) -> T) -> T {
        let locals = self
            .locals
            .iter()
            .map(|local| (local.name, local.value.clone()));
        self.evaluator.locals.extend(locals);
        let result = task(&mut self.evaluator);
        self.evaluator.locals.truncate(self.knobs.len());
        result
    }

    /// The names in a tree that have no one value.
    fn varying(&self, tree: &'a Tree) -> Vec<&'a str> {
        let mut names = Vec::new();
        tree.free_names(&mut names);
        names.retain(|name| match self.local(name) {
            Some(local) => local.value.is_none(),
            None => self.knob(name).is_some(),
        });
        names.sort_unstable();
        names.dedup();
        names
    }

    pub(super) fn varies(&self, tree: &'a Tree) -> bool {
        !self.varying(tree).is_empty()
    }

    /// Works out what no gate can, such as a letter of a word, for each value of its one knob.
    fn table(&mut self, tree: &'a Tree) -> Result<Gate, Fault> {
        let names = self.varying(tree);
        let (name, knob) = match names[..] {
            [] => {
                let value = self.evaluate(|evaluator| evaluator.value(tree))?;
                return Ok(Gate::Constant(self.words.scalar(&value)));
            }
            [name] => (name, self.knob_behind(name)),
            [name, ..] => (name, None),
        };
        let Some(knob) = knob else {
            return fault(tree.at, "this can depend on one knob only");
        };
        let key = TableKey::new(&self.knobs[knob], &self.words, || self.in_full(tree));
        if let Some(table) = Table::find(key.as_ref(), &mut self.words) {
            return Ok(Gate::Input { knob, table });
        }
        let (mut table, mut first_fault) = (Vec::new(), None);
        for value in self.knobs[knob].values() {
            let result = self.evaluate(|evaluator| {
                evaluator.locals.push((name, Some(value.clone())));
                evaluator.value(tree)
            });
            table.push(match result {
                Ok(result) => self.words.scalar(&result),
                Err(fault) if self.evaluator.is_spent() => return Err(fault),
                Err(fault) => {
                    first_fault.get_or_insert(fault);
                    Scalar::Undefined
                }
            });
        }
        match first_fault.filter(|_| table.iter().all(|one| *one == Scalar::Undefined)) {
            Some(fault) => Err(fault),
            None => Ok(Gate::Input {
                knob,
                table: Table::new(key, table, &mut self.words),
            }),
        }
    }

    /// A tree, and the value of each name in it that has just one.
    fn in_full(&self, tree: &'a Tree) -> String {
        let mut names = Vec::new();
        tree.free_names(&mut names);
        let value = |name: &str| match self.local(name) {
            Some(local) => local.value.as_ref(),
            None => constant(self.constants, name).filter(|_| self.knob(name).is_none()),
        };
        let values: Vec<_> = names
            .into_iter()
            .map(|name| value(name).map(Value::to_string))
            .collect();
        format!("{tree:?} {values:?}")
    }

    /// The knob that a name stands for, itself or as the variable of a comprehension.
    fn knob_behind(&self, name: &str) -> Option<usize> {
        match self.local(name) {
            Some(local) => self
                .inputs
                .iter()
                .position(|input| *input == Some(local.wire)),
            None => self.knob(name),
        }
        .filter(|&knob| !self.knobs[knob].values().is_empty())
    }

    fn local(&self, name: &str) -> Option<&Binding<'a>> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    /// A part that Python may never reach, as in `block == 'all' or block > 8`.
    pub(super) fn guarded(&mut self, tree: &'a Tree) -> Result<usize, Fault> {
        let outer = std::mem::replace(&mut self.is_guarded, true);
        let wire = self.wire(tree);
        self.is_guarded = outer;
        wire
    }

    fn knob(&self, name: &str) -> Option<usize> {
        self.knobs.iter().position(|knob| knob.name() == name)
    }

    fn named(&mut self, at: usize, name: &str) -> Result<usize, Fault> {
        if let Some(local) = self.local(name) {
            return Ok(local.wire);
        }
        if let Some(knob) = self.knob(name) {
            return Ok(*self.inputs[knob].get_or_insert_with(|| {
                let key = TableKey::new(&self.knobs[knob], &self.words, String::new);
                let table = Table::find(key.as_ref(), &mut self.words).unwrap_or_else(|| {
                    let values = self.knobs[knob].values().iter();
                    let scalars = values.map(|value| self.words.scalar(value)).collect();
                    Table::new(key, scalars, &mut self.words)
                });
                self.circuit.add(Gate::Input { knob, table })
            }));
        }
        if let Some(value) = constant(self.constants, name) {
            return Ok(self.constant(value));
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

    /// Each operand is its place in the text and its wire.
    pub(super) fn join(
        &mut self,
        operator: Operator,
        left: (usize, usize),
        right: (usize, usize),
    ) -> Result<usize, Fault> {
        for (at, wire) in [left, right] {
            if !self.is_guarded && !operator.takes_words() && self.circuit.is_word(wire) {
                return fault(at, IS_A_WORD);
            }
        }
        Ok(self.circuit.add(Gate::Binary(operator, [left.1, right.1])))
    }

    fn comparison(
        &mut self,
        first: &'a Tree,
        rest: &'a [(Relation, Tree)],
    ) -> Result<usize, Fault> {
        let mut left = (first.at, self.wire(first)?);
        let mut links = Vec::new();
        for (step, (relation, right)) in rest.iter().enumerate() {
            links.push(match relation {
                Relation::Order(order) => {
                    let right = (right.at, self.wire(right)?);
                    self.join(*order, std::mem::replace(&mut left, right), right)?
                }
                _ if step + 1 < rest.len() => return fault(right.at, "a list cannot be compared"),
                Relation::In | Relation::NotIn => {
                    let members = self.members(right)?;
                    let found = self.contains(&members, left.1);
                    match relation {
                        Relation::In => found,
                        _ => self.circuit.add(Gate::Unary(Unary::Not, found)),
                    }
                }
            });
        }
        Ok(self.circuit.reduce(Operator::And, links[0], &links[1..]))
    }
}
