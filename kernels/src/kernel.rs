//! What a family of operators gives to a plan.

use kerntune_space::{Schedule, Target, View};

use crate::threads::Threads;
use crate::{PlanError, SharedWeights};

/// The kernels of one variant of `Op`.
pub(crate) trait Family {
    /// Lays out the loops of a schedule, and packs the weights.
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError>;

    /// Whether the kernel heeds the row stride of this tensor: an input's number, or the next for
    /// the output. Any other tensor with gaps reaches it as a copy with none.
    fn takes_row_stride(&self, _schedule: &Schedule, _tensor: usize) -> bool {
        false
    }

    /// The plain definition.
    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference;
}

/// What a kernel is made from. All of it has been checked against the operator.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) schedule: &'a Schedule,
    pub(crate) target: &'a Target,
    pub(crate) weights: &'a SharedWeights<'a>,
    /// The elements from one row to the next, of each input and then of the output.
    pub(crate) row_strides: &'a [usize],
}

/// The loops of one schedule.
pub(crate) trait Kernel: Send + Sync {
    /// The scratch memory that `run` needs.
    fn scratch_bytes(&self) -> usize;

    /// What the kernel reads besides its inputs, for a cold trial to evict.
    #[cfg_attr(not(feature = "trial"), allow(dead_code))]
    fn constants(&self) -> &[u8] {
        &[]
    }

    /// The outputs along each spatial axis that share an error bound, as those of a Winograd tile do.
    #[cfg_attr(not(feature = "trial"), allow(dead_code))]
    fn error_tile(&self) -> [usize; 3] {
        [1; 3]
    }

    /// # Safety
    /// The inputs and the output must have the operator's types, and hold all of its rows at the
    /// [`Request`]'s strides. The scratch memory must be `scratch_bytes` long, and start on a cache line.
    unsafe fn run(&self, call: Call<'_>);
}

/// The arguments of one run.
pub(crate) struct Call<'a> {
    pub(crate) inputs: &'a [View<'a>],
    pub(crate) output: &'a mut [u8],
    pub(crate) scratch: &'a mut [u8],
    pub(crate) threads: &'a dyn Threads,
}
