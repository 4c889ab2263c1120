//! What a pattern gives back.

use crate::graph::Attribute;

/// A pattern that was found.
pub(super) struct Replacement {
    /// The last in the graph gives the result.
    pub(super) nodes: Vec<usize>,
    pub(super) op: &'static str,
    pub(super) inputs: Vec<String>,
    pub(super) attributes: Vec<(&'static str, Attribute)>,
}
