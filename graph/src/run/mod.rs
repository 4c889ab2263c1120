//! Runs a stretch of a graph on tuned kernels.
//!
//! For each set of input shapes, [`compile`] turns the nodes into steps over strided views,
//! [`in_place`] drops the copies that it can, [`chain`] finds the steps to run a few rows at a time,
//! [`arena`] places the tensors, and [`plan`] builds the kernels.

mod arena;
mod bands;
mod chain;
mod compile;
mod error;
mod in_place;
mod kernel;
mod memory;
mod model;
mod plan;
mod program;
mod rehearsal;
mod schedules;
mod view;

pub use error::RunError;
pub use model::{Model, Settings};
pub use plan::{ModelPlan, StepTime};
pub use program::Port;
pub use rehearsal::{Choice, Rehearsal};
pub use schedules::in_model;
