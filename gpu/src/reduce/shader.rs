//! The shader of one pass: each thread gathers its terms, the lanes fold, and lane 0 stores.

use super::pass::Pass;
use super::relay::Relay;
use super::store::Sink;
use crate::step::{Grid, Step};
use crate::wgsl::{self, Gather, each, vector};

impl Pass {
    pub(super) fn step(&self, sink: &Sink, relay: Option<Relay>, limits: &wgpu::Limits) -> Step {
        let (held, grid) = (
            self.held(),
            Grid::new(self.tiles() * self.launch.split, limits),
        );
        let (inputs, numbering) = self.numbering();
        let first = format!("part * {}u + lane", self.launch.lanes * self.launch.unroll);
        let gather = Gather {
            fetch: "fetch",
            nothing: &self.nothing(),
            join: "join",
            first: &first,
            steps: self.loads().div_ceil(self.stride()),
            stride: self.stride(),
            unroll: self.launch.unroll,
            gap: self.launch.lanes,
        };
        let mut written = sink.written();
        let (mut relay_functions, mut relay_statements) = Default::default();
        let mut destination = self.partial_index();
        if let Some(Relay { partials, arrivals }) = relay {
            relay_functions = self.relay_functions(written.len());
            relay_statements = self.relay_statements();
            destination = "first_sum".to_owned();
            written.extend([partials, arrivals]);
        }
        let body = [
            numbering,
            self.place_statements(),
            gather.statements(),
            self.tail_statement(),
            self.realign_statements(),
            self.fold_statements(),
            relay_statements,
            format!("if stores {{ store({destination}, count, sum); }}"),
        ];
        let source = [
            wgsl::preamble(1, ["u32", &vector(self.words(), "u32"), "f32"]),
            wgsl::combine(self.is_max),
            format!(
                "alias Sums = array<f32, {held}>;
                var<private> first_sum: u32;
                fn join(a: Sums, b: Sums) -> Sums {{ return Sums({}); }}\n",
                each(held, ", ", |j| format!("combine(a[{j}], b[{j}])"))
            ),
            self.load_functions(),
            self.fetch_function(),
            self.shared_functions(),
            relay_functions,
            sink.functions(held, self.is_aligned()),
            wgsl::main(self.launch.workgroup, grid, inputs, &body.join("\n")),
        ];
        Step {
            source: source.concat(),
            grid,
            input: self.input,
            written,
        }
    }

    /// Statements that find the thread's `lane` and `slot`, the `part` of the sum that its workgroup
    /// has, and where the slot starts in the input and among the sums.
    /// Neighbouring threads and workgroups read neighbouring memory.
    fn place_statements(&self) -> String {
        let (lanes, split) = (self.launch.lanes, self.launch.split);
        let (across, tiles) = (self.across(), self.tiles());
        let place = if self.sums.is_strided() {
            format!(
                "let side = thread % {across}u; let lane = thread / {across}u;
                let tile = group % {tiles}u; let part = group / {tiles}u;"
            )
        } else {
            format!(
                "let side = thread / {lanes}u; let lane = thread % {lanes}u;
                let tile = group / {split}u; let part = group % {split}u;"
            )
        };
        let row = self.sums.row();
        let (in_row, len) = if row.reduced {
            (1, 1)
        } else {
            (self.row_loads(), row.extent)
        };
        // A thread past the last slot repeats it, since every thread must reach the barriers.
        format!(
            "{place}
            let slot = tile * {tile}u + side;
            let row = min(slot, {last}u) / {in_row}u;
            let column = min(slot, {last}u) % {in_row}u * {}u;
            origin = {}u + {} + column;
            first_sum = row * {len}u + column;
            let count = {len}u - column;
            let stores = lane == 0u && slot <= {last}u && side < {tile}u && column < {len}u;
            var sum: Sums;",
            self.held(),
            self.input.skip,
            self.offset(false, "row"),
            tile = self.tile(),
            last = self.slots() - 1,
        )
    }

    /// The sums of a slot that has no terms yet.
    pub(super) fn nothing(&self) -> String {
        format!(
            "Sums({})",
            each(self.held(), ", ", |_| "identity()".to_owned())
        )
    }

    /// Where a workgroup's `part` of the slot's sums lies among the partial sums. They form a matrix
    /// that is read in the same direction as the input.
    pub(super) fn partial_index(&self) -> String {
        match self.sums.is_strided() {
            true => format!("part * {}u + first_sum", self.sums.kept()),
            false => format!("first_sum * {}u + part", self.launch.split),
        }
    }
}
