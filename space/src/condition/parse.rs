//! Parses an expression to a tree, with Python's precedence.

use super::lex::{Token, tokens};
use super::scalar::Operator;
use super::{Fault, Scalar, fault};
use crate::knob::Value;

/// The deepest that brackets, signs and powers may nest.
const MAX_NESTING: usize = 32;

pub(super) struct Tree {
    /// The byte that an error about this part points at.
    pub(super) at: usize,
    pub(super) form: Form,
}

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
    Call(String, Vec<Tree>),
    Index(Box<[Tree; 2]>),
    List(Vec<Tree>),
    Comprehension(Box<Tree>, Vec<Clause>),
}

#[derive(Clone, Copy)]
pub(super) enum Relation {
    Order(Operator),
    In,
    NotIn,
}

pub(super) enum Clause {
    For(String, Tree),
    If(Tree),
}

const ORDERS: [(&str, Operator); 6] = [
    ("<", Operator::Less),
    ("<=", Operator::LessOrEqual),
    (">", Operator::Greater),
    (">=", Operator::GreaterOrEqual),
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
];

pub(super) fn parse(text: &str, max_length: usize) -> Result<Tree, Fault> {
    if let Some((at, _)) = text.char_indices().nth(max_length) {
        return fault(
            at,
            format!("this is longer than the limit of {max_length} characters"),
        );
    }
    let mut tokens = tokens(text)?;
    tokens.reverse();
    let mut parser = Parser { tokens, depth: 0 };
    let tree = parser.expression()?;
    match parser.peek() {
        Token::End => Ok(tree),
        _ => parser.expected("an operator"),
    }
}

struct Parser<'a> {
    /// The next token is the last. [`Token::End`] is never taken.
    tokens: Vec<(usize, Token<'a>)>,
    depth: usize,
}

type Parsed = Result<Tree, Fault>;

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        self.tokens.last().map_or(&Token::End, |(_, token)| token)
    }

    fn at(&self) -> usize {
        self.tokens.last().map_or(0, |(at, _)| *at)
    }

    fn eat(&mut self, sign: &'static str) -> bool {
        self.tokens
            .pop_if(|(_, token)| *token == Token::Sign(sign))
            .is_some()
    }

    fn eat_any(&mut self, signs: &[(&'static str, Operator)]) -> Option<Operator> {
        signs
            .iter()
            .find(|(sign, _)| self.eat(sign))
            .map(|(_, operator)| *operator)
    }

    fn expect(&mut self, sign: &'static str) -> Result<(), Fault> {
        if self.eat(sign) {
            Ok(())
        } else {
            self.expected(&format!("`{sign}`"))
        }
    }

    fn expected<T>(&self, what: &str) -> Result<T, Fault> {
        let found = match self.peek() {
            Token::Number(_) => "a number".into(),
            Token::Text(_) => "a string".into(),
            Token::Name(text) | Token::Sign(text) => format!("`{text}`"),
            Token::End => "the end".into(),
        };
        fault(self.at(), format!("expected {what}, found {found}"))
    }

    fn nested(&mut self, part: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_NESTING {
            return fault(
                self.at(),
                format!("this nests deeper than the limit of {MAX_NESTING}"),
            );
        }
        self.depth += 1;
        let tree = part(self);
        self.depth -= 1;
        tree
    }

    fn expression(&mut self) -> Parsed {
        let then = self.disjunction()?;
        if !self.eat("if") {
            return Ok(then);
        }
        let test = self.disjunction()?;
        self.expect("else")?;
        let otherwise = self.nested(Self::expression)?;
        Ok(Tree {
            at: then.at,
            form: Form::Choice(Box::new([test, then, otherwise])),
        })
    }

    fn chain(
        &mut self,
        signs: &[(&'static str, Operator)],
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(operator) = self.eat_any(signs) {
            rest.push((operator, operand(self)?));
        }
        Ok(chained(first, rest))
    }

    fn disjunction(&mut self) -> Parsed {
        self.chain(&[("or", Operator::Or)], |parser| {
            parser.chain(&[("and", Operator::And)], Self::negation)
        })
    }

    fn negation(&mut self) -> Parsed {
        let at = self.at();
        if self.eat("not") {
            return Ok(Tree {
                at,
                form: Form::Not(self.nested(Self::negation)?.into()),
            });
        }
        let first = self.sum()?;
        let mut rest = Vec::new();
        loop {
            let relation = if let Some(order) = self.eat_any(&ORDERS) {
                Relation::Order(order)
            } else if self.eat("in") {
                Relation::In
            } else if self.eat("not") {
                self.expect("in")?;
                Relation::NotIn
            } else if rest.is_empty() {
                return Ok(first);
            } else {
                return Ok(Tree {
                    at,
                    form: Form::Comparison(first.into(), rest),
                });
            };
            rest.push((relation, self.sum()?));
        }
    }

    fn sum(&mut self) -> Parsed {
        use Operator::{Add, Divide, FloorDivide, Modulo, Multiply, Subtract};
        self.chain(&[("+", Add), ("-", Subtract)], |parser| {
            let signs = [
                ("*", Multiply),
                ("/", Divide),
                ("//", FloorDivide),
                ("%", Modulo),
            ];
            parser.chain(&signs, Self::signed)
        })
    }

    fn signed(&mut self) -> Parsed {
        let at = self.at();
        let (first, operator) =
            match self.eat_any(&[("+", Operator::Add), ("-", Operator::Subtract)]) {
                Some(sign) => (
                    Tree {
                        at,
                        form: Form::Number(Scalar::Int(0)),
                    },
                    sign,
                ),
                None => {
                    let base = self.indexed()?;
                    if !self.eat("**") {
                        return Ok(base);
                    }
                    (base, Operator::Power)
                }
            };
        Ok(chained(first, vec![(operator, self.nested(Self::signed)?)]))
    }

    fn indexed(&mut self) -> Parsed {
        let whole = self.atom()?;
        if !self.eat("[") {
            return Ok(whole);
        }
        let index = self.nested(Self::expression)?;
        self.expect("]")?;
        Ok(Tree {
            at: whole.at,
            form: Form::Index(Box::new([whole, index])),
        })
    }

    fn atom(&mut self) -> Parsed {
        let at = self.at();
        for (open, close) in [("(", ")"), ("[", "]"), ("{", "}")] {
            if self.eat(open) {
                return self.nested(|parser| parser.bracketed(at, close, open == "("));
            }
        }
        let form = match self.peek().clone() {
            Token::Number(number) => Form::Number(number),
            Token::Text(word) => Form::Literal(word.into()),
            Token::Name("True" | "true") => Form::Literal(true.into()),
            Token::Name("False" | "false") => Form::Literal(false.into()),
            Token::Name(name) => Form::Name(name.into()),
            Token::Sign(_) | Token::End => return self.expected("a value"),
        };
        self.tokens.pop();
        let form = match form {
            Form::Name(name) if self.eat("(") => {
                match self.nested(|parser| parser.bracketed(at, ")", false))? {
                    Tree {
                        form: Form::List(arguments),
                        ..
                    } => Form::Call(name, arguments),
                    comprehension => Form::Call(name, vec![comprehension]),
                }
            }
            form => form,
        };
        Ok(Tree { at, form })
    }

    /// What follows an opening bracket. Where it `groups`, one item with no comma is no list.
    fn bracketed(&mut self, at: usize, close: &'static str, groups: bool) -> Parsed {
        let mut items = Vec::new();
        while !self.eat(close) {
            let item = self.expression()?;
            if items.is_empty() && *self.peek() == Token::Sign("for") {
                let clauses = self.clauses(close)?;
                return Ok(Tree {
                    at,
                    form: Form::Comprehension(item.into(), clauses),
                });
            }
            if groups && items.is_empty() && self.eat(close) {
                return Ok(item);
            }
            items.push(item);
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(Tree {
            at,
            form: Form::List(items),
        })
    }

    fn clauses(&mut self, close: &'static str) -> Result<Vec<Clause>, Fault> {
        let mut clauses = Vec::new();
        while clauses.len() < MAX_NESTING {
            if self.eat("for") {
                let &Token::Name(name) = self.peek() else {
                    return self.expected("a name");
                };
                self.tokens.pop();
                self.expect("in")?;
                clauses.push(Clause::For(name.into(), self.disjunction()?));
            } else if self.eat("if") {
                clauses.push(Clause::If(self.disjunction()?));
            } else {
                break;
            }
        }
        self.expect(close)?;
        Ok(clauses)
    }
}

fn chained(first: Tree, rest: Vec<(Operator, Tree)>) -> Tree {
    if rest.is_empty() {
        first
    } else {
        Tree {
            at: first.at,
            form: Form::Chain(first.into(), rest),
        }
    }
}
