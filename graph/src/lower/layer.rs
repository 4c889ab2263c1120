//! A layer as users see it.

use kerntune_space::Workload;

/// The nodes that one kernel computes.
#[derive(Clone, Debug)]
pub struct Layer {
    pub(super) workload: Workload,
    pub(super) count: u32,
    pub(super) nodes: Vec<String>,
}

impl Layer {
    /// What the kernel computes.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// How often the kernel runs: once, or for a batched product once for each second matrix.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The names of its nodes, in order. A node with no name goes by its first output.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }
}
