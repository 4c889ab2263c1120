//! Finishes split sums with no second pass. The parts of a sum are the leaves of a binary tree, and at
//! each of its nodes the later of two workgroups takes the earlier one's value and goes on.
//!
//! WGSL orders the accesses to one atomic word, but promises nothing between two words, or of one
//! workgroup's progress while another waits. So the value itself is what is exchanged, and none waits.
//! The tree is fixed, so the bits don't depend on who arrives first.

use super::pass::Pass;
use crate::wgsl::{each, written};

impl Pass {
    /// The binding of this number, with a word for each node, and the function `meet`. That leaves
    /// `sum` at node `at`, unless the other side's is there: then it joins them, and returns true.
    ///
    /// A word holds a float's bits plus one, or zero for none. The bits that would wrap are a NaN's.
    pub(super) fn meet_function(binding: usize) -> String {
        written(binding, "waiting", "atomic<u32>")
            + "fn meet(at: u32, is_left: bool, sum: ptr<function, f32>) -> bool {
                let word = atomicExchange(&waiting[at], min(bitcast<u32>(*sum), 0xfffffffeu) + 1u);
                if word == 0u { return false; }
                atomicStore(&waiting[at], 0u);
                let other = bitcast<f32>(word - 1u);
                *sum = combine(select(other, *sum, is_left), select(*sum, other, is_left));
                return true;
            }\n"
    }

    /// Statements that take each of the slot's sums up its tree, and store those that reach the root.
    /// A node has the number of the first leaf on its right.
    pub(super) fn climb_statements(&self) -> String {
        let (held, split) = (self.held(), self.launch.split);
        let start = each(held, "\n", |j| {
            format!("var own{j} = sum[{j}]; var climbs{j} = stores && {j}u < count;")
        });
        let meet = each(held, "\n", |j| {
            format!("if climbs{j} {{ climbs{j} = meet(at + {j}u, part < node, &own{j}); }}")
        });
        let store = each(held, "\n", |j| {
            format!("if climbs{j} {{ sum[0] = own{j}; store(first_sum + {j}u, 1u, sum); }}")
        });
        format!(
            "{start}
            for (var leaves = 1u; leaves < {split}u; leaves *= 2u) {{
                let node = (part & ~(2u * leaves - 1u)) + leaves;
                if node < {split}u {{ let at = {}; {meet} }}
            }}
            {store}",
            self.partial_index("node")
        )
    }
}
