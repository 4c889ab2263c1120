//! Workloads, schedule rules and search spaces for kerntune.

mod condition;
mod knob;
mod schedule;
mod space;

pub use condition::ExpressionError;
pub use knob::{Knob, Value};
pub use schedule::{Schedule, ScheduleError};
pub use space::{Space, SpaceBuilder, SpaceError};
