//! Small models, from their files to their workloads.

mod activations;
mod dense;
mod fixture;
mod fusion;
mod naive;
mod quantised;
mod reading;
mod running;
mod shapes;
mod weights;
mod writer;
