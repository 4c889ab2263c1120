//! The part of Python in which conditions and lists of values are written.
//!
//! Text is parsed to a tree. A list is evaluated from its tree; conditions are compiled to one flat
//! [`Circuit`], which can be evaluated a knob at a time.

mod circuit;
mod compile;
mod constants;
mod error;
mod evaluate;
mod format;
mod function;
mod in_c;
mod lex;
mod lists;
mod operator;
mod parse;
mod prefilter;
mod requirement;
mod scalar;
mod table;
mod tree;
mod unroll;
mod words;

pub(crate) use circuit::{Circuit, Stages};
pub(crate) use compile::compile;
pub(crate) use constants::{Constants, constant};
pub use error::ExpressionError;
pub use format::{condition_fits_format_1, values_fit_format_1};
pub use in_c::ARITHMETIC_IN_C;
pub(crate) use in_c::in_c;
pub(crate) use lex::is_name;
pub(crate) use lists::{is_list, list};
pub(crate) use prefilter::{LANES, Prefilter};
pub use requirement::Requirement;
pub(crate) use scalar::Scalar;
