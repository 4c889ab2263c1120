//! The part of Python in which conditions and lists of values are written.
//!
//! Text is parsed to a tree. A list is evaluated from its tree; conditions are compiled to one flat
//! [`Circuit`], which can be evaluated a knob at a time.

mod circuit;
mod compile;
mod evaluate;
mod in_c;
mod lex;
mod parse;
mod scalar;
mod sieve;

use std::collections::BTreeMap;
use std::fmt;

use crate::knob::Value;
pub(crate) use circuit::{Circuit, Stages};
pub(crate) use compile::compile;
pub(crate) use evaluate::{is_list, list};
pub(crate) use in_c::in_c;
pub(crate) use lex::is_name;
pub(crate) use scalar::Scalar;
pub(crate) use sieve::{LANES, Sieve};

/// The values that a condition may name besides the knobs.
pub(crate) type Constants = BTreeMap<String, Value>;

/// A workload's keys are in lower case, however the user writes them.
pub(crate) fn constant<'a>(constants: &'a Constants, name: &str) -> Option<&'a Value> {
    constants
        .get(name)
        .or_else(|| constants.get(&name.to_lowercase()))
}

/// What is wrong at a byte of an expression.
struct Fault {
    at: usize,
    cause: String,
}

fn fault<T>(at: usize, cause: impl Into<String>) -> Result<T, Fault> {
    Err(Fault {
        at,
        cause: cause.into(),
    })
}

/// A mistake in a condition or a list of values. It prints with a mark under the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpressionError {
    column: usize,
    cause: String,
    excerpt: String,
}

impl ExpressionError {
    fn new(text: &str, fault: Fault) -> Self {
        const CONTEXT: usize = 60;
        let before = text[..fault.at].chars().count();
        let skipped = before.saturating_sub(CONTEXT);
        let shown = text.chars().skip(skipped).take(2 * CONTEXT);
        let line: String = shown
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let excerpt = format!("    {line}\n    {}^", " ".repeat(before - skipped));
        ExpressionError {
            column: before + 1,
            cause: fault.cause,
            excerpt,
        }
    }

    /// The character at which the mistake stands, counted from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for ExpressionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "column {}: {}\n{}",
            self.column, self.cause, self.excerpt
        )
    }
}

impl std::error::Error for ExpressionError {}
