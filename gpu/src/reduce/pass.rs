//! The geometry of one pass: which thread loads what.
//!
//! Threads stand in *slots* side by side, and `lanes` deep. Where the contiguous axis is reduced, a
//! slot is one sum. Where it is kept, a slot is the `width` sums that one load adds to.

use kerntune_space::internal::rules::gpu::{Launch, Sums};

use crate::parts::binding_limit;
use crate::step::{Span, even_piece};

/// Where the plan's constants hold the workload's `add`, and the count that a mean divides by. A
/// driver that knew them might move the one out of the sum, and fold the other's correction away.
pub(super) const ADD: usize = 0;
pub(super) const COUNT: usize = 1;
/// The most steps of one thread's loop. Software drivers cut a longer loop short.
const MOST_STEPS: usize = 1 << 12;

pub(super) struct Pass {
    pub(super) sums: Sums,
    pub(super) launch: Launch,
    pub(super) input: Span,
    pub(super) is_max: bool,
    /// Whether a constant is added to each element.
    pub(super) adds: bool,
}

impl Pass {
    /// A sum in which `launch` is fitted to the piece, as that may be smaller than the whole tensor.
    pub(super) fn new(sums: Sums, launch: Launch, input: Span, limits: &wgpu::Limits) -> Self {
        let mut pass = Self {
            sums,
            launch,
            input,
            is_max: false,
            adds: false,
        };
        let row = pass.sums.row();
        pass.launch.lanes = launch.lanes.min(pass.sums.count().next_power_of_two());
        let can_shift =
            pass.sums.is_evenly_spaced() && pass.launch.lanes >= launch.width && pass.across() > 1;
        if row.extent < launch.width || pass.is_shifted() && !can_shift {
            pass.launch.width = 1;
        }
        let steps = pass.loads().div_ceil(pass.launch.lanes * launch.unroll);
        let capacity = binding_limit(limits) / (4 * pass.sums.kept());
        pass.launch.split = launch
            .split
            .max(steps.div_ceil(MOST_STEPS))
            .min(steps)
            .min(capacity)
            .max(1);
        // Nine loads are three steps of three, and not of four.
        let each = pass.loads().div_ceil(pass.launch.lanes * pass.launch.split);
        pass.launch.unroll = even_piece(each, launch.unroll);
        pass
    }

    /// Whether every row starts and ends on a load.
    pub(super) fn is_aligned(&self) -> bool {
        (self.sums.row().extent | self.input.skip).is_multiple_of(self.launch.width)
    }

    /// Whether the contiguous axis is kept, and its rows start within loads. All the rows of one
    /// thread then start equally far in, and it takes what its slot lacks from the next one.
    pub(super) fn is_shifted(&self) -> bool {
        !self.sums.row().reduced && !self.is_aligned()
    }

    /// The sums of a slot.
    pub(super) fn held(&self) -> usize {
        if self.sums.row().reduced {
            1
        } else {
            self.launch.width
        }
    }

    /// The loads that cover a row, wherever it starts.
    pub(super) fn row_loads(&self) -> usize {
        let (len, width) = (self.sums.row().extent, self.launch.width);
        match (self.is_aligned(), self.sums.row().reduced) {
            (true, _) => len / width,
            (false, true) => (len + width - 1).div_ceil(width),
            (false, false) => len.div_ceil(width) + 1,
        }
    }

    /// The loads of a slot.
    pub(super) fn loads(&self) -> usize {
        self.in_loads(self.sums.count(), true)
    }

    pub(super) fn slots(&self) -> usize {
        self.in_loads(self.sums.kept(), false)
    }

    /// The extents of the reduced or the kept axes, with a row among them counted in loads.
    fn in_loads(&self, elements: usize, reduced: bool) -> usize {
        let row = self.sums.row();
        if row.reduced == reduced {
            elements / row.extent * self.row_loads()
        } else {
            elements
        }
    }

    /// The slots of a workgroup.
    pub(super) fn across(&self) -> usize {
        self.launch.workgroup / self.launch.lanes
    }

    /// Those that it finishes. Where rows are shifted, the last only serves its neighbour.
    pub(super) fn tile(&self) -> usize {
        self.across() - usize::from(self.is_shifted())
    }

    /// The workgroups that cover the slots.
    pub(super) fn tiles(&self) -> usize {
        self.slots().div_ceil(self.tile())
    }

    /// The terms that all the threads of a slot take in one step.
    pub(super) fn stride(&self) -> usize {
        self.launch.lanes * self.launch.unroll * self.launch.split
    }

    /// An expression for where this `part` of the slot's sums lies among the partial sums. They form
    /// a matrix that is read in the same direction as the input.
    pub(super) fn partial_index(&self, part: &str) -> String {
        match self.sums.is_strided() {
            true => format!("{part} * {}u + first_sum", self.sums.kept()),
            false => format!("first_sum * {}u + {part}", self.launch.split),
        }
    }

    /// An expression for the offset in the input of a number that counts through the reduced or the
    /// kept axes, the contiguous one apart.
    pub(super) fn offset(&self, reduced: bool, number: &str) -> String {
        let (row, outer) = self.sums.loops.split_last().expect("there is a loop");
        let axes: Vec<_> = (outer.iter().rev())
            .scan(row.extent, |step, run| {
                Some((run, std::mem::replace(step, *step * run.extent)))
            })
            .filter(|(run, _)| run.reduced == reduced && run.extent > 1)
            .collect();
        let (mut offset, mut rest) = ("0u".to_owned(), format!("({number})"));
        for (place, (run, step)) in (1..).zip(&axes) {
            let wrap = if place < axes.len() {
                format!(" % {}u", run.extent)
            } else {
                String::new()
            };
            offset += &format!(" + {rest}{wrap} * {step}u");
            rest += &format!(" / {}u", run.extent);
        }
        format!("({offset})")
    }
}
