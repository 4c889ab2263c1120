//! A layer as its first node gives it, before any fusion.

use kerntune_space::WorkloadBuilder;

use crate::fuse::{Effect, Epilogue};
use crate::shapes::{Int, Known};

pub(super) struct Draft {
    pub(super) builder: WorkloadBuilder,
    pub(super) count: u32,
    /// If its kernel can apply more: the epilogue so far, and the axis of the output's channels, where the last is 1.
    pub(super) epilogue: Option<(Epilogue, usize)>,
}

impl From<WorkloadBuilder> for Draft {
    fn from(builder: WorkloadBuilder) -> Self {
        Self {
            builder,
            count: 1,
            epilogue: None,
        }
    }
}

impl Draft {
    /// Adds what the node itself applies to its sums. `None` is something that no kernel has.
    /// Where the kernel can't finish the node, it computes only the sums, and nothing after it is fused.
    pub(super) fn then(self, effects: Option<Vec<Effect>>) -> Self {
        let epilogue =
            (self.epilogue).and_then(|(epilogue, axis)| Some((epilogue.then(&effects?)?, axis)));
        Self { epilogue, ..self }
    }
}

/// Numbers as a workload takes them.
pub(super) fn sizes(numbers: impl IntoIterator<Item = Int>) -> Known<Vec<usize>> {
    numbers.into_iter().map(size).collect()
}

pub(super) fn size(number: Int) -> Known<usize> {
    number
        .try_into()
        .map_err(|_| format!("{number} can't be a size").into())
}
