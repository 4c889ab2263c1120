//! Finishes split sums with no second pass: the last workgroup to arrive joins the partial sums.
//!
//! It joins them in a fixed order, so the bits don't depend on which that is. None waits for another.

use super::pass::Pass;
use crate::step::Span;
use crate::wgsl::{Gather, each, written};

/// The partial sums that a thread fetches at a time.
const UNROLL: usize = 8;

/// Where the workgroups meet.
#[derive(Clone, Copy)]
pub(super) struct Relay {
    pub(super) partials: Span,
    /// For each tile, the workgroups that have finished. It is zero between calls.
    pub(super) arrivals: Span,
}

impl Pass {
    /// The relay's bindings, from this number on, and the function `fetch_partial`. Atomic accesses
    /// go past the caches that a multiprocessor has to itself.
    pub(super) fn relay_functions(&self, binding: usize) -> String {
        let (split, last) = (self.launch.split, self.sums.kept() * self.launch.split - 1);
        let sums = each(self.held(), ", ", |j| {
            let load = format!("atomicLoad(&partials[min(at + {j}u, {last}u)])");
            format!("select(identity(), bitcast<f32>({load}), part < {split}u)")
        });
        format!(
            "{}{}
            fn fetch_partial(part: u32) -> Sums {{
                let at = {};
                return Sums({sums});
            }}\n",
            written(binding, "partials", "atomic<u32>"),
            written(binding + 1, "arrivals", "atomic<u32>"),
            self.partial_index()
        )
    }

    /// Statements that end every workgroup of a tile but the last, and give that the whole sums.
    ///
    /// On Vulkan a storage barrier orders memory for the whole device: the first publishes this
    /// workgroup's sums before it is counted, and the second lets the last one see them all.
    /// The count goes through the folding board, which may fill all of the shared memory.
    pub(super) fn relay_statements(&self) -> String {
        let (lanes, split) = (self.launch.lanes, self.launch.split);
        let unroll = UNROLL.min(split.div_ceil(lanes));
        let gather = Gather {
            fetch: "fetch_partial",
            nothing: &self.nothing(),
            join: "join",
            first: "lane",
            steps: split.div_ceil(lanes * unroll),
            stride: lanes * unroll,
            unroll,
            gap: lanes,
        };
        let publish = each(self.held(), "\n", |j| {
            format!(
                "if {j}u < count {{ atomicStore(&partials[{} + {j}u], bitcast<u32>(sum[{j}])); }}",
                self.partial_index()
            )
        });
        format!(
            "if stores {{ {publish} }}
            storageBarrier();
            if thread == 0u {{ board[0] = f32(atomicAdd(&arrivals[tile], 1u)); }}
            if u32(workgroupUniformLoad(&board[0])) + 1u != {split}u {{ return; }}
            storageBarrier();
            if thread == 0u {{ atomicStore(&arrivals[tile], 0u); }}
            {}
            {}",
            gather.statements(),
            self.fold_statements()
        )
    }
}
