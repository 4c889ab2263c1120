//! What the `kerntune` command line needs of this crate besides its API. None of it is stable.

pub use crate::bandwidth::{bandwidths, peak_gflops};
pub use crate::bench::{bench_built_in, bench_program};
pub use crate::check::{Checked, FailedCheck, Selection, check, check_program};
pub use crate::device::{gpu_target, space};
#[cfg(feature = "onnxruntime")]
pub use crate::model::{Agreement, Inputs, ModelFault, ModelSides, Runtime, Sessions};
pub use crate::program::forms::duration;
pub use crate::program::placeholders::{defines, quoted};
pub use crate::rehearse::{Rehearsed, Stage};
pub use crate::run::{Computed, RunError, run};
pub use crate::signals::Signals;
pub use crate::task::{bytes_moved, runnable_space, task_with_priors};
pub use crate::workloads::{
    Entry, LineFault, ListError, ListReader, Notice, Rules, Shard, without_finished,
};
