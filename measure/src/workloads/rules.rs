//! Which rules a list may name.

use kerntune_db::Db;
use kerntune_space::{Workload, WorkloadError};

/// Which rules a list may name. Any other is taken for a mistyped one.
#[derive(Clone, Copy)]
pub enum Rules<'a> {
    /// Those that kerntune has kernels for.
    BuiltIn,
    /// The built-in ones, and users' rules that have a record here.
    In(&'a Db),
    /// Any at all, because the caller defines it.
    Any,
}

impl Rules<'_> {
    pub(super) fn parse(self, line: &str) -> Result<Workload, WorkloadError> {
        let mut parsed = line.parse::<Workload>();
        if let Err(WorkloadError::UnknownRule { hint, .. }) = &mut parsed
            && !hint.ends_with('?')
        {
            hint.push_str(". For a rule of your own, give `tune` its --knob and --run");
        }
        match (&parsed, self) {
            (Err(WorkloadError::UnknownRule { .. }), Self::Any) => Workload::custom(line),
            (Err(WorkloadError::UnknownRule { rule, .. }), Self::In(db))
                if db.records().any(|record| record.workload().rule() == rule) =>
            {
                Workload::custom(line)
            }
            _ => parsed,
        }
    }
}
