//! An expression, parsed.

use super::operator::Operator;
use super::scalar::Scalar;
use crate::knob::Value;

#[derive(Debug)]
pub(super) struct Tree {
    /// The byte that an error about this part points at.
    pub(super) at: usize,
    pub(super) form: Form,
}

#[derive(Debug)]
pub(super) enum Form {
    Number(Scalar),
    /// A string or a boolean.
    Literal(Value),
    Name(String),
    Not(Box<Tree>),
    /// Operators that apply from left to right. Being flat, a long sum is no deep tree.
    Chain(Box<Tree>, Vec<(Operator, Tree)>),
    /// `a < b <= c`, which is `a < b and b <= c`.
    Comparison(Box<Tree>, Vec<(Relation, Tree)>),
    /// The test, the value where it holds, and the value otherwise.
    Choice(Box<[Tree; 3]>),
    /// A method's name starts with a dot, and its first argument is what it is called on.
    Call(String, Vec<Tree>),
    Index(Box<[Tree; 2]>),
    List(Vec<Tree>),
    Comprehension(Box<Tree>, Vec<Clause>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Relation {
    Order(Operator),
    In,
    NotIn,
}

#[derive(Debug)]
pub(super) enum Clause {
    For(String, Tree),
    If(Tree),
}

impl Tree {
    /// Whether it is one value, which may have parts, where a list could stand too.
    pub(super) fn may_be_word(&self) -> bool {
        match &self.form {
            Form::Name(_) | Form::Literal(_) | Form::Index(_) | Form::Choice(_) => true,
            Form::Call(name, _) => name == "bin",
            _ => false,
        }
    }

    /// Adds every name that it reads, less the variables of its own comprehensions.
    pub(super) fn free_names<'a>(&'a self, names: &mut Vec<&'a str>) {
        let mut all = |trees: &'a [Tree]| trees.iter().for_each(|tree| tree.free_names(names));
        match &self.form {
            Form::Number(_) | Form::Literal(_) => {}
            Form::Name(name) => names.push(name),
            Form::Not(inner) => inner.free_names(names),
            Form::Choice(parts) => all(&**parts),
            Form::Index(parts) => all(&**parts),
            Form::Call(_, items) | Form::List(items) => all(items),
            Form::Chain(first, rest) => {
                first.free_names(names);
                rest.iter().for_each(|(_, tree)| tree.free_names(names));
            }
            Form::Comparison(first, rest) => {
                first.free_names(names);
                rest.iter().for_each(|(_, tree)| tree.free_names(names));
            }
            Form::Comprehension(item, clauses) => {
                let mut inner = Vec::new();
                item.free_names(&mut inner);
                for clause in clauses.iter().rev() {
                    match clause {
                        Clause::If(test) => test.free_names(&mut inner),
                        Clause::For(variable, source) => {
                            inner.retain(|name| name != variable);
                            source.free_names(&mut inner);
                        }
                    }
                }
                names.extend(inner);
            }
        }
    }
}
