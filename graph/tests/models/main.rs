//! Small models, from their files to their workloads.

mod activations;
mod dense;
mod fixture;
mod fusion;
mod reading;
mod shapes;
mod weights;
mod writer;
