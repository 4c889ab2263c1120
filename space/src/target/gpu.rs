//! What tells one GPU from another, and the limits that its spaces must keep.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A GPU as a [`Target`](crate::Target) holds it. `kerntune_gpu::target` reads one from a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gpu {
    adapter: String,
    driver: String,
    software: bool,
    /// The most threads in a workgroup.
    pub(crate) workgroup: u32,
    /// The memory that a workgroup shares.
    pub(crate) shared_bytes: u32,
    /// The fewest threads in a subgroup; zero where a shader can't use subgroups.
    pub(crate) subgroup: u32,
    /// Whether reductions have the `finish` knob, as they do on Vulkan.
    pub(crate) fences: bool,
}

impl Gpu {
    /// A GPU with no subgroups or fences, and the limits that every Vulkan device meets.
    pub fn new(adapter: impl Into<String>, driver: impl Into<String>, software: bool) -> Self {
        Self {
            adapter: adapter.into(),
            driver: driver.into(),
            software,
            workgroup: 128,
            shared_bytes: 16384,
            subgroup: 0,
            fences: false,
        }
    }

    /// The adapter's name.
    pub fn adapter(&self) -> &str {
        &self.adapter
    }

    /// The graphics API, and the driver's name and version.
    pub fn driver(&self) -> &str {
        &self.driver
    }

    /// Whether a CPU plays the GPU's part, so that its times say nothing of real hardware.
    pub fn is_software(&self) -> bool {
        self.software
    }
}

/// For the crate that asks a device for its limits.
pub trait GpuLimits {
    /// Sets the most threads of a workgroup, its shared memory, the fewest threads of a subgroup,
    /// and whether it has fences.
    #[must_use]
    fn with_limits(self, workgroup: u32, shared_bytes: u32, subgroup: u32, fences: bool) -> Self;
}

impl GpuLimits for Gpu {
    fn with_limits(self, workgroup: u32, shared_bytes: u32, subgroup: u32, fences: bool) -> Self {
        Self {
            workgroup,
            shared_bytes,
            subgroup,
            fences,
            ..self
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.software { "software " } else { "" };
        write!(f, "{kind}GPU {}, {}", self.adapter, self.driver)
    }
}
