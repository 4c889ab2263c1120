//! What kerntune's other crates need from this one. It is not stable: any release may change it.

// For every reader of users' files.
pub use crate::text::{TextError, read_text, without_bom};
// For the database: which stored targets are a machine's own.
pub use crate::target::{is_same_cpu, own_rank};
// For the readers of tables.
pub use crate::workload::line::has_thousands;
