//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use kerntune_db::DbError;
use kerntune_kernels::PlanError;
use kerntune_space::{ScheduleError, WorkloadError};

/// How a call ended. After any but `KERNTUNE_STATUS_OK`, `kerntune_last_error` says why.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KerntuneStatus {
    Ok = 0,
    /// A pointer is null, or text is not UTF-8.
    Argument = 1,
    /// The database is missing, can't be read, is another kind of file, or has a newer format.
    Database = 2,
    /// The workload's line is wrong, or has no kernel.
    Workload = 3,
    /// The schedule is not in the workload's space, or the workload has no space.
    Schedule = 4,
    /// A tensor or the scratch memory is missing, is not wanted, or has a wrong size, place or value.
    Tensor = 5,
    /// There is no memory for the packed weights.
    Memory = 6,
    /// A bug in kerntune.
    Internal = 7,
}

pub(crate) struct Error(KerntuneStatus, String);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl KerntuneStatus {
    pub(crate) fn because(self, cause: impl Display) -> Error {
        Error(self, cause.to_string())
    }
}

impl From<DbError> for Error {
    fn from(error: DbError) -> Self {
        KerntuneStatus::Database.because(error)
    }
}

impl From<WorkloadError> for Error {
    fn from(error: WorkloadError) -> Self {
        KerntuneStatus::Workload.because(error)
    }
}

impl From<ScheduleError> for Error {
    fn from(error: ScheduleError) -> Self {
        KerntuneStatus::Schedule.because(error)
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        let status = match error {
            PlanError::NotBuiltIn(_) | PlanError::Range(_) => KerntuneStatus::Workload,
            PlanError::Schedule(_) => KerntuneStatus::Schedule,
            PlanError::Memory(_) => KerntuneStatus::Memory,
            _ => KerntuneStatus::Tensor,
        };
        status.because(error)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's latest failed call failed. It lasts until the thread's next failure.
#[unsafe(no_mangle)]
extern "C" fn kerntune_last_error() -> *const c_char {
    // A handler that runs at a thread's exit may find the message gone.
    (LAST_ERROR.try_with(|message| message.borrow().as_ptr())).unwrap_or(c"".as_ptr())
}

/// Runs the body of a call, so that no panic leaves it.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> KerntuneStatus {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
        Err(KerntuneStatus::Internal.because(format_args!("a bug in kerntune: {text}")))
    });
    let Err(Error(status, message)) = outcome else {
        return KerntuneStatus::Ok;
    };
    _ = LAST_ERROR.try_with(|last| last.replace(c_text(message)));
    status
}

pub(crate) fn c_text(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(|| panic!("{}\0", 7)), KerntuneStatus::Internal);
        LAST_ERROR.with_borrow(|message| assert_eq!(&**message, c"a bug in kerntune: 7\\0"));
    }
}
