//! A mistake in an expression, and its place.

use std::fmt;

/// What is wrong at a byte of an expression.
pub(super) struct Fault {
    at: usize,
    cause: String,
}

pub(super) fn fault<T>(at: usize, cause: impl Into<String>) -> Result<T, Fault> {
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
    pub(super) fn new(text: &str, fault: Fault) -> Self {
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
