//! What kerntune's other crates need from this one. It is not stable: any release may change it.

// For `kerntune simulate`.
pub use crate::recorded::{Score, simulate};
// For the reader of workload tables.
pub use crate::sheet::{SEPARATORS, SheetRow, first_rows, is_among, is_error, rows, words};
// For whatever times a call, and sums up its samples.
pub use crate::batch::time_batch;
pub use crate::statistics::{Summary, median};
// For `kerntune compare`.
pub use crate::compare::{Comparison, Difference, Verdict};
// For `kerntune report`.
pub use crate::history::{History, TaskHistory, TrialHistory};
// For the `--strategy` flag.
pub use crate::strategy::STRATEGIES;
// For the schedules that are confirmed inside a model.
pub use crate::rehearsed::store_rehearsed;
pub use crate::statistics::paired_ratio;
