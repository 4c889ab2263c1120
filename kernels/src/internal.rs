//! What `kerntune-measure` and the tests need from this crate. It is not stable: any release may change it.

pub use crate::element::Tensor;
pub use crate::evaluate::evaluate;
#[cfg(feature = "trial")]
pub use crate::peak::run_peak_loop;
#[cfg(feature = "trial")]
pub use crate::trial::{Data, Mismatch, Trial, TrialError};
