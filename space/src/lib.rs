//! What can be chosen in kerntune: workloads, targets, knobs, schedules and their spaces.
//!
//! A [`Workload`] names a rule and a shape. On a [`Target`] it has a [`Space`] of [`Schedule`]s,
//! each of which gives every [`Knob`] a value. [`Space::builder`] makes a space for your own rule.
//!
//! ```
//! use kerntune_space::{Target, Workload};
//!
//! let workload: Workload = "depthwise_conv shape=1x56x56x144 kernel=3x3 pad=1".parse()?;
//! let space = workload.space(&Target::host()).expect("a built-in rule");
//! assert!(space.iter().any(|schedule| schedule == *space.default_schedule()));
//! # Ok::<(), kerntune_space::WorkloadError>(())
//! ```

mod condition;
mod element;
mod epilogue;
mod hint;
pub mod internal;
mod knob;
mod op;
mod operator;
mod rules;
mod schedule;
mod space;
mod target;
mod tensor;
mod text;
mod view;
mod weights;
mod workload;

pub use condition::ExpressionError;
pub use element::Element;
pub use epilogue::{Activation, Residual};
pub use knob::{Knob, Value};
pub use operator::Cost;
pub use schedule::{Schedule, ScheduleError};
pub use space::{Space, SpaceBuilder, SpaceError};
pub use target::{Cache, Gpu, Isa, Objective, Target};
pub use tensor::{Dtype, Layout, TensorSpec};
pub use view::{View, ViewMut};
pub use weights::Weights;
pub use workload::{Workload, WorkloadBuilder, WorkloadError};
