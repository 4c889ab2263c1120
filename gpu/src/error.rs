//! Why a device could not be opened, or a plan not made or bound.

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::Op;
use kerntune_space::internal::rules::gpu::Family;
use kerntune_space::{ScheduleError, Workload};

/// Why a device could not be opened, or a plan not made or bound.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// No driver offers an adapter.
    #[error(
        "found no GPU. Install your card's Vulkan driver and the Vulkan loader (Debian's libvulkan1); \
         Debian's mesa-vulkan-drivers has those of AMD and Intel, and a software device for tests"
    )]
    NoAdapter,
    /// `WGPU_ADAPTER_NAME` matches none of the adapters.
    #[error("WGPU_ADAPTER_NAME is `{wanted}`, and the adapters are: {}", .found.join("; "))]
    #[non_exhaustive]
    NoSuchAdapter {
        /// The variable's value.
        wanted: String,
        /// The adapters' names.
        found: Vec<String>,
    },
    /// The device refused a request, ran out of memory or was lost.
    #[error("the GPU failed: {0}")]
    Device(String),
    /// There is no GPU kernel for the workload, for this reason.
    #[error("the GPU has no kernel for it: {0}")]
    Unsupported(&'static str),
    /// The workload has a range of extents.
    #[error("`{0}` has a range of extents, and a kernel runs one shape")]
    Range(Workload),
    /// The schedule is outside the workload's space on this device.
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// A piece of the workload that can't be split is past one of the device's limits.
    #[error("{what} must fit in the device's limit of {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// Which piece.
        what: &'static str,
        /// The limit on a buffer or a binding.
        limit: u64,
    },
    /// The weights, the bias or a buffer don't fit the workload.
    #[error("the {name} {cause}")]
    #[non_exhaustive]
    Tensor {
        /// Which tensor.
        name: &'static str,
        /// What is wrong with it.
        cause: String,
    },
}

impl GpuError {
    pub(crate) fn device(cause: impl ToString) -> Self {
        Self::Device(cause.to_string())
    }
}

/// The operator of `workload` and the family of its shaders, where it has any.
pub(crate) fn supported(workload: &Workload) -> Result<(&Op, Family<'_>), GpuError> {
    let op = (workload.op()).ok_or(GpuError::Unsupported("its rule is not built in"))?;
    Ok((op, Family::of(op).map_err(GpuError::Unsupported)?))
}
