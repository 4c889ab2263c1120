//! What kerntune's other crates and the tests need from this crate. It is not stable: any release may change it.

pub use crate::buffer::Buffer;
pub use crate::caches::l2_bytes;
pub use crate::element::Tensor;
#[cfg(feature = "dense")]
pub use crate::elementwise::{ByteOp, Bytewise, Combine, Elementwise, Resample, Rounding, Sample};
pub use crate::evaluate::evaluate;
#[cfg(feature = "trial")]
pub use crate::peak::run_peak_loop;
#[cfg(feature = "trial")]
pub use crate::trial::{Data, Mismatch, Trial, TrialError};
pub use crate::weights::PackedCopies;
