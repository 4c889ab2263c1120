//! Parses an expression to a tree, with Python's precedence.

use super::error::{Fault, fault};
use super::lex::{Token, tokens};
use super::operator::Operator;
use super::scalar::Scalar;
use super::tree::{Clause, Form, Relation, Tree};

/// The deepest that brackets, signs and powers may nest.
const MAX_NESTING: usize = 32;

/// The operators that apply from left to right and bind tighter than a comparison, the loosest first.
const LEVELS: [&[(&str, Operator)]; 6] = [
    &[("|", Operator::BitOr)],
    &[("^", Operator::BitXor)],
    &[("&", Operator::BitAnd)],
    &[("<<", Operator::ShiftLeft), (">>", Operator::ShiftRight)],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[
        ("*", Operator::Multiply),
        ("/", Operator::Divide),
        ("//", Operator::FloorDivide),
        ("%", Operator::Modulo),
    ],
];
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
        operand: impl Fn(&mut Self) -> Parsed,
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
        let first = self.level(0)?;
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
            rest.push((relation, self.level(0)?));
        }
    }

    fn level(&mut self, level: usize) -> Parsed {
        match LEVELS.get(level) {
            Some(signs) => self.chain(signs, |parser| parser.level(level + 1)),
            None => self.signed(),
        }
    }

    /// `-x` is `0 - x`, and `~x` is `-1 ^ x`.
    fn signed(&mut self) -> Parsed {
        use Operator::{Add, BitXor, Power, Subtract};
        let at = self.at();
        let (first, operator) = match self.eat_any(&[("+", Add), ("-", Subtract), ("~", BitXor)]) {
            Some(sign) => {
                let form = Form::Number(Scalar::Int(if sign == BitXor { -1 } else { 0 }));
                (Tree { at, form }, sign)
            }
            None => {
                let atom = self.atom()?;
                let base = self.suffixed(atom)?;
                if !self.eat("**") {
                    return Ok(base);
                }
                (base, Power)
            }
        };
        Ok(chained(first, vec![(operator, self.nested(Self::signed)?)]))
    }

    /// Any indices and calls of methods after a value.
    fn suffixed(&mut self, whole: Tree) -> Parsed {
        let at = whole.at;
        let form = if self.eat("[") {
            let index = self.nested(Self::expression)?;
            self.expect("]")?;
            Form::Index(Box::new([whole, index]))
        } else if self.eat(".") {
            let method = format!(".{}", self.name()?);
            self.expect("(")?;
            let arguments = self.arguments(at)?;
            Form::Call(method, [whole].into_iter().chain(arguments).collect())
        } else {
            return Ok(whole);
        };
        self.nested(|parser| parser.suffixed(Tree { at, form }))
    }

    fn name(&mut self) -> Result<&'a str, Fault> {
        let &Token::Name(name) = self.peek() else {
            return self.expected("a name");
        };
        self.tokens.pop();
        Ok(name)
    }

    /// What follows the opening bracket of a call.
    fn arguments(&mut self, at: usize) -> Result<Vec<Tree>, Fault> {
        let inner = self.nested(|parser| parser.bracketed(at, ")", false))?;
        Ok(match inner.form {
            Form::List(arguments) => arguments,
            _ => vec![inner],
        })
    }

    /// What follows `math.`. Its functions are also known without it, and its constants are not.
    fn of_math(&mut self, at: usize) -> Result<Form, Fault> {
        let number = match self.name()? {
            "pi" => std::f64::consts::PI,
            "e" => std::f64::consts::E,
            "inf" => f64::INFINITY,
            function => {
                self.expect("(")?;
                return Ok(Form::Call(function.into(), self.arguments(at)?));
            }
        };
        Ok(Form::Number(Scalar::Float(number)))
    }

    fn atom(&mut self) -> Parsed {
        let at = self.at();
        for (open, close) in [("(", ")"), ("[", "]"), ("{", "}")] {
            if self.eat(open) {
                let inner = self.nested(|parser| parser.bracketed(at, close, open == "("))?;
                if open != "{" {
                    return Ok(inner);
                }
                let form = Form::Call("set".into(), vec![inner]);
                return Ok(Tree { at, form });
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
            Form::Name(name) if name == "math" && self.eat(".") => self.of_math(at)?,
            Form::Name(name) if self.eat("(") => Form::Call(name, self.arguments(at)?),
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
                let name = self.name()?;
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
