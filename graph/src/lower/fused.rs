//! A layer as the executor sees it.

use kerntune_space::Workload;

use crate::fuse::{Effect, Flow, Match};

/// A node that starts a layer, with the patterns that its kernel applies after it.
pub(crate) struct Fused {
    pub(crate) head: usize,
    pub(crate) matches: Vec<Match>,
    pub(crate) workload: Workload,
    pub(super) count: u32,
    /// The products whose filters follow its own in the workload.
    pub(crate) siblings: Vec<Fused>,
}

impl Fused {
    /// Itself and its siblings.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.siblings)
    }

    /// The nodes of all its members.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = usize> {
        self.members().flat_map(|member| {
            let fused = member.matches.iter().flat_map(|found| &found.nodes);
            [member.head].into_iter().chain(fused.copied())
        })
    }

    /// The node that gives its own result.
    pub(crate) fn last(&self) -> usize {
        self.matches.last().map_or(self.head, Match::last)
    }

    pub(super) fn is_second_addend(&self, flow: &Flow) -> bool {
        let mut last = self.head;
        self.matches.iter().any(|found| {
            let tail = flow.call(last).node.outputs.first();
            last = found.last();
            found.effects == [Effect::Residual] && flow.call(last).node.inputs.get(1) == tail
        })
    }
}
