//! The shader of one pass: each thread gathers its terms, the lanes fold, and lane 0 stores.

use super::pass::Pass;
use super::store::Sink;
use crate::step::{Constants, Grid, Span, Step};
use crate::wgsl::{self, Gather, each, vector};

impl Pass {
    /// With a place for them to be `waiting` in, the workgroups finish their split sums themselves.
    pub(super) fn step(&self, sink: &Sink, waiting: Option<Span>, limits: &wgpu::Limits) -> Step {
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
        let (mut meet_function, mut stores_vectors) = (String::new(), self.is_aligned());
        let store = if let Some(waiting) = waiting {
            // Each of a slot's sums may end in another workgroup.
            (meet_function, stores_vectors) = (Self::meet_function(written.len()), false);
            written.push(waiting);
            self.climb_statements()
        } else {
            let first = self.partial_index("part");
            format!("if stores {{ store({first}, count, sum); }}")
        };
        let body = [
            numbering,
            self.place_statements(),
            gather.statements(),
            self.tail_statement(),
            self.realign_statements(),
            self.fold_statements(),
            store,
        ];
        let source = [
            wgsl::preamble(1, ["u32", &vector(self.words(), "u32")], Constants::Uniform),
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
            meet_function,
            sink.functions(held, stores_vectors),
            wgsl::main(self.launch.workgroup, grid, inputs, &body.join("\n")),
        ];
        Step {
            source: source.concat(),
            grid,
            input: self.input,
            constants: Constants::Uniform,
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
    fn nothing(&self) -> String {
        format!(
            "Sums({})",
            each(self.held(), ", ", |_| "identity()".to_owned())
        )
    }
}
