//! Why a workload line was refused.

/// Why a workload was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WorkloadError {
    /// The first word names no built-in rule.
    #[error("unknown rule `{rule}`; {hint}")]
    #[non_exhaustive]
    UnknownRule {
        /// The word.
        rule: String,
        /// What would be right.
        hint: String,
    },
    /// The rule has no such key.
    #[error("`{rule}` has no key `{key}`; {hint}")]
    #[non_exhaustive]
    UnknownKey {
        /// The rule.
        rule: String,
        /// The key.
        key: String,
        /// What would be right.
        hint: String,
    },
    /// A key has a value that it can't have.
    #[error("`{key}={value}`: {cause}")]
    #[non_exhaustive]
    Value {
        /// The key.
        key: String,
        /// Its value, as written.
        value: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The line is malformed, or its keys don't fit together.
    #[error("{cause}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong.
        cause: String,
    },
}

impl WorkloadError {
    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid {
            cause: cause.into(),
        }
    }
}
