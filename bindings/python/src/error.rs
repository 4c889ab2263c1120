//! The libraries' errors as the package's exceptions.

use std::fmt::Display;

use pyo3::PyErr;

pyo3::import_exception!(kerntune._errors, UsageError);

/// What the command line would refuse with status 2.
pub(crate) fn usage(cause: impl Display) -> PyErr {
    UsageError::new_err(cause.to_string())
}
