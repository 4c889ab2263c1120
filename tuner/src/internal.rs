//! What kerntune's other crates need from this one. It is not stable: any release may change it.

// For `kerntune simulate`.
pub use crate::recorded::{Score, simulate};
// For the reader of workload tables.
pub use crate::sheet::{MOST_TITLE_ROWS, SEPARATORS, SheetRow, is_error, rows, words};
