//! The search, statistics and log of kerntune.

mod batch;
mod compare;
mod error;
mod history;
mod kernel;
mod log;
mod measurer;
mod replay;
mod run;
mod search;
mod session;
mod statistics;
mod strategy;
mod task;
mod tuner;

pub use batch::time_batch;
pub use compare::{Comparison, Difference, Verdict};
pub use error::TuneError;
#[doc(hidden)]
pub use history::{History, TaskHistory, TrialHistory};
pub use kernel::Kernel;
pub use measurer::{Cause, Failure, Measurer};
pub use replay::Replay;
pub use run::Progress;
pub use statistics::Summary;
pub use strategy::{Prior, STRATEGIES, UnknownStrategy};
pub use task::{Outcome, Task};
pub use tuner::Tuner;
