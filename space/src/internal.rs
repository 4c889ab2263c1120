//! What kerntune's other crates need from this one. It is not stable: any release may change it.

// For all of them.
pub use crate::workload::details::WorkloadDetails;

// For the readers of users' files and tables.
pub use crate::rules::{builtin_keys, is_builtin_rule};
pub use crate::text::{TextError, read_text, without_bom};
pub use crate::workload::line::has_thousands;

// For the database: which stored targets are a machine's own, what format 1 may hold, and the C header.
pub use crate::condition::{ARITHMETIC_IN_C, condition_fits_format_1, values_fit_format_1};
pub use crate::space::{conditions_in_c, intended_default};
pub use crate::target::{is_same_cpu, is_same_kind, own_rank};

// For models.
pub use crate::workload::CHAIN_RULE;

// For the search.
pub use crate::space::Points;

// For the CPU's and the GPU's kernels.
pub use crate::element::Number;
pub use crate::target::GpuLimits;
pub use crate::weights::WeightViews;

/// What a built-in workload computes.
pub mod op {
    pub use crate::op::*;
}

/// Each family's tiles and typed schedules.
pub mod rules {
    pub use crate::rules::*;
}
pub use crate::condition::Requirement;
