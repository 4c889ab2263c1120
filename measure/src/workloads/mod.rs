//! Reads WORKLOADS: any mix of lines, files of lines, CSV tables, ONNX models and built-in suites.

mod cells;
mod columns;
mod entry;
mod error;
mod headings;
mod line;
mod reader;
mod rules;
mod shard;
mod suites;
mod table;
mod xnnpack;

pub use entry::{Entry, without_finished};
pub use error::{LineFault, ListError};
pub use reader::{ListReader, Notice};
pub use rules::Rules;
pub use shard::Shard;
