//! How the lanes of a workgroup join their sums, in an order that is the same on every run.

use super::pass::Pass;
use crate::wgsl::{each, tree};

/// The sums that a thread joins between two barriers.
const RADIX: usize = 8;

/// What the entry point takes beyond the usual, if it folds within subgroups.
const SUBGROUP_INPUTS: &str =
    "@builtin(num_subgroups) subgroups: u32, @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) subgroup_size: u32, @builtin(subgroup_invocation_id) member: u32";

impl Pass {
    /// How far apart the numbers of two neighbouring lanes' threads are.
    fn gap(&self) -> usize {
        if self.sums.is_strided() {
            self.across()
        } else {
            1
        }
    }

    /// The lanes that fold by shuffles.
    fn shuffled_lanes(&self) -> usize {
        (self.launch.subgroup / self.gap()).clamp(1, self.launch.lanes)
    }

    /// The entry point's further inputs, and the statement that gives `thread` its number.
    ///
    /// Nothing ties a thread's local index to its subgroup, nor promises that subgroups are full.
    /// So where they are, threads are numbered by them; and where not, shared memory does it all.
    pub(super) fn numbering(&self) -> (&'static str, String) {
        if self.shuffled_lanes() == 1 {
            return ("", "let thread = local;".to_owned());
        }
        let (workgroup, least) = (self.launch.workgroup, self.shuffled_lanes() * self.gap());
        let statements = format!(
            "let are_full = subgroups * subgroup_size == {workgroup}u && subgroup_size >= {least}u;
            let thread = select(local, subgroup * subgroup_size + member, are_full);"
        );
        (SUBGROUP_INPUTS, statements)
    }

    /// Shared memory, with `share` and `shared_by`. Each of a slot's sums has a row of its own, so
    /// that neighbouring threads use different banks.
    pub(super) fn shared_functions(&self) -> String {
        let (held, workgroup) = (self.held(), self.launch.workgroup);
        let cell = |j: usize| format!("board[{}u + thread]", j * workgroup);
        format!(
            "var<workgroup> board: array<f32, {}>;
            fn share(thread: u32, sum: Sums) {{ {} }}
            fn shared_by(thread: u32) -> Sums {{ return Sums({}); }}\n",
            held * workgroup,
            each(held, " ", |j| format!("{} = sum[{j}];", cell(j))),
            each(held, ", ", cell)
        )
    }

    /// Statements that move each sum of a shifted row to the slot that it belongs to.
    pub(super) fn realign_statements(&self) -> String {
        if !self.is_shifted() {
            return String::new();
        }
        let (width, workgroup) = (self.launch.width, self.launch.workgroup);
        let sums = each(width, ", ", |j| {
            let from = format!(
                "min(thread + (shift + {j}u) / {width}u, {}u)",
                workgroup - 1
            );
            format!("board[(shift + {j}u) % {width}u * {workgroup}u + {from}]")
        });
        format!(
            "let shift = (origin + {}) % {width}u;
            share(thread, sum);
            workgroupBarrier();
            sum = Sums({sums});
            workgroupBarrier();",
            self.offset(true, "lane")
        )
    }

    /// Statements that leave each slot's whole sum with its lane 0.
    pub(super) fn fold_statements(&self) -> String {
        let shuffled = self.shuffled_lanes();
        let rest = self.through_memory(shuffled, self.launch.lanes);
        if shuffled == 1 {
            return rest;
        }
        let shuffles = each(shuffled.ilog2() as usize, "\n", |round| {
            let other = |j| format!("subgroupShuffleXor(sum[{j}], {}u)", self.gap() << round);
            format!("sum = join(sum, Sums({}));", each(self.held(), ", ", other))
        });
        format!(
            "if are_full {{ {shuffles} }} else {{ {} }}\n{rest}",
            self.through_memory(1, shuffled)
        )
    }

    /// Statements that go from a sum in every `from`th lane to one in every `to`th. A thread that
    /// reads in one round is not read, so it may write for the next with no barrier between.
    fn through_memory(&self, mut from: usize, to: usize) -> String {
        let mut statements = String::new();
        while from < to {
            let next = to.min(from * RADIX);
            let others = (from..next)
                .step_by(from)
                .map(|lane| format!("shared_by(thread + {}u)", lane * self.gap()));
            let terms: Vec<_> = ["sum".to_owned()].into_iter().chain(others).collect();
            statements += &format!(
                "if lane % {from}u == 0u {{ share(thread, sum); }}
                workgroupBarrier();
                if lane % {next}u == 0u {{ sum = {}; }}\n",
                tree("join", &terms)
            );
            from = next;
        }
        statements
    }
}
