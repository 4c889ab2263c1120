//! What kerntune's other crates need from this one. It is not stable: any release may change it.

// For every reader of users' files.
pub use crate::text::{TextError, read_text, without_bom};
// For the database: which stored targets are a machine's own.
pub use crate::target::{is_same_cpu, is_same_kind, own_rank};
// For the GPU's crate.
pub use crate::target::GpuLimits;
// For the readers of tables.
pub use crate::workload::line::has_thousands;
// For the C header that a database exports.
pub use crate::condition::ARITHMETIC_IN_C;
pub use crate::space::{conditions_in_c, intended_default};
// For the database: what a file of format 1 may hold.
pub use crate::condition::{condition_fits_format_1, values_fit_format_1};

// For the CPU's and the GPU's kernels.
pub use crate::element::Number;
pub use crate::weights::WeightViews;

/// Whether a line that starts with this word is of a built-in rule.
pub fn is_builtin_rule(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let name = word.trim_start_matches("meta_schedule.");
    crate::rules::RULES.iter().any(|rule| rule.name == name)
}
// For the search.
pub use crate::space::Points;
