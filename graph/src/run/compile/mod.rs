//! Turns a stretch's nodes into steps, for one set of input shapes.

mod arithmetic;
mod attention;
mod builder;
mod layer;
mod moves;
mod nodes;
mod resize;
mod weights;

pub(super) use nodes::compile;
pub(super) use weights::Packings;
