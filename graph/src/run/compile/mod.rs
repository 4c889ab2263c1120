//! Turns a stretch's nodes into steps, for one set of input shapes.

mod arithmetic;
mod attention;
mod builder;
mod byte_taps;
mod coded;
mod joined;
mod layer;
mod moves;
mod nodes;
mod quantised;
mod resize;
mod weights;

pub(super) use nodes::compile;
pub(super) use weights::Packings;
